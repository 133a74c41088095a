"""Reads, votes, edits and a rebuild together for some minutes, then an audit."""

import random
import secrets
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from urllib.parse import quote

import click
import psutil
from pydantic import SecretStr

from benchmarks.http_load import put_under_load
from benchmarks.latency import Client, at_rate
from benchmarks.measuring import measure, resident_gigabytes
from benchmarks.traffic import Traffic
from reelrank.app import open_runtime
from reelrank.settings import Settings
from reelrank.system.network import free_port
from tests.support.waiting import wait_until

_WRITES_A_SECOND = 50
_EDITS_A_SECOND = 0.5


def soak(settings: Settings, traffic: Traffic, minutes: int) -> None:
    key = secrets.token_hex()
    settings = settings.model_copy(update={"port": free_port(), "host": "127.0.0.1", "api_key": SecretStr(key)})
    client, reads = Client(settings.port, traffic, key), list(chain(*traffic.reads().values()))
    random.shuffle(reads)
    ratings = traffic.ratings(_WRITES_A_SECOND * 60 * minutes)

    def write() -> None:
        client.call("/api/ratings", dict(zip(("user_id", "movie_id", "rating"), ratings.pop(), strict=True)))

    def edit() -> None:
        fields = {"title": f"Cut {secrets.token_hex(4)}", "genres": random.sample(traffic.genres, 2)}
        client.call(f"/api/movies/{quote(random.choice(traffic.movies), safe='')}", fields, "PATCH")

    with open_runtime(settings).supervisor() as children, ThreadPoolExecutor() as pool:
        children.start("serve")
        children.start("stream")
        jobs = {job.cmdline()[-1]: job.pid for job in psutil.Process().children() if job.status() != "zombie"}
        wait_until(client.is_answered, "the site")
        client.seconds_until_served()
        writing = pool.submit(at_rate, write, _WRITES_A_SECOND, 60 * minutes)
        editing = pool.submit(at_rate, edit, _EDITS_A_SECOND, 60 * minutes)
        address, headers = f"http://127.0.0.1:{settings.port}", [f"Authorization: Bearer {key}"]
        reading = pool.submit(put_under_load, address, reads, 60 * minutes, connections=1, headers=headers)
        for minute in range(1, minutes + 1):
            if minute == 1 + minutes // 5:
                rebuilding = pool.submit(measure, settings, "batch")
            time.sleep(60)
            memory = ", ".join(f"{job} {resident_gigabytes(jobs[job]):.2f} GB" for job in ("serve", "stream"))
            click.echo(f"minute {minute}: {memory}, {client.call('/healthz')['stream_lag']} events behind")
        click.echo(f"reads: {reading.result()}; votes: {len(writing.result()):,}; edits: {len(editing.result()):,}")
        click.echo(f"batch: {rebuilding.result()}")
        children.check()
        click.echo(f"audit: {measure(settings, 'audit').output}")
    if reading.result().errors:
        raise click.ClickException("Some reads failed.")
