"""Seconds from POST /api/ratings until the vote is served, beside Spark streaming the same log into an empty sink."""

import http.client
import json
import random
import statistics
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import click
from pyspark.sql import DataFrame

from benchmarks.measuring import Comparison, measure
from benchmarks.traffic import Traffic
from reelrank.app import open_runtime
from reelrank.data_prep.load.ingest import ingest
from reelrank.data_prep.sources.sample import write_sample
from reelrank.domain.times import now_ms
from reelrank.runtime import Runtime
from reelrank.settings import Settings
from reelrank.speed.sources import read_stream
from reelrank.system.network import free_port

WARM_UP_SECONDS = 15
PROBES_A_SECOND = 4

_JSON = {"Content-Type": "application/json"}


class Client:
    def __init__(self, port: int, traffic: Traffic, key: str | None = None) -> None:
        self._port, self._traffic = port, traffic
        self._headers = _JSON | ({"Authorization": f"Bearer {key}"} if key else {})
        self._local = threading.local()

    def call(self, path: str, body: object = None, method: str = "POST") -> Any:
        if not hasattr(self._local, "connection"):
            self._local.connection = http.client.HTTPConnection("127.0.0.1", self._port)
        connection = self._local.connection
        try:
            connection.request(method if body else "GET", path, body and json.dumps(body), self._headers)
            response = connection.getresponse()
        except (ConnectionResetError, BrokenPipeError):  # the server closed an idle connection
            connection.close()
            return self.call(path, body, method)
        answer = json.load(response)
        if response.status >= 400:
            raise RuntimeError(f"{path}: {response.status} {answer}")
        return answer

    def is_answered(self) -> bool:
        try:
            return bool(self.call("/healthz"))
        except ConnectionRefusedError:
            self._local.connection.close()
            return False

    def vote(self) -> str:
        user_id, movie_id = uuid.uuid4().hex, random.choice(self._traffic.movies)
        self.call(
            "/api/ratings", {"user_id": user_id, "movie_id": movie_id, "rating": self._traffic.rating_of(movie_id)}
        )
        return user_id

    def seconds_until_served(self) -> float:
        started, user_id = time.monotonic(), self.vote()
        while not self.call(f"/api/users/{user_id}/ratings")["results"]:
            time.sleep(0.05)
        return time.monotonic() - started


def at_rate(action: Callable[[], Any], rate: float, seconds: float) -> list[Any]:
    started = time.monotonic()
    with ThreadPoolExecutor(16) as pool:
        futures = []
        for number in range(int(rate * seconds)):
            time.sleep(max(0.0, started + number / rate - time.monotonic()))
            futures.append(pool.submit(action))
    if (elapsed := time.monotonic() - started) > 1.1 * seconds + 3:
        click.echo(f"Fell behind: reached {len(futures) / elapsed:.0f} a second, not {rate:g}", err=True)
    return [future.result() for future in futures]


def through_reelrank(runtime: Runtime, client: Client, rate: float, seconds: float) -> list[float]:
    with runtime.supervisor() as children, ThreadPoolExecutor() as pool:
        children.start("stream")
        client.seconds_until_served()
        at_rate(client.vote, rate, WARM_UP_SECONDS)
        traffic = pool.submit(at_rate, client.vote, max(0.1, rate - PROBES_A_SECOND), seconds)
        waits = at_rate(client.seconds_until_served, min(rate, PROBES_A_SECOND), seconds)
        traffic.result()
    return waits


def into_an_empty_sink(runtime: Runtime, client: Client, rate: float, seconds: float) -> list[float]:
    waits: list[float] = []

    def note_waits(batch: DataFrame, _: int) -> None:
        logged = batch.select("logged_ms").toArrow()["logged_ms"].to_pylist()
        waits.extend((now_ms() - logged_ms) / 1000 for logged_ms in logged)

    with runtime.spark("stream") as spark:
        query = read_stream(spark, runtime.log, runtime.log.extent().end).writeStream.foreachBatch(note_waits).start()
        client.vote()
        query.processAllAvailable()
        at_rate(client.vote, rate, WARM_UP_SECONDS)
        waits.clear()
        at_rate(client.vote, rate, seconds)
        query.stop()
    return waits


def compare_latency(settings: Settings, rate: float = 200, seconds: float = 30) -> Comparison:
    """`settings` name an empty site, which gets the built-in sample."""
    settings = settings.model_copy(update={"port": free_port(), "host": "127.0.0.1"})
    with open_runtime(settings) as runtime, runtime.supervisor() as children:
        ingest(runtime.master, [write_sample(settings.home / "sample")], origin="sample")
        children.start("serve")
        measure(settings, "batch")
        client = Client(settings.port, Traffic(settings))
        ours = through_reelrank(runtime, client, rate, seconds)
        click.echo("Stopped the stream for the baseline. The site will notice.", err=True)
        baseline = into_an_empty_sink(runtime, client, rate, seconds)
    ours_p95, baseline_p95 = (statistics.quantiles(waits, n=20)[-1] for waits in (ours, baseline))
    shown = f"p50 {statistics.median(ours):.2f} s, p95 {ours_p95:.2f} s"
    return Comparison(shown, f"p95 {baseline_p95:.2f} s", ours_p95 / baseline_p95)
