"""From files to a published generation."""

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


def compare_rebuild(settings: Settings) -> None:
    """For a small site, where it is Spark's start and planning that take the time."""
    ours = measure(settings, "batch")
    baseline = measure_python(["-m", "benchmarks.baselines", "start"], environment_for(settings))
    report("batch against starting Spark", ours, baseline, ours.seconds / baseline.seconds)
