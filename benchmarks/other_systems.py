"""Loading from PostgreSQL beside loading the same CSV, and relaying Debezium's records beside draining them."""

import json
from base64 import b64encode
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import click
import psycopg

from benchmarks.drain import measure_drain
from benchmarks.measuring import Comparison, by_time, measure, report_median
from benchmarks.rating_files import write_files
from benchmarks.site import Site, scratch_server
from benchmarks.traffic import Traffic
from reelrank.app import open_runtime
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import Message
from reelrank.settings import Settings

_RECORDS_A_SEND = 10_000
_TABLE = """
CREATE TABLE given (user_id integer, movie_id integer, rating numeric(2, 1), seconds bigint);
CREATE TABLE ratings (user_id integer, movie_id integer, rating numeric(2, 1), rated_at timestamptz)
"""


def compare_ingests(site: Site) -> None:
    with scratch_server("postgres") as url:
        exported = site.folder / "ratings.csv"
        _fill_table(url, write_files(site.folder / "rows", site.options.rows) / "ratings.csv", exported)
        homes = ((site.beside(f"table{run}"), site.beside(f"file{run}")) for run in site.runs)
        report_median("ingest from PostgreSQL", (_compare_ingest(*pair, url, exported) for pair in homes))


def compare_follows(site: Site) -> None:
    site.stop_stream()
    settings, records = site.settings, site.options.backlog
    with nullcontext(settings.log) if site.options.servers else scratch_server("kafka") as kafka:
        relays = (_compare_follow(settings, kafka, f"shop{run}", site.traffic, records) for run in site.runs)
        report_median("follow against the drain", relays)


def _fill_table(url: str, ratings: Path, exported: Path) -> None:
    """`exported` is the table as PostgreSQL writes it."""
    with psycopg.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.execute(_TABLE)
        with ratings.open("rb") as file, cursor.copy("COPY given FROM STDIN CSV HEADER") as copy:
            while block := file.read(1 << 20):
                copy.write(block)
        cursor.execute("INSERT INTO ratings SELECT user_id, movie_id, rating, to_timestamp(seconds) FROM given")
        cursor.execute("DROP TABLE given")
        cursor.execute("VACUUM ratings")
        with exported.open("wb") as target, cursor.copy("COPY ratings TO STDOUT CSV HEADER") as copy:
            target.writelines(copy)


def _compare_ingest(of_table: Settings, of_file: Settings, url: str, exported: Path) -> Comparison:
    ours = measure(of_table, "ingest", url, "--table", "ratings", "--json")
    baseline = measure(of_file, "ingest", exported, "--json")
    if json.loads(ours.output)["ratings"] != json.loads(baseline.output)["ratings"]:
        raise click.ClickException(f"The table gave {ours.output}, and its file {baseline.output}.")
    return by_time(ours, baseline)


def _compare_follow(settings: Settings, kafka: str, name: str, traffic: Traffic, records: int) -> Comparison:
    """The relay's time includes its start. The stream then drains what it relayed."""
    with open_runtime(settings.model_copy(update={"log": kafka})) as runtime:
        for start in range(0, records, _RECORDS_A_SEND):
            runtime.topic(name).append(list(_updates(traffic, start, min(_RECORDS_A_SEND, records - start))))
    relay = measure(settings, "follow", f"{kafka}/{settings.prefix}.{name}", "--once", "--json")
    if json.loads(relay.output) != {"relayed": records, "quarantined": 0}:
        raise click.ClickException(f"Of {records} records, follow reports {relay.output}.")
    rate, drain = records / relay.seconds, measure_drain(settings, "apply")
    return Comparison(f"{rate:,.0f} a second, {relay.gigabytes:.1f} GB", drain, rate / drain.rate)


def _updates(traffic: Traffic, first: int, count: int) -> Iterator[Message]:
    """As Debezium writes them without schemas."""
    for number, (user_id, movie_id, rating) in enumerate(traffic.ratings(count), first):
        key, time_ms = {"user_id": user_id, "movie_id": movie_id}, now_ms()
        row = key | {"rating": b64encode(bytes([round(10 * rating)])).decode(), "rated_at": 1000 * time_ms}
        times = {"ts_ms": time_ms, "ts_us": 1000 * time_ms, "ts_ns": 10**6 * time_ms}
        source = {"version": "3.7.1.Final", "connector": "postgresql", "name": "shop", "snapshot": "false", **times}
        source |= {"db": "shop", "schema": "public", "table": "ratings", "txId": number, "lsn": 1 + 100 * number}
        source |= {"sequence": f'["{number}","{number}"]', "xmin": None, "origin": None, "origin_lsn": None}
        envelope = {"before": None, "after": row, "source": source, "transaction": None, "op": "u", **times}
        yield Message(json.dumps(key).encode(), json.dumps(envelope, separators=(",", ":")).encode())
