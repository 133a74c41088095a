"""Undated rows count as made now, so they must not be loaded over live votes."""

from collections.abc import Callable
from contextlib import closing

from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.eventlog.base import EventLog
from reelrank.eventlog.connect import embedded_log
from reelrank.warehouse.master import MasterData

_REMEDY = "Say when its ratings were made with --as-of, such as --as-of 2019-12-31."


def refuse_if_any_are_live(undated_file: str, master: MasterData, open_log: Callable[[], EventLog] | None) -> None:
    """The embedded log is always asked, since it may hold votes from before the home moved to Kafka."""
    try:
        has_any = (
            any(load.origin == "log" for load in master.manifest().loads)
            or ((embedded := embedded_log(master.home)).path.exists() and _has_had_events(embedded))
            or (open_log and _has_had_events(open_log()))
        )
    except Unavailable as error:
        raise Unavailable(
            error.part,
            f"{undated_file} has no dates, and the log cannot be asked for live votes that it would override. "
            f"{error} Try again later. Or: {_REMEDY}",
        ) from error
    if has_any:
        raise ReelrankError(
            f"{undated_file} is refused: it has no timestamp or date column, so it would override this home's "
            f"live votes. {_REMEDY}"
        )


def _has_had_events(log: EventLog) -> bool:
    with closing(log):
        return any(log.extent().end.values())
