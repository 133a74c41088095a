"""The time and memory that a command takes, with its JVM and its workers."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from tempfile import TemporaryFile
from typing import NamedTuple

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
        return f"{self.seconds:.1f} s, {self.gigabytes:.1f} GB"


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
    with TemporaryFile("w+") as output, TemporaryFile("w+") as messages:
        with subprocess.Popen(command, env=environment, stdout=output, stderr=messages) as process:
            while process.returncode is None:
                peak = max(peak, resident_gigabytes(process.pid))
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_SAMPLE_SECONDS)
        seconds = time.monotonic() - started
        output.seek(0)
        messages.seek(0)
        if process.returncode:
            raise click.ClickException(f"{' '.join(command)} failed:\n{messages.read()}{output.read()}")
        return Usage(seconds, peak, output.read().strip())


def measure(settings: Settings, *command: object) -> Usage:
    """Of one reelrank command."""
    return measure_python(["-m", "reelrank", *command], environment_for(settings))


def report(work: str, ours: object, baseline: object, ratio: float) -> None:
    click.echo(f"{work}: {ours}; baseline {baseline}; ratio {ratio:.2f}")


def report_median(work: str, comparisons: Iterable[Comparison]) -> None:
    ordered = sorted(comparisons, key=lambda comparison: comparison.ratio)
    ratios = ", ".join(f"{comparison.ratio:.2f}" for comparison in ordered)
    report(f"{work} (median of {ratios})" if len(ordered) > 1 else work, *ordered[(len(ordered) - 1) // 2])
