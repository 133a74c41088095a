"""Excluding an alert's events, and undoing it. Either takes effect with the next batch."""

from typing import Any

from sqlalchemy import Connection, delete, insert, select

from reelrank.db.database import Database
from reelrank.db.tables import alerts, exclusions
from reelrank.domain.errors import InvalidValue
from reelrank.domain.ids import is_id
from reelrank.domain.times import format_timestamp
from reelrank.domain.votes import Exclusion


def current_exclusions(database: Database) -> list[Exclusion]:
    query = select(exclusions.c.user_id, exclusions.c.start_ms, exclusions.c.end_ms)
    return sorted({Exclusion(*row) for row in database.query(query)})


def exclude_alert(
    database: Database, key: str, *, start_ms: int | None = None, end_ms: int | None = None
) -> list[Exclusion]:
    """Its accounts, in its window unless another is given. Doing it again takes in an attack that has grown."""
    with database.transaction() as connection:
        details = _details(connection, key)
        if not details.get("user_ids"):
            raise InvalidValue("alert", f"{key} names no accounts, so there is nothing to exclude.")
        start = details["start_ms"] if start_ms is None else start_ms
        end = details["end_ms"] if end_ms is None else end_ms
        if start > end:
            raise InvalidValue("window", f"starts at {format_timestamp(start)}, after its end. Give an earlier start.")
        made = [Exclusion(user_id, start, end) for user_id in details["user_ids"]]
        connection.execute(delete(exclusions).where(exclusions.c.alert_key == key))
        connection.execute(insert(exclusions), [{"alert_key": key, **exclusion._asdict()} for exclusion in made])
    return made


def undo_exclusion(database: Database, key: str) -> int:
    """Returns the number of accounts that it covered, which is 0 if the alert was not excluded."""
    with database.transaction() as connection:
        _details(connection, key)
        return connection.execute(delete(exclusions).where(exclusions.c.alert_key == key)).rowcount


def _details(connection: Connection, key: str) -> dict[str, Any]:
    query = select(alerts.c.details).where(alerts.c.key == key)
    details: dict[str, Any] | None = connection.scalar(query) if is_id(key) else None
    if details is None:
        raise InvalidValue("alert", f"{key[:80]!r} is not on record. See `reelrank alerts list`.")
    return details
