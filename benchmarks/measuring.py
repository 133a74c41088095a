"""The time and memory that a command takes, with its JVM and its workers."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from tempfile import TemporaryFile
from typing import Any, NamedTuple

import click
import psutil

from reelrank.settings import Settings, environment_for

_SAMPLE_SECONDS = 0.25


class Usage(NamedTuple):
    seconds: float
    gigabytes: float  # the most that it held at once
    output: str = ""

    def then(self, other: "Usage") -> "Usage":
        return Usage(self.seconds + other.seconds, max(self.gigabytes, other.gigabytes))

    def __str__(self) -> str:
        return f"{self.seconds:.{1 if self.seconds >= 10 else 3}f} s, {self.gigabytes:.1f} GB"


class Comparison(NamedTuple):
    ours: object
    baseline: object
    ratio: float


def resident_gigabytes(pid: int) -> float:
    """Pages that its processes share count once for each."""
    total = 0
    with suppress(psutil.Error):
        parent = psutil.Process(pid)
        for member in parent, *parent.children(recursive=True):
            with suppress(psutil.Error):
                total += member.memory_info().rss
    return total / 1e9


def measure_python(arguments: Sequence[object], environment: Mapping[str, str] | None = None) -> Usage:
    os.sync()
    command, started, peak = [sys.executable, *map(str, arguments)], time.monotonic(), 0.0
    with TemporaryFile("w+") as output, TemporaryFile("w+") as messages, ThreadPoolExecutor(1) as pool:
        with subprocess.Popen(command, env=environment, stdout=output, stderr=messages) as process:
            ending = pool.submit(_end_of, process)  # `wait` with a timeout polls, which blurs a short time
            while wait([ending], _SAMPLE_SECONDS).not_done:
                peak = max(peak, resident_gigabytes(process.pid))
        seconds = ending.result() - started
        output.seek(0)
        messages.seek(0)
        if process.returncode:
            raise click.ClickException(f"{' '.join(command)} failed:\n{messages.read()}{output.read()}")
        return Usage(seconds, peak, output.read().strip())


def _end_of(process: subprocess.Popen[bytes]) -> float:
    process.wait()
    return time.monotonic()


def measure(settings: Settings, *command: object) -> Usage:
    """Of one reelrank command."""
    return measure_python(["-m", "reelrank", *command], environment_for(settings))


def by_time(ours: Usage, baseline: Usage) -> Comparison:
    return Comparison(ours, baseline, ours.seconds / baseline.seconds)


def compare_rates(work: str, ours: Callable[[], Any], baseline: Callable[[], Any], runs: range) -> None:
    """Rounds in turn, so that a change in the machine's speed hits both alike, after one of each to warm up."""
    _, *pairs = ((ours(), baseline()) for _ in range(1 + len(runs)))
    report_median(work, (Comparison(own, other, own.rate / other.rate) for own, other in pairs))


def report(work: str, ours: object, baseline: object, ratio: float) -> None:
    click.echo(f"{work}: {ours}; baseline {baseline}; ratio {ratio:.2f}")


def report_median(work: str, comparisons: Iterable[Comparison]) -> None:
    ordered = sorted(comparisons, key=lambda comparison: comparison.ratio)
    ratios = ", ".join(f"{comparison.ratio:.2f}" for comparison in ordered)
    report(f"{work} (median of {ratios})" if len(ordered) > 1 else work, *ordered[(len(ordered) - 1) // 2])
