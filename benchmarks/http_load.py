"""Load tests with wrk, and their baseline: a bare Flask route on the same server.

python -m benchmarks.http_load  # the baseline alone
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from random import Random
from typing import NamedTuple

import click
from flask import Flask

from benchmarks.measuring import Comparison, report_median
from reelrank.app import load_settings
from reelrank.settings import Settings, environment_for
from reelrank.webapp.server import listen
from reelrank.webapp.workers import Workers

_ROUND_SECONDS = 2

# Each line of the file is a method, a path and a body. wrk's own count of errors would let a redirect pass.
_SCRIPT = """
local requests, sent, threads = {}, 0, {}
unexpected = 0
function setup(thread) table.insert(threads, thread) end
function init(arguments)
  for line in io.lines(arguments[1]) do
    local method, path, body = line:match("(%S+) (%S+) (.*)")
    table.insert(requests, wrk.format(method, path, nil, body ~= "" and body or nil))
  end
end
function request() sent = sent + 1; return requests[sent % #requests + 1] end
function response(status) if status >= 300 then unexpected = unexpected + 1 end end
function done(summary, latency)
  local errors = summary.errors
  print(string.format("RESULT %f %d %f %f", summary.requests / summary.duration * 1e6,
    threads[1]:get("unexpected") + errors.connect + errors.read + errors.write + errors.timeout,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000))
end
"""


class Call(NamedTuple):
    path: str
    method: str = "GET"
    body: object = None


class Load(NamedTuple):
    rate: float  # requests a second
    errors: int
    p50_ms: float
    p99_ms: float

    def __str__(self) -> str:
        return f"{self.rate:,.0f} a second, p50 {self.p50_ms:.1f} ms, p99 {self.p99_ms:.1f} ms, {self.errors} errors"


def put_under_load(
    address: str, calls: Sequence[Call], seconds: int = 10, *, connections: int = 16, headers: Sequence[str] = ()
) -> Load:
    """Sends `calls` round and round, as fast as they are answered."""
    if not shutil.which("wrk"):
        raise click.ClickException("This needs wrk on PATH.")
    with tempfile.TemporaryDirectory() as folder:
        script, lines = Path(folder, "script.lua"), Path(folder, "calls")
        script.write_text(_SCRIPT)
        lines.write_text(
            "".join(f"{method} {path} {'' if body is None else json.dumps(body)}\n" for path, method, body in calls)
        )
        options = [f"--header={header}" for header in ("Content-Type: application/json", *headers)]
        command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}", "--timeout=10", f"-s{script}", *options, address]
        output = subprocess.run([*command, "--", lines], capture_output=True, text=True, check=True).stdout
    rate, errors, p50_ms, p99_ms = output.rpartition("RESULT")[2].split()
    return Load(float(rate), int(errors), float(p50_ms), float(p99_ms))


def compare_loads(
    name: str, ours: str, bare: str, calls: Sequence[Call], seconds: int, headers: Sequence[str] = ()
) -> None:
    """Short rounds in turn, so that a change in the machine's speed hits both alike. It reports the median round."""
    shuffled = Random(0)
    unsent = calls
    while unsent:  # once through, so that the rounds do not measure the disk
        unsent = unsent[1 + int(put_under_load(ours, unsent, 1, headers=headers).rate) :]
    rounds = [
        (
            put_under_load(ours, shuffled.sample(calls, len(calls)), _ROUND_SECONDS, headers=headers),
            put_under_load(bare, [Call("/")], _ROUND_SECONDS, headers=headers),
        )
        for _ in range(max(1, seconds // _ROUND_SECONDS))
    ]
    errors = sum(each.errors for each, _ in rounds)
    report_median(
        name,
        (
            Comparison(load._replace(errors=errors), f"{flask.rate:,.0f}", load.rate / flask.rate)
            for load, flask in rounds
        ),
    )


@contextmanager
def serving(settings: Settings, *, bare: bool = False) -> Iterator[str]:
    """`reelrank serve`, or bare Flask with as many workers, warmed up on a free port. Yields its address."""
    program = ["-c", f"import {__spec__.name} as load; load.serve_bare()"] if bare else ["-m", "reelrank", "serve"]
    environment = environment_for(settings) | {"REELRANK_HOST": "127.0.0.1", "REELRANK_PORT": "0"}
    with subprocess.Popen([sys.executable, *program], env=environment, stderr=subprocess.PIPE, text=True) as server:
        try:
            if not (found := re.search(r"http://\S+", line := server.stderr.readline())):
                raise click.ClickException(f"The server did not start: {line}")
            with subprocess.Popen(["cat"], stdin=server.stderr, stdout=sys.stderr):  # or a full pipe would stop it
                try:
                    put_under_load(found[0], [Call("/" if bare else "/healthz")], 3)
                    yield found[0]
                finally:
                    server.terminate()
        finally:
            server.terminate()


def serve_bare() -> None:
    settings, app = load_settings(), Flask(__name__)
    app.get("/")(lambda: {"results": []})
    listener = listen(settings)
    port = listener.getsockname()[1]
    workers = Workers(listener, settings.workers, settings.keep_alive_seconds, lambda: app)
    click.echo(f"Serving on http://127.0.0.1:{port}", err=True)
    workers.run()


if __name__ == "__main__":
    with serving(load_settings(), bare=True) as bare_address:
        click.echo(f"bare Flask: {put_under_load(bare_address, [Call('/')], 5)}")
