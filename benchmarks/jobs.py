"""Commands that run to their end, each beside its baseline."""

import click

from benchmarks.measuring import Comparison, by_time, measure, measure_python, report, report_median
from benchmarks.site import Site
from reelrank.settings import environment_for


def compare_help(site: Site) -> None:
    pairs = (
        (measure_python(["-m", "reelrank", "--help"]), measure_python(["-c", "import click"]))
        for _ in range(1 + 3 * len(site.runs))
    )
    next(pairs)  # it may compile the modules
    report_median("--help against importing click", (by_time(*pair) for pair in pairs))


def compare_builds(site: Site) -> None:
    """Each build is followed by its baselines."""
    comparisons: dict[str, list[Comparison]] = {"hive": [], "duckdb": []}
    for _, ingest, batch in map(site.build, site.runs):
        for name, own in comparisons.items():
            baseline = measure_python(["-m", "benchmarks.baselines", name, site.files / "ratings.csv"])
            if int(baseline.output) != (votes := sum(site.traffic.votes)):
                raise click.ClickException(f"{name} counted {baseline.output} votes, and reelrank {votes}.")
            own.append(by_time(ingest.then(batch), baseline))
    for name, own in comparisons.items():
        report_median(f"ingest + batch against {name}", own)


def compare_audits(site: Site) -> None:
    builds = map(site.build, site.runs)
    report_median("audit against batch", (by_time(measure(settings, "audit"), batch) for settings, _, batch in builds))


def compare_rebuilds(site: Site) -> None:
    """For a small site, where it is Spark's start and planning that take the time."""
    start = ["-m", "benchmarks.baselines", "start"], environment_for(site.settings)
    rebuilds = (by_time(measure(site.settings, "batch"), measure_python(*start)) for _ in site.runs)
    report_median("batch against starting Spark", rebuilds)


def compare_training(site: Site) -> None:
    _, ingest, batch = site.build(0)
    report("train against ingest + batch", *by_time(site.train(), ingest.then(batch)))
