"""Seconds from POST /api/ratings until the vote is served, beside Spark streaming the same log into an empty sink."""

import statistics
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import click
from pyspark.sql import DataFrame

from benchmarks.client import Client, at_rate
from benchmarks.measuring import Comparison, report_median
from benchmarks.site import Site
from reelrank.domain.times import now_ms
from reelrank.speed.sources import read_stream

_VOTES_A_SECOND, _PROBES_A_SECOND = 200, 8
_POLL_SECONDS = 0.05


def compare_latency(site: Site) -> None:
    """Each side has all its rounds at once, the first to warm up, since a change of sides means a cold JVM."""
    client, seconds = site.live().client, 3 * site.options.seconds
    _, *ours = (_through_reelrank(site, client, seconds) for _ in range(1 + len(site.runs)))
    site.stop_stream()
    click.echo("Stopped the stream for the baseline. The site will notice.", err=True)
    baseline = _into_an_empty_sink(site, client, seconds)
    report_median("POST to visible against an empty sink", map(_compared, ours, baseline))


def _through_reelrank(site: Site, client: Client, seconds: float) -> list[float]:
    with ThreadPoolExecutor() as pool:
        voting = pool.submit(at_rate, partial(site.vote, client), _VOTES_A_SECOND - _PROBES_A_SECOND, seconds)
        waits = at_rate(partial(_seconds_until_served, site, client), _PROBES_A_SECOND, seconds)
    voting.result()
    return waits


def _seconds_until_served(site: Site, client: Client) -> float:
    user_id, [vote], started = uuid.uuid4().hex, site.traffic.new_votes(1), time.monotonic()
    client.call("/api/ratings", "POST", vote | {"user_id": user_id})
    while not client.call(f"/api/users/{user_id}/ratings")["results"]:
        time.sleep(_POLL_SECONDS)
    return time.monotonic() - started


def _into_an_empty_sink(site: Site, client: Client, seconds: float) -> list[list[float]]:
    rounds: list[list[float]] = [[]]

    def note_waits(batch: DataFrame, _: int) -> None:
        logged = batch.select("logged_ms").toArrow()["logged_ms"].to_pylist()
        rounds[-1].extend((now_ms() - logged_ms) / 1000 for logged_ms in logged)

    with site.runtime.spark("stream") as spark:
        log = site.runtime.log
        query = read_stream(spark, log, log.extent().end).writeStream.foreachBatch(note_waits).start()
        site.vote(client)
        for _ in range(2 + len(site.runs)):  # ours was warmed up when it started, too
            query.processAllAvailable()
            rounds.append([])
            at_rate(partial(site.vote, client), _VOTES_A_SECOND, seconds)
        query.processAllAvailable()
        query.stop()
    return rounds[-len(site.runs) :]


def _compared(ours: list[float], baseline: list[float]) -> Comparison:
    ours_p95, baseline_p95 = (statistics.quantiles(waits, n=20)[-1] for waits in (ours, baseline))
    shown = f"p50 {statistics.median(ours):.2f} s, p95 {ours_p95:.2f} s"
    return Comparison(shown, f"p95 {baseline_p95:.2f} s", ours_p95 / baseline_p95)
