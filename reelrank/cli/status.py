"""`reelrank status`."""

from collections.abc import Iterator

import click
import msgspec

from reelrank.console import current_runtime, json_option, one_line, print_result
from reelrank.domain.times import describe_moment
from reelrank.domain.wording import counted
from reelrank.ops.status import OK, Status, home_status
from reelrank.system.disk import describe_size

_LARGEST = 6


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show what is wrong and what to do, then each part, the stream's lag, the last runs and disk use.

    The status is 1 if a part is down or the disk is full.
    """
    found = home_status(current_runtime(read_only=True, patient=False))
    lines = (f"{name:<12} {one_line(text)}" for name, text in _lines(found))
    facts = msgspec.to_builtins(found)
    for label, _, own in facts.pop("of_features"):
        facts.setdefault(label, []).append(own)
    print_result(as_json, facts, *lines)
    down = [part for part, state in found.parts.items() if state != OK]
    if down := down + ["the disk is full"] * (found.disk == "full"):
        raise click.ClickException(f"Not healthy: {', '.join(down)}.")


def _lines(found: Status) -> Iterator[tuple[str, str]]:
    for problem in found.problems:
        yield problem["severity"].upper(), f"{problem['message']} {problem['remedy']}"
    if found.open_alerts:
        yield "ALERTS", f"{found.open_alerts:,} open. See `reelrank alerts list`."
    elif not found.problems:
        yield "Health", "Nothing is wrong."
    yield "Home", f"{found.home} (format {found.format})"
    yield from ((part.capitalize(), state) for part, state in found.parts.items())
    running = [name for name, is_running in found.running.items() if is_running]
    yield "Running", ", ".join(running) or "no up, stream or batch"
    if live := found.generation:
        waiting = (
            f"; {counted(live.loads_waiting, 'load waits', 'loads wait')} for a batch" if live.loads_waiting else ""
        )
        yield "Generation", f"{live.id}, built {describe_moment(live.built)}{waiting}"
    elif found.parts["store"] == OK:
        yield "Generation", "none yet: run `reelrank batch`"
    yield "Stream lag", "unknown" if found.stream_lag is None else counted(found.stream_lag, "event")
    yield from ((line.label.capitalize(), line.text) for line in found.of_features)
    for number, (kind, run) in enumerate(found.last_runs.items()):
        yield "" if number else "Last runs", f"{kind:<10} {run.status:<12} {describe_moment(run.started)}"
    largest = ", ".join(f"{name} {describe_size(size)}" for name, size in list(found.disk_bytes.items())[:_LARGEST])
    used, free = map(describe_size, (sum(found.disk_bytes.values()), found.free_bytes))
    yield "Disk", f"{used} used, {free} free: {largest}"
