from collections.abc import Iterator

import click
import msgspec

from reelrank.console import current_settings, json_option, one_line, print_json
from reelrank.ops.status import OK, Status, home_status

_LARGEST = 6


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show each part's health, the stream's lag, the live generation, the last runs and disk use.

    The status is 1 if a part is down.
    """
    found = home_status(current_settings(read_only=True))
    if as_json:
        print_json(msgspec.to_builtins(found))
    else:
        click.echo("\n".join(f"{name:<12} {one_line(text)}" for name, text in _lines(found)))
    if down := [part for part, state in found.parts.items() if state != OK]:
        raise click.ClickException(f"Not healthy: {', '.join(down)}.")


def _lines(found: Status) -> Iterator[tuple[str, str]]:
    yield "Home", f"{found.home} (format {found.format})"
    yield from ((part.capitalize(), state) for part, state in found.parts.items())
    running = [name for name, is_running in found.running.items() if is_running]
    yield "Running", ", ".join(running) or "no up, stream or batch"
    if live := found.generation:
        waiting = f"; {live.loads_waiting:,} loads wait for a batch" if live.loads_waiting else ""
        yield "Generation", f"{live.id}, built {live.built}{waiting}"
    elif found.parts["store"] == OK:
        yield "Generation", "none yet: run `reelrank batch`"
    yield "Stream lag", "unknown" if found.stream_lag is None else f"{found.stream_lag:,} events"
    for number, (kind, run) in enumerate(found.last_runs.items()):
        yield "" if number else "Last runs", f"{kind:<10} {run.status:<12} {run.started}"
    largest = ", ".join(f"{name} {_megabytes(size)}" for name, size in list(found.disk_bytes.items())[:_LARGEST])
    yield "Disk", f"{_megabytes(sum(found.disk_bytes.values()))} used, {_megabytes(found.free_bytes)} free: {largest}"


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"
