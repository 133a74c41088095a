"""Reads, votes, edits and a batch together at steady rates, then an audit. Any error fails it."""

import random
import re
import secrets
import statistics
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import click

from benchmarks.client import Client, at_rate
from benchmarks.measuring import measure, resident_gigabytes
from benchmarks.site import Site
from benchmarks.traffic import Traffic
from reelrank.system.network import free_port
from tests.support.processes import Running, running

_READS_A_SECOND, _VOTES_A_SECOND, _EDITS_A_SECOND = 100, 50, 0.5
_ERROR = re.compile(r".*\b(ERROR|CRITICAL|Traceback)\b.*")  # ours, and the JVM's


def soak(site: Site) -> None:
    site.train()
    settings = site.settings.model_copy(update={"port": free_port(), "log_format": "json"})
    minutes = site.options.minutes
    with running(settings, "serve") as serve, running(settings, "stream") as stream, ThreadPoolExecutor() as pool:
        jobs, client = {"serve": serve, "stream": stream}, Client(settings)
        memory: dict[str, list[float]] = {name: [] for name in jobs}
        client.wait_for_receipt(site.vote(client)["receipt"])
        for minute in range(minutes):
            if minute == minutes // 5:
                batch = pool.submit(measure, settings, "batch")
            requests = _one_minute(site, client)
            for name, job in jobs.items():
                _check(name, job)
                memory[name].append(resident_gigabytes(job.process.pid))
            held = ", ".join(f"{name} {gigabytes[-1]:.2f} GB" for name, gigabytes in memory.items())
            lag = client.call("/healthz")["stream_lag"]
            click.echo(f"minute {minute + 1}: {requests:,} requests, {held}, {lag} events behind")
        click.echo(f"batch: {batch.result()}")
        site.wait_until_counted()
        click.echo(f"audit: {measure(settings, 'audit').output}")
        for name, job in jobs.items():
            _check(name, job)
    third = max(1, minutes // 3)
    for name, gigabytes in memory.items():
        middle, last = statistics.median(gigabytes[-2 * third :][:third]), statistics.median(gigabytes[-third:])
        click.echo(f"{name}: {middle:.2f} GB in the middle third, {last:.2f} GB in the last ({last / middle - 1:+.0%})")


def _one_minute(site: Site, client: Client) -> int:
    traffic = site.traffic
    kinds = traffic.movie_calls, traffic.ranking_calls, traffic.movie_pages, traffic.ranking_pages, traffic.user_lists
    reads = [call for kind in (*kinds, traffic.new_histories) for call in kind(60 * _READS_A_SECOND // len(kinds))]
    random.shuffle(reads)
    with ThreadPoolExecutor() as pool:
        flows = [
            pool.submit(at_rate, lambda: client.call(*reads.pop()), _READS_A_SECOND, 60),
            pool.submit(at_rate, lambda: site.vote(client), _VOTES_A_SECOND, 60),
            pool.submit(at_rate, lambda: _edit(traffic, client), _EDITS_A_SECOND, 60),
        ]
    return sum(len(flow.result()) for flow in flows)


def _edit(traffic: Traffic, client: Client) -> None:
    fields = {"title": f"Cut {secrets.token_hex(4)}", "genres": random.sample(traffic.genres, 2)}
    client.call(f"/api/movies/{quote(random.choice(traffic.movies), safe='')}", "PATCH", fields)


def _check(name: str, job: Running) -> None:
    if job.process.poll() is not None:
        raise click.ClickException(f"{name} has ended.")
    if error := _ERROR.search(job.output()):
        raise click.ClickException(f"{name} logged an error: {error[0]}")
