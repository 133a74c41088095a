"""`make bench`: each job and route beside its baseline, in one run. See docs/reference/performance.md."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from itertools import chain
from pathlib import Path

import click

from benchmarks.batch import build, compare_builds, compare_rebuild
from benchmarks.drain import compare_drain, compare_shard_tasks
from benchmarks.latency import compare_latency
from benchmarks.measuring import measure, report, report_median
from benchmarks.other_systems import compare_follow, compare_ingest, fill_table
from benchmarks.rating_files import write_files
from benchmarks.recommendations import compare_recommendations
from benchmarks.routes import compare_routes
from benchmarks.shards import compare_scans, compare_shard, time_takeover
from benchmarks.soak import soak
from benchmarks.traffic import Traffic
from reelrank.app import load_settings, open_runtime
from reelrank.ops.services.manager import LocalServices
from reelrank.settings import EMBEDDED, Settings
from tests.support.servers import with_exports

PARTS = "scan", "latency", "recommendations", "batch", "routes", "scale", "drain", "postgres", "follow"
FURTHER_PARTS = "rebuild", "audit", "train", "shard", "tasks", "takeover", "soak"


@contextmanager
def scratch_site(home: Path, *, on_servers: bool) -> Iterator[Settings]:
    """Whatever the environment names, it touches no real site's data."""
    own = {
        "store": EMBEDDED,
        "log": EMBEDDED,
        "db": EMBEDDED,
        "metastore": EMBEDDED,
    }
    settings = load_settings(home=home, **own).model_copy(update={"api_key": None, "warehouse": None})
    services = LocalServices(open_runtime(settings, patient=False))
    try:
        yield with_exports(settings, services.start(["kafka", "hbase"])) if on_servers else settings
    finally:
        services.down()


@contextmanager
def scratch_server(home: Path, name: str) -> Iterator[str]:
    """The URL of another site's server."""
    with scratch_site(home, on_servers=False) as settings:
        [url] = LocalServices(open_runtime(settings, patient=False)).start([name]).values()
        yield url


def beside(settings: Settings, name: str, **changes: object) -> Settings:
    """Another site on the same servers."""
    return settings.model_copy(update={"home": settings.home.with_name(name), "prefix": name} | changes)


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice([*PARTS, *FURTHER_PARTS]))
@click.option("--ratings", default=25_000_000, show_default=True, help="How many to generate.")
@click.option("--files", type=click.Path(exists=True, path_type=Path), help="A MovieLens folder to use instead.")
@click.option("--servers", is_flag=True, help="On Kafka and HBase, which it starts.")
@click.option("--backlog", default=1_000_000, show_default=True, help="Events to drain.")
@click.option("--rows", default=5_000_000, show_default=True, help="To load from PostgreSQL.")
@click.option("--minutes", default=10, show_default=True, help="Of the soak.")
@click.option("--runs", default=3, type=click.IntRange(1), show_default=True, help="Of each job. The median counts.")
def main(
    parts: tuple[str, ...],
    ratings: int,
    files: Path | None,
    servers: bool,
    backlog: int,
    rows: int,
    minutes: int,
    runs: int,
) -> None:
    """Without PARTS, scan, latency, recommendations, batch, routes, scale, drain, postgres and follow.

    `scan` starts HBase in any case. It needs wrk and Maven on PATH, and 10 GB in TMPDIR.
    """
    chosen = set(parts or PARTS)
    if "tasks" in chosen and not servers:
        raise click.UsageError("tasks needs --servers.")
    if "scan" in chosen:
        with tempfile.TemporaryDirectory() as name, scratch_site(Path(name, "home"), on_servers=True) as settings:
            build(settings, files or write_files(Path(name, "files"), min(ratings, 1_000_000)))
            compare_scans(settings, Traffic(settings))
        if not (chosen := chosen - {"scan"}):
            return
    with tempfile.TemporaryDirectory() as name, scratch_site(Path(name, "home"), on_servers=servers) as settings:
        folder = Path(name)
        if "latency" in chosen:
            report_median("POST to visible", (compare_latency(beside(settings, f"sample{run}")) for run in range(runs)))
        if "recommendations" in chosen:
            compare_recommendations(beside(settings, "tastes"), files)
        if "postgres" in chosen:
            with scratch_server(folder / "postgres", "postgres") as url:
                fill_table(url, write_files(folder / "rows", rows) / "ratings.csv", exported := folder / "ratings.csv")
                homes = ((beside(settings, f"table{run}"), beside(settings, f"file{run}")) for run in range(runs))
                report_median("ingest from PostgreSQL", (compare_ingest(*pair, url, exported) for pair in homes))
        if chosen <= {"latency", "recommendations", "postgres"}:
            return
        files = files or write_files(folder / "files", ratings)
        if "tasks" in chosen:
            one, four = (beside(settings, f"shards{shards}", shards=shards) for shards in (1, 4))
            build(one, files)
            build(four, files)
            report_median("drain with 4 shard tasks", (compare_shard_tasks(one, four, backlog) for _ in range(runs)))
        if chosen <= {"latency", "recommendations", "postgres", "tasks"}:
            return
        full = build(settings, files)
        traffic = Traffic(settings)
        if "batch" in chosen:
            further = (build(beside(settings, f"again{run}"), files) for run in range(1, runs))
            compare_builds(chain([full], further), files, traffic)
        if "rebuild" in chosen:
            report_median("batch against starting Spark", (compare_rebuild(settings) for _ in range(runs)))
        if "audit" in chosen:
            audit = measure(settings, "audit")
            click.echo(f"audit: {audit}; {audit.output}")
        if chosen & {"train", "routes", "soak"}:
            train = measure(settings, "train")
            report("train against ingest + batch", train, full, train.seconds / full.seconds)
        if "routes" in chosen:
            compare_routes(settings, traffic)
        if "scale" in chosen:
            small = beside(settings, "tenth")
            click.echo("With a tenth of the ratings:")
            tenth = build(small, write_files(folder / "tenth of the files", sum(traffic.votes) // 10))
            if "routes" in chosen:
                click.echo(f"train: {measure(small, 'train')}")
                compare_routes(small, Traffic(small))
            report("ten times the ratings", full, tenth, full.seconds / tenth.seconds)
        if "drain" in chosen:
            report_median("drain", (compare_drain(settings, traffic, backlog) for _ in range(runs)))
        if "follow" in chosen:
            with nullcontext(settings.log) if servers else scratch_server(folder / "kafka", "kafka") as kafka:
                relays = (compare_follow(settings, kafka, f"shop{run}", traffic, backlog) for run in range(runs))
                report_median("follow against the drain", relays)
        if "shard" in chosen:
            compare_shard(settings, traffic)
        if "takeover" in chosen:
            time_takeover(settings, traffic)
        if "soak" in chosen:
            soak(settings, traffic, minutes)


if __name__ == "__main__":
    main()
