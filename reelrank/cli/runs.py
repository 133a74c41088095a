from collections.abc import Iterator

import click

from reelrank.console import current_settings, json_option, one_line, print_json
from reelrank.db.database import Database
from reelrank.domain.times import format_timestamp
from reelrank.monitoring.runs import RunRecord, recent_runs
from reelrank.ops.cron import local_time


@click.group()
def runs() -> None:
    """List past runs, or start a scheduled one now."""


@runs.command("list")
@click.option("--kind", help="Only runs of this kind, such as scheduled, ingest, batch or stream.")
@click.option("--limit", type=click.IntRange(1, 1_000_000), default=20, show_default=True, help="The most to show.")
@json_option
def list_runs(kind: str | None, limit: int, as_json: bool) -> None:
    """Show recorded runs, newest first, with their rows and steps."""
    records = recent_runs(Database(current_settings(read_only=True)), kind and kind.lower(), limit)
    if as_json:
        print_json({"runs": [_as_json(record) for record in records]})
        return
    if not records:
        click.echo(f"No run of kind {kind!r} is on record." if kind else "No run is on record.")
    for record in records:
        started = local_time(record.started_ms)
        click.echo(f"{record.id:<6} {record.kind:<10} {record.status:<12} {started} {_seconds(record):>9,.1f} s")
        for line in _details(record):
            click.echo(f"       {one_line(line)}")


@runs.command()
def start() -> None:
    """Do one scheduled run in the foreground, for a cron of your own.

    It ingests the drop folder, enriches, rebuilds and exports. The status is 1 if a step fails or a run is under way.
    """
    from reelrank.ops.scheduled_run import scheduled_run
    from reelrank.ops.steps import STEPS  # `runs list` need not wait for Arrow

    scheduled_run(current_settings(), STEPS)


def _seconds(record: RunRecord) -> float:
    return (record.updated_ms - record.started_ms) / 1000


def _as_json(record: RunRecord) -> dict[str, object]:
    fields = {"id": record.id, "kind": record.kind, "status": record.status}
    return record.details | fields | {"started": format_timestamp(record.started_ms), "seconds": _seconds(record)}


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
