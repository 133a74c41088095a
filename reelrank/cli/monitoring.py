"""`reelrank status`, `runs` and `alerts`."""

from collections.abc import Iterator

import click
import msgspec

from reelrank.console import current_runtime, json_option, one_line, print_alerts, print_result
from reelrank.domain.times import describe_moment, format_timestamp
from reelrank.domain.wording import counted
from reelrank.monitoring.alerts import close_alerts, dismiss_alert, list_alerts
from reelrank.monitoring.runs import RunRecord, recent_runs
from reelrank.ops.schedule.scheduled_run import scheduled_run, scheduled_steps
from reelrank.ops.schedule.scheduler import local_time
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


@click.group()
def runs() -> None:
    """List past runs, or start a scheduled one now."""


@runs.command("list")
@click.option("--kind", help="Only runs of this kind, such as scheduled, ingest, batch or stream.")
@click.option("--limit", type=click.IntRange(1, 1_000_000), default=20, show_default=True, help="The most to show.")
@json_option
def list_runs(kind: str | None, limit: int, as_json: bool) -> None:
    """Show recorded runs, newest first, with their rows and steps."""
    records = recent_runs(current_runtime(read_only=True).database, kind and kind.lower(), limit)
    if_none = f"No run of kind {kind!r} is on record." if kind else "No run is on record."
    print_result(as_json, {"runs": list(map(_as_json, records))}, "\n".join(map(_described, records)) or if_none)


@runs.command()
def start() -> None:
    """Do one scheduled run in the foreground, for a cron of your own.

    It ingests the drop folder, enriches, rebuilds and exports. The status is 1 if a step fails or a run is under way.
    """
    runtime = current_runtime(patient=False)
    scheduled_run(runtime, scheduled_steps(runtime.features))


def _as_json(record: RunRecord) -> dict[str, object]:
    fields = {"id": record.id, "kind": record.kind, "status": record.status}
    return record.details | fields | {"started": format_timestamp(record.started_ms), "seconds": record.seconds}


def _described(record: RunRecord) -> str:
    started = local_time(record.started_ms)
    heading = f"{record.id:<6} {record.kind:<10} {record.status:<12} {started} {record.seconds:>9,.1f} s"
    return "\n       ".join([heading, *map(one_line, _details(record))])


def _details(record: RunRecord) -> Iterator[str]:
    details = record.details
    if "source" in details:
        yield f"from {details['source']}"
    for subject, rows in details.get("rows", {}).items():
        counts = ", ".join(f"{count:,} {name}" for name, count in rows.items() if name != "reasons")
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in sorted(rows["reasons"].items()))
        yield f"{subject}: {counts}" + (f" ({reasons})" if reasons else "")
    for step in details.get("steps", []):
        seconds = f", {step['seconds']:,.1f} s" if "seconds" in step else ""
        yield f"step {step['name']}: {step['outcome']}{seconds}" + (f": {step['error']}" if "error" in step else "")
    if "error" in details and "steps" not in details:
        yield details["error"]


@click.group()
def alerts() -> None:
    """List the alerts that were raised, and act on them."""


@alerts.command("list")
@click.option("--limit", type=click.IntRange(1, 1_000_000), default=20, show_default=True, help="The most to show.")
@json_option
def list_raised(limit: int, as_json: bool) -> None:
    """Show alerts, newest first. The JSON has all their details."""
    listed = list_alerts(current_runtime(read_only=True).database, limit)
    print_alerts(listed, "No alert is on record.", as_json=as_json)


@alerts.command()
@click.argument("alert_id", required=False)
@click.option("--all", "every", is_flag=True, help="Dismiss every open alert.")
@json_option
def dismiss(alert_id: str | None, every: bool, as_json: bool) -> None:
    """Close an alert that has been dealt with. It stays on record."""
    if every == (alert_id is not None):
        raise click.UsageError("Name one alert, or give --all.")
    database = current_runtime().database
    closed = close_alerts(database) if alert_id is None else dismiss_alert(database, alert_id)
    print_result(as_json, {"dismissed": closed}, f"Alerts dismissed: {closed:,}.")
