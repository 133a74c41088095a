"""Requests to a site, one by one or at a steady rate."""

import json
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import click
from urllib3 import HTTPConnectionPool

from reelrank.settings import Settings
from reelrank.webapp.server import is_answering, site_address
from tests.support.waiting import wait_until

_THREADS = 16


class Call(NamedTuple):
    path: str
    method: str = "GET"
    body: object = None


class Client:
    """It waits for the site to start. Any answer but a success is an error, and nothing is tried twice."""

    def __init__(self, settings: Settings) -> None:
        wait_until(lambda: is_answering(settings), "the site")
        self.address = site_address(settings)
        self.key_header = {"Authorization": f"Bearer {settings.api_key.get_secret_value()}"}
        self._pool = HTTPConnectionPool(settings.host, settings.port, maxsize=4 * _THREADS, retries=False, timeout=120)

    def call(self, path: str, method: str = "GET", body: object = None) -> Any:
        response = self._pool.request(method, path, json=body, headers=self.key_header)
        if response.status >= 300:
            raise click.ClickException(f"{method} {path}: {response.status} {response.data[:500].decode()}")
        return json.loads(response.data) if response.headers["Content-Type"] == "application/json" else None

    def wait_for_receipt(self, receipt: str) -> None:
        wait_until(lambda: self._pool.request("GET", f"/api/genres?after={receipt}").status == 200, "a receipt", 300)


class Server(NamedTuple):
    client: Client
    settle: Callable[[], object]  # finishes what requests have left to do, so that it does not slow the next round


def at_rate(action: Callable[[], Any], rate: float, seconds: float) -> list[Any]:
    started = time.monotonic()
    with ThreadPoolExecutor(_THREADS) as pool:
        futures = []
        for number in range(int(rate * seconds)):
            time.sleep(max(0.0, started + number / rate - time.monotonic()))
            futures.append(pool.submit(action))
    if (elapsed := time.monotonic() - started) > 1.1 * seconds + 3:
        click.echo(f"Fell behind: reached {len(futures) / elapsed:.0f} a second, not {rate:g}", err=True)
    return [future.result() for future in futures]
