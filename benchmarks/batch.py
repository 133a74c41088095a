"""From files to a published generation."""

from collections.abc import Iterable
from pathlib import Path

import click

from benchmarks.measuring import Comparison, Usage, measure, measure_python, report_median
from benchmarks.traffic import Traffic
from reelrank.settings import Settings, environment_for


def build(settings: Settings, files: Path) -> Usage:
    ingest, batch = measure(settings, "ingest", files), measure(settings, "batch")
    click.echo(f"ingest: {ingest}; batch: {batch}")
    return ingest.then(batch)


def compare_builds(builds: Iterable[Usage], files: Path, traffic: Traffic) -> None:
    """Each build is followed by its baselines."""
    comparisons: dict[str, list[Comparison]] = {"hive": [], "duckdb": []}
    for ours in builds:
        for name, own in comparisons.items():
            baseline = measure_python(["-m", "benchmarks.baselines", name, files / "ratings.csv"])
            if int(baseline.output) != (votes := sum(traffic.votes)):
                raise click.ClickException(f"{name} counted {baseline.output} votes, and reelrank {votes}.")
            own.append(Comparison(ours, baseline, ours.seconds / baseline.seconds))
    for name, own in comparisons.items():
        report_median(f"ingest + batch against {name}", own)


def compare_rebuild(settings: Settings) -> Comparison:
    """For a small site, where it is Spark's start and planning that take the time."""
    ours = measure(settings, "batch")
    baseline = measure_python(["-m", "benchmarks.baselines", "start"], environment_for(settings))
    return Comparison(ours, baseline, ours.seconds / baseline.seconds)
