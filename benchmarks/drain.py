"""Draining a backlog onto the store, beside Spark only reading and parsing it. Neither counts Spark's start."""

import time
from typing import NamedTuple

import click
import psutil
from pyspark.sql import SparkSession
from pyspark.sql import functions as sql

from benchmarks.measuring import Comparison, measure_python, report_median
from benchmarks.site import Site, backlog_of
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


class Drain(NamedTuple):
    rate: float  # events a second
    busy_percent: float  # of all the machine's cores
    gigabytes: float

    def __str__(self) -> str:
        return f"{self.rate:,.0f} a second, {self.gigabytes:.1f} GB, CPU {self.busy_percent:.0f}% busy"


def compare_drains(site: Site) -> None:
    site.stop_stream()
    report_median("drain against parsing", (_compare_drain(site) for _ in site.runs))


def _compare_drain(site: Site) -> Comparison:
    send_backlog(site.settings, site.traffic, site.options.backlog)
    baseline, ours = (measure_drain(site.settings, work) for work in ("parse", "apply"))
    return Comparison(ours, baseline, ours.rate / baseline.rate)


def send_backlog(settings: Settings, traffic: Traffic, events: int) -> None:
    scale = traffic.generation.scale
    with open_runtime(settings) as runtime:
        for start in range(0, events, _EVENTS_A_SEND):
            runtime.log.send(
                checked_event(EventType.RATING, user, movie, scale=scale, received_ms=now_ms(), rating=rating)
                for user, movie, rating in traffic.ratings(min(_EVENTS_A_SEND, events - start))
            )


def measure_drain(settings: Settings, work: str) -> Drain:
    with open_runtime(settings) as runtime:
        events = backlog_of(runtime)
    run = measure_python(["-m", __name__, work], environment_for(settings))
    seconds, busy_percent = map(float, run.output.split())
    return Drain(events / seconds, busy_percent, run.gigabytes)


def _parse(spark: SparkSession, log: EventLog, start: Offsets) -> None:
    events = read_stream(spark, log, start).select(sql.from_json(sql.col("payload").cast("string"), _FIELDS))
    query = events.writeStream.format("noop").start()
    query.processAllAvailable()
    query.stop()


@click.command()
@click.argument("work", type=click.Choice(["parse", "apply"]))
def main(work: str) -> None:
    """Prints the seconds, and how busy the CPU was. Each has its own JVM, so neither warms it up for the other."""
    with open_runtime(load_settings()) as runtime, runtime.spark("stream") as spark:
        started, _ = time.monotonic(), psutil.cpu_percent()
        if work == "apply":
            SpeedJob(spark, runtime).drain()
        else:
            _parse(spark, runtime.log, runtime.log.extent().start | runtime.queries.live().tables.progress().offsets)
        click.echo(f"{time.monotonic() - started} {psutil.cpu_percent()}")


if __name__ == "__main__":
    main()
