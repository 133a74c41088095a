"""`reelrank monitor`, and excluding an attack."""

import click

from reelrank.console import current_runtime, job_runtime, json_option, print_alerts, print_result
from reelrank.domain.errors import InvalidEvent
from reelrank.domain.times import format_timestamp, now_ms, parse_timestamp
from reelrank.monitoring.exclusions import exclude_alert, undo_exclusion

_NEXT_BATCH = "It takes effect with the next `reelrank batch`, which `reelrank up` starts by itself."


@click.command()
@json_option
def monitor(as_json: bool) -> None:
    """Look for review bombing, boosting and feedback loops in stored history.

    It shows all that it finds. Only what is new is sent through the alert channels.
    """
    from reelrank.features.abuse import jobs  # `reelrank alerts` need not wait for PySpark

    print_alerts(jobs.monitor(job_runtime()), "No attack or feedback loop was found.", as_json=as_json)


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


@click.command()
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
    made = exclude_alert(current_runtime().database, alert_id, start_ms=start_ms, end_ms=end_ms)
    start, end = format_timestamp(made[0].start_ms), format_timestamp(made[0].end_ms)
    line = f"Excluded {len(made):,} accounts from {start} to {end}. {_NEXT_BATCH}"
    print_result(as_json, {"id": alert_id, "accounts": len(made), "start": start, "end": end}, line)


@click.command()
@click.argument("alert_id")
@json_option
def undo(alert_id: str, as_json: bool) -> None:
    """Let an excluded alert's events count again."""
    accounts = undo_exclusion(current_runtime().database, alert_id)
    line = f"Undid the exclusion of {accounts:,} accounts. {_NEXT_BATCH}" if accounts else "It is not excluded."
    print_result(as_json, {"id": alert_id, "accounts": accounts}, line)
