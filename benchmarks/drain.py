"""Draining a backlog onto the store, beside Spark only reading and parsing it. Neither counts Spark's start."""

import time

import click
from pyspark.sql import SparkSession
from pyspark.sql import functions as sql

from benchmarks.measuring import measure_python, report
from benchmarks.traffic import Traffic
from reelrank.app import load_settings, open_runtime
from reelrank.domain.events import EventType, checked_event
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import EventLog, Offsets
from reelrank.settings import Settings, environment_for
from reelrank.speed.job import SpeedJob
from reelrank.speed.sources import read_stream

_EVENTS_A_SEND = 10_000
_FIELDS = "type STRING, user_id STRING, movie_id STRING, time_ms BIGINT, received_ms BIGINT, rating DOUBLE"


def compare_drain(settings: Settings, traffic: Traffic, events: int) -> None:
    scale = traffic.generation.scale
    with open_runtime(settings) as runtime:
        for start in range(0, events, _EVENTS_A_SEND):
            runtime.log.send(
                checked_event(EventType.RATING, user, movie, scale=scale, received_ms=now_ms(), rating=rating)
                for user, movie, rating in traffic.ratings(min(_EVENTS_A_SEND, events - start))
            )
    runs = [measure_python(["-m", __name__, work], environment_for(settings)) for work in ("parse", "apply")]
    baseline, ours = (events / float(run.output) for run in runs)
    report("drain", f"{ours:,.0f} a second, {runs[1].gigabytes:.1f} GB", f"{baseline:,.0f}", ours / baseline)


def _parse(spark: SparkSession, log: EventLog, start: Offsets) -> None:
    events = read_stream(spark, log, start).select(sql.from_json(sql.col("payload").cast("string"), _FIELDS))
    query = events.writeStream.format("noop").start()
    query.processAllAvailable()
    query.stop()


@click.command()
@click.argument("work", type=click.Choice(["parse", "apply"]))
def main(work: str) -> None:
    """Prints the seconds. Each runs in a JVM of its own, so that neither warms it up for the other."""
    with open_runtime(load_settings()) as runtime, runtime.spark("stream") as spark:
        started = time.monotonic()
        if work == "apply":
            SpeedJob(spark, runtime).drain()
        else:
            _parse(spark, runtime.log, runtime.log.extent().start | runtime.queries.live().progress().offsets)
        click.echo(time.monotonic() - started)


if __name__ == "__main__":
    main()
