"""From files to a published generation, and from 1% more to the next."""

import csv
import time
from pathlib import Path

import click

from benchmarks.measuring import Usage, measure, measure_python, report
from benchmarks.traffic import Traffic
from reelrank.settings import Settings, environment_for


def build(settings: Settings, files: Path) -> Usage:
    ingest, batch = measure(settings, "ingest", files), measure(settings, "batch")
    click.echo(f"ingest: {ingest}; batch: {batch}")
    return ingest.then(batch)


def compare_build(ours: Usage, files: Path, traffic: Traffic) -> None:
    for name in "hive", "duckdb":
        baseline = measure_python(["-m", "benchmarks.baselines", name, files / "ratings.csv"])
        if int(baseline.output) != sum(traffic.votes):
            raise click.ClickException(f"{name} counted {baseline.output} votes, and reelrank {sum(traffic.votes)}.")
        report(f"ingest + batch against {name}", ours, baseline, ours.seconds / baseline.seconds)


def compare_rebuild(settings: Settings, full: Usage, traffic: Traffic) -> None:
    path = settings.home / "one-percent.csv"
    with path.open("w") as file:
        rows = ((*rating, int(time.time())) for rating in traffic.ratings(sum(traffic.votes) // 100))
        csv.writer(file).writerows([("userId", "movieId", "rating", "timestamp"), *rows])
    ours = build(settings, path)
    start = measure_python(["-m", "benchmarks.baselines", "start"], environment_for(settings)).seconds
    ratio = (ours.seconds - start) / (full.seconds - start)
    report(f"rebuild after 1% more, with Spark's start of {start:.1f} s off both", ours, full, ratio)
