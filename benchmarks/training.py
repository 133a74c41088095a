"""Seconds and peak memory of `reelrank train`, beside `reelrank batch` on the same home.

python -m benchmarks.training HOME [--model blend] [--no-baseline]

It adds a version and a generation to HOME, so give it a copy.
"""

import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import click
import psutil


def measured(home: Path, *command: str) -> tuple[float, float]:
    """Seconds, and the most gigabytes that it held at once, with its JVM and Python workers."""
    started, peak = time.monotonic(), 0
    with subprocess.Popen([sys.executable, "-m", "reelrank", "--home", str(home), *command]) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                parent = psutil.Process(process.pid)
                peak = max(peak, sum(member.memory_info().rss for member in [parent, *parent.children(recursive=True)]))
            time.sleep(0.25)
    if process.returncode:
        raise click.ClickException(f"`reelrank {command[0]}` failed.")
    seconds = time.monotonic() - started
    click.echo(f"{command[0]}: {seconds:.0f} s, peak memory {peak / 1e9:.1f} GB")
    return seconds, peak / 1e9


@click.command()
@click.argument("home", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default="blend")
@click.option("--baseline/--no-baseline", default=True)
def main(home: Path, model: str, baseline: bool) -> None:
    seconds, _ = measured(home, "train", "--model", model)
    if baseline:
        click.echo(f"ratio: {seconds / measured(home, 'batch')[0]:.1f}")


if __name__ == "__main__":
    main()
