"""Excluding an alert's events, and undoing it. Either takes effect with the next batch, and asks for one."""

from collections.abc import Iterable

from sqlalchemy import delete, insert, select

from reelrank.db.database import Database
from reelrank.db.job_queue import BATCH, JobQueue
from reelrank.db.tables import exclusions
from reelrank.domain.errors import InvalidValue
from reelrank.domain.times import format_timestamp
from reelrank.domain.votes import Exclusion
from reelrank.monitoring.alerts import ListedAlert, alert_details, close_alerts, open_alerts

GROWN_FROM = "attack"  # the detail in which an alert names the excluded one that has grown

_EXCLUSION = exclusions.c.user_id, exclusions.c.start_ms, exclusions.c.end_ms


def current_exclusions(database: Database) -> list[Exclusion]:
    return sorted({Exclusion(*row) for row in database.query(select(*_EXCLUSION))})


def exclude_alert(
    database: Database, key: str, *, start_ms: int | None = None, end_ms: int | None = None
) -> list[Exclusion]:
    """Its accounts, in its window unless another is given. Doing it again takes in an attack that has grown."""
    with database.transaction() as connection:
        key = alert_details(connection, key).get(GROWN_FROM, key)
        details = alert_details(connection, key)
        if not details.get("user_ids"):
            raise InvalidValue("alert", f"{key} names no accounts, so there is nothing to exclude.")
        start = details["start_ms"] if start_ms is None else start_ms
        end = details["end_ms"] if end_ms is None else end_ms
        if start > end:
            raise InvalidValue("window", f"starts at {format_timestamp(start)}, after its end. Give an earlier start.")
        made = [Exclusion(user_id, start, end) for user_id in details["user_ids"]]
        connection.execute(delete(exclusions).where(exclusions.c.alert_key == key))
        connection.execute(insert(exclusions), [{"alert_key": key, **exclusion._asdict()} for exclusion in made])
    JobQueue(database).ask_instead(BATCH, f"{len(made):,} accounts were excluded")
    close_alerts(database, [key, *(later for later, _, attack in open_alerts(database, GROWN_FROM) if attack == key)])
    return made


def undo_exclusion(database: Database, key: str) -> int:
    """Returns the number of accounts that it covered, which is 0 if the alert was not excluded."""
    with database.transaction() as connection:
        alert_details(connection, key)
        accounts = connection.execute(delete(exclusions).where(exclusions.c.alert_key == key)).rowcount
    if accounts:
        JobQueue(database).ask_instead(BATCH, f"the exclusion of {accounts:,} accounts was undone")
    return accounts


def pending_alerts(database: Database, in_force: Iterable[Exclusion], listed: Iterable[ListedAlert]) -> set[str]:
    """The keys of those whose exclusion, or its undoing, is not `in_force` in the live generation."""
    stored = [(key, Exclusion(*row)) for key, *row in database.query(select(exclusions.c.alert_key, *_EXCLUSION))]
    served = set(in_force)
    pending = {key for key, exclusion in stored if exclusion not in served}
    undone = {exclusion.user_id for exclusion in served.difference(exclusion for _, exclusion in stored)}
    for entry in listed:
        if not (entry.is_open or entry.is_excluded or undone.isdisjoint(entry.alert.details.get("user_ids", ()))):
            pending.add(entry.alert.key)
    return pending
