"""A site with two segments, of 50 and of 5 values, beside the same site without segments.

python -m benchmarks.segments [--ratings N] [--runs N] [--servers] [--audit]
"""

import json
import statistics
import time
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import click
import numpy as np
import pandas as pd
import psutil
from flask.testing import FlaskClient

from benchmarks.drain import measure_drain, send_backlog
from benchmarks.measuring import Comparison, by_time, measure, measure_python, report, report_median
from benchmarks.rating_files import RATINGS_A_USER, write_files
from benchmarks.site import beside, scratch_settings
from benchmarks.traffic import Traffic
from reelrank.app import create_app, load_settings
from reelrank.settings import Settings, environment_for

_VALUES = {"country": 50, "plan": 5}
_SEGMENTS = [f"{field}:{field}-{number}" for field, count in _VALUES.items() for number in range(count)]
_ORDERS = "weighted", "average", "votes"
_ROUNDS = 1100


@click.command()
@click.option("--ratings", default=25_000_000, show_default=True, help="How many to generate.")
@click.option("--backlog", default=1_000_000, show_default=True, help="Events to drain.")
@click.option("--runs", default=1, type=click.IntRange(1), show_default=True, help="Of each job. The median counts.")
@click.option("--servers", is_flag=True, help="On Kafka and HBase, which it starts.")
@click.option("--audit", is_flag=True, help="Only load, publish and audit the site with segments.")
def main(ratings: int, backlog: int, runs: int, servers: bool, audit: bool) -> None:
    with scratch_settings(on_servers=servers) as settings:
        plain, segmented = beside(settings, "plain", segments=[]), beside(settings, "segmented", segments=list(_VALUES))
        files = write_files(settings.home.with_name("files"), ratings)
        users = _write_users(settings.home.with_name("users.csv"), 1 + ratings // RATINGS_A_USER)
        click.echo(f"ingest: {measure(segmented, 'ingest', files, users)}")
        if audit:
            for job in "batch", "audit":
                usage = measure(segmented, job)
                click.echo(f"{job}: {usage}\n{usage.output}")
            return
        measure(plain, "ingest", files, users)
        report_median("batch", (by_time(measure(segmented, "batch"), measure(plain, "batch")) for _ in range(runs)))
        _compare_workers(segmented, plain)
        report_median("drain", (_compare_drains(segmented, plain, backlog) for _ in range(runs)))


def _write_users(path: Path, users: int) -> Path:
    """Segments of equal sizes, which give a movie the most rows."""
    random = np.random.default_rng(0)
    columns = {
        field: [f"{field}-{one}" for one in random.integers(count, size=users)] for field, count in _VALUES.items()
    }
    pd.DataFrame({"userId": np.arange(users) + 1, **columns}).to_csv(path, index=False)
    return path


def _compare_drains(segmented: Settings, plain: Settings, events: int) -> Comparison:
    for site in plain, segmented:
        send_backlog(site, Traffic(site), events)
    baseline, ours = (measure_drain(site, "apply") for site in (plain, segmented))
    return Comparison(ours, baseline, ours.rate / baseline.rate)


def _compare_workers(segmented: Settings, plain: Settings) -> None:
    program = ["-c", "from benchmarks.segments import act_as_worker; act_as_worker()"]
    ours, baseline = (json.loads(measure_python(program, environment_for(site)).output) for site in (segmented, plain))
    milliseconds = f"{ours['segment']:.2f} ms", f"{ours['plain']:.2f} ms"
    report("a segment's ranking", *milliseconds, ours["segment"] / ours["plain"])
    click.echo(
        f"a web worker: {ours['mb']:.0f} MB; baseline {baseline['mb']:.0f} MB; {ours['mb'] - baseline['mb']:+.0f} MB"
    )


def act_as_worker() -> None:
    """Prints the median milliseconds of both kinds of ranking, and its memory after serving each in three orders."""
    app = create_app(settings := load_settings())
    app.extensions["reelrank"].queries.load()
    timed, segments = partial(_milliseconds, app.test_client()), _SEGMENTS if settings.segments else [""]
    pairs = [(timed(f"segment={segment}"), timed("")) for segment in islice(cycle(segments), _ROUNDS)]
    for query in (f"by={by}&segment={segment}" for by in _ORDERS for segment in ["", *segments]):
        timed(query)
    segment, plain = map(statistics.median, zip(*pairs, strict=True))
    click.echo(json.dumps({"segment": segment, "plain": plain, "mb": psutil.Process().memory_info().rss / 1e6}))


def _milliseconds(client: FlaskClient, query: str) -> float:
    started = time.perf_counter()
    page = client.get(f"/api/rankings?{query}").get_json()
    elapsed = time.perf_counter() - started
    if len(page["results"]) != 20:
        raise ValueError(f"{query} gave no full page")
    return 1000 * elapsed


if __name__ == "__main__":
    main()
