from collections.abc import Sequence

import click

from reelrank.console import current_settings, json_option, print_json
from reelrank.db.database import Database
from reelrank.domain.errors import InvalidEvent
from reelrank.domain.times import format_timestamp, now_ms, parse_timestamp
from reelrank.monitoring.alert_list import ListedAlert, list_alerts
from reelrank.monitoring.exclusions import exclude_alert, undo_exclusion

_NEXT_BATCH = "It takes effect with the next `reelrank batch`."


@click.group()
def alerts() -> None:
    """List alerts, exclude an attack's ratings, or undo that."""


@alerts.command("list")
@click.option("--limit", type=click.IntRange(1, 1_000_000), default=20, show_default=True, help="The most to show.")
@json_option
def list_command(limit: int, as_json: bool) -> None:
    """Show alerts, newest first. The JSON has their accounts and evidence."""
    print_alerts(
        list_alerts(Database(current_settings(read_only=True)), limit), "No alert is on record.", as_json=as_json
    )


def _moment(_context: click.Context, _option: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    try:
        time_ms = parse_timestamp(text)
    except InvalidEvent as fault:
        raise click.BadParameter(fault.problem) from None
    if not 0 <= time_ms <= parse_timestamp("9999-01-01"):
        raise click.BadParameter("must be from 1970 to 9998")
    return time_ms


@alerts.command()
@click.argument("alert_id")
@click.option("--from", "start_ms", callback=_moment, metavar="TIME", help="Start here instead of at its window.")
@click.option("--until", "end_ms", callback=_moment, metavar="TIME", help="End here instead of with its window.")
@click.option("--all-time", is_flag=True, help="Take all that its accounts have done so far.")
@json_option
def exclude(alert_id: str, start_ms: int | None, end_ms: int | None, all_time: bool, as_json: bool) -> None:
    """Leave what an alert's accounts did in its window out of rankings, training and exports.

    Master data is not changed. TIME is ISO 8601 or epoch seconds.
    """
    if all_time:
        if (start_ms, end_ms) != (None, None):
            raise click.UsageError("Give --all-time, or --from and --until, but not both.")
        start_ms, end_ms = 0, now_ms()
    made = exclude_alert(Database(current_settings()), alert_id, start_ms=start_ms, end_ms=end_ms)
    start, end = format_timestamp(made[0].start_ms), format_timestamp(made[0].end_ms)
    if as_json:
        print_json({"id": alert_id, "accounts": len(made), "start": start, "end": end})
    else:
        click.echo(f"Excluded {len(made):,} accounts from {start} to {end}. {_NEXT_BATCH}")


@alerts.command()
@click.argument("alert_id")
@json_option
def undo(alert_id: str, as_json: bool) -> None:
    """Let an excluded alert's events count again."""
    accounts = undo_exclusion(Database(current_settings()), alert_id)
    if as_json:
        print_json({"id": alert_id, "accounts": accounts})
    else:
        click.echo(
            f"Undid the exclusion of {accounts:,} accounts. {_NEXT_BATCH}" if accounts else "It is not excluded."
        )


def print_alerts(listed: Sequence[ListedAlert], if_none: str, *, as_json: bool) -> None:
    if as_json:
        print_json({"alerts": [entry.as_json() for entry in listed]})
        return
    if not listed:
        click.echo(if_none)
    for entry in listed:
        alert = entry.alert
        state = f"  excluded: {entry.excluded_accounts:,} of {entry.accounts:,} accounts" if entry.is_excluded else ""
        for line in f"{alert.key}  {format_timestamp(alert.raised_ms)}{state}", f"    {alert.message}":
            # A title must not steer the terminal.
            click.echo("".join(character if character.isprintable() else " " for character in line))
