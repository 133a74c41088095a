"""`reelrank runs`."""

from collections.abc import Iterator

import click

from reelrank.console import current_runtime, json_option, one_line, print_result
from reelrank.domain.tally import Tally
from reelrank.domain.times import format_timestamp
from reelrank.monitoring.runs import RunRecord, recent_runs
from reelrank.ops.schedule.scheduled_run import scheduled_run, scheduled_steps
from reelrank.ops.schedule.scheduler import local_time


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
        counts = Tally(rows["accepted"], rows["duplicates"], rows["reasons"])
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in sorted(rows["reasons"].items()))
        yield f"{subject}: {counts}" + (f" ({reasons})" if reasons else "")
    for step in details.get("steps", []):
        seconds = f", {step['seconds']:,.1f} s" if "seconds" in step else ""
        yield f"step {step['name']}: {step['outcome']}{seconds}" + (f": {step['error']}" if "error" in step else "")
    if "error" in details and "steps" not in details:
        yield details["error"]
