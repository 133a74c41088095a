"""`reelrank monitor`, and excluding an attack."""

import click

from reelrank.console import current_runtime, job_runtime, json_option, print_alerts, print_result
from reelrank.domain.errors import InvalidEvent
from reelrank.domain.times import describe_moment, format_timestamp, now_ms, parse_timestamp
from reelrank.domain.votes import Excluded
from reelrank.domain.wording import counted
from reelrank.monitoring.exclusions import exclude_alert, exclusions_by_alert, spare_accounts, undo_exclusion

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
@click.option("--spare", multiple=True, metavar="USER_ID", help="Leave this account alone. Repeat it for more.")
@json_option
def exclude(
    alert_id: str, start_ms: int | None, end_ms: int | None, all_time: bool, spare: tuple[str, ...], as_json: bool
) -> None:
    """Leave what an alert's accounts did in its window out of rankings, training and exports.

    Accounts that it has excluded already keep their window, unless you give one. Master data is not changed. TIME is
    ISO 8601 or epoch seconds.
    """
    if all_time:
        if (start_ms, end_ms) != (None, None):
            raise click.UsageError("Give --all-time, or --from and --until, but not both.")
        start_ms, end_ms = 0, now_ms()
    database = current_runtime().database
    if spare:
        spare_accounts(database, alert_id, spare)
    made = exclude_alert(database, alert_id, start_ms=start_ms, end_ms=end_ms)
    own = exclusions_by_alert(database).get(alert_id, [])
    result: dict[str, object] = {"id": alert_id, "accounts": len(own), "added": len(made), "start": None, "end": None}
    line = f"Nothing was added. This alert excludes {counted(len(own), 'account')}."
    for _, start, end in (made or own)[:1]:
        result |= {"start": format_timestamp(start), "end": format_timestamp(end)}
        if made:
            period = f"from {describe_moment(start)} to {describe_moment(end)}"
            line = f"Excluded {counted(len(made), 'account')} {period}. {_NEXT_BATCH}"
    print_result(as_json, result, line)


@click.command()
@click.argument("alert_id")
@json_option
def undo(alert_id: str, as_json: bool) -> None:
    """Let an excluded alert's events count again, unless another alert excludes them too."""
    database = current_runtime().database
    stored = exclusions_by_alert(database)
    accounts, undone = undo_exclusion(database, alert_id), Excluded(stored.pop(alert_id, ()))
    shared = {key: number for key, own in stored.items() if (number := sum(map(undone.overlaps, own)))}
    lines = [f"Undid the exclusion of {counted(accounts, 'account')}. {_NEXT_BATCH}"] if accounts else []
    for key, number in shared.items():
        lines.append(f"{key} still excludes {number:,} of them for all or part of that time. Those events stay out.")
    result = {"id": alert_id, "accounts": accounts, "still_excluded_by": shared}
    print_result(as_json, result, *lines or ["It is not excluded."])
