"""Load tests with wrk."""

import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import click
import msgspec

from benchmarks.client import Call

LIVEZ = Call("/livez")

_CONNECTIONS = 16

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


class Load(NamedTuple):
    rate: float  # requests a second
    p50_ms: float
    p99_ms: float

    def __str__(self) -> str:
        return f"{self.rate:,.0f} a second, p50 {self.p50_ms:.1f} ms, p99 {self.p99_ms:.1f} ms"


def put_under_load(address: str, calls: Sequence[Call], seconds: int, headers: Mapping[str, str] | None = None) -> Load:
    """Sends `calls` round and round, as fast as they are answered. Every one must succeed."""
    if not shutil.which("wrk"):
        raise click.ClickException("This needs wrk on PATH.")
    with tempfile.TemporaryDirectory() as folder:
        script, lines = Path(folder, "script.lua"), Path(folder, "calls")
        script.write_text(_SCRIPT)
        with lines.open("wb") as file:
            for path, method, body in calls:
                file.write(f"{method} {path} ".encode() + (b"" if body is None else msgspec.json.encode(body)) + b"\n")
        headers = {"Content-Type": "application/json", **(headers or {})}
        options = [f"--header={name}: {value}" for name, value in headers.items()]
        command = ["wrk", "-t1", f"-c{_CONNECTIONS}", f"-d{seconds}", "--timeout=10", f"-s{script}", *options, address]
        output = subprocess.run([*command, "--", lines], capture_output=True, text=True, check=True).stdout
    rate, errors, p50_ms, p99_ms = map(float, output.rpartition("RESULT")[2].split())
    if errors:
        raise click.ClickException(f"{errors:.0f} requests such as {calls[0].method} {calls[0].path} failed.")
    return Load(rate, p50_ms, p99_ms)
