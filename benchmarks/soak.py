"""Reads, writes and a rebuild together for some minutes, then an audit."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import chain

import click
import psutil

from benchmarks.http_load import put_under_load
from benchmarks.latency import Client, at_rate
from benchmarks.measuring import measure, resident_gigabytes
from benchmarks.traffic import Traffic
from reelrank.app import open_runtime
from reelrank.settings import Settings
from reelrank.system.network import free_port
from tests.support.waiting import wait_until

_WRITES_A_SECOND = 50


def soak(settings: Settings, traffic: Traffic, minutes: int) -> None:
    settings = settings.model_copy(update={"port": free_port(), "host": "127.0.0.1"})
    client, reads = Client(settings.port), list(chain(*traffic.reads().values()))
    random.shuffle(reads)
    ratings = traffic.ratings(_WRITES_A_SECOND * 60 * minutes)

    def write() -> None:
        client.call("/api/ratings", dict(zip(("user_id", "movie_id", "rating"), ratings.pop(), strict=True)))

    with open_runtime(settings).supervisor() as children, ThreadPoolExecutor() as pool:
        children.start("serve")
        children.start("stream")
        jobs = {job.cmdline()[-1]: job.pid for job in psutil.Process().children() if job.status() != "zombie"}
        wait_until(client.is_listening, "the site")
        client.seconds_until_served()
        writing = pool.submit(at_rate, write, _WRITES_A_SECOND, 60 * minutes)
        reading = pool.submit(put_under_load, f"http://127.0.0.1:{settings.port}", reads, 60 * minutes, connections=1)
        for minute in range(1, minutes + 1):
            if minute == 1 + minutes // 5:
                rebuilding = pool.submit(measure, settings, "batch")
            time.sleep(60)
            memory = ", ".join(f"{job} {resident_gigabytes(jobs[job]):.2f} GB" for job in ("serve", "stream"))
            click.echo(f"minute {minute}: {memory}, {client.call('/healthz')['stream_lag']} events behind")
        click.echo(f"reads: {reading.result()}; writes: {len(writing.result()):,}; batch: {rebuilding.result()}")
        children.check()
        click.echo(f"audit: {measure(settings, 'audit').output}")
    if reading.result().errors:
        raise click.ClickException("Some reads failed.")
