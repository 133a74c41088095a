"""Erasing a user from the SQL database."""

from typing import Any

from sqlalchemy import Connection, Table, delete, select, update

from reelrank.db.database import Database
from reelrank.db.tables.operations import alerts, lookups, runs
from reelrank.domain.erasure import without_mentions
from reelrank.monitoring.alert_list import erase_from_alerts

_QUOTING_FIELDS = {"message", "cause", "error", "source", "done", "refused", "left", "skipped", "waiting"}


def erase_from_database(database: Database, user_id: str) -> dict[str, int]:
    with database.transaction() as connection:
        theirs = delete(lookups).where(lookups.c.subject == "user", lookups.c.subject_id == user_id)
        removed = {"lookups": connection.execute(theirs).rowcount}
        _reword(connection, runs, ["details"], user_id)
        _reword(connection, alerts, ["message", "details"], user_id)
    removed["alerts"] = erase_from_alerts(database, user_id)
    database.scrub()
    return removed


def _reword(connection: Connection, table: Table, columns: list[str], user_id: str) -> None:
    [key] = table.primary_key
    for found, *values in connection.execute(select(key, *(table.c[name] for name in columns))).all():
        stored = dict(zip(columns, values, strict=True))
        if (reworded := _without(stored, user_id, is_quoting=False)) != stored:
            connection.execute(update(table).where(key == found).values(reworded))


def _without(value: Any, user_id: str, *, is_quoting: bool) -> Any:
    """Only the fields that can quote a row or name a file are touched: a user may well be called `ok`."""
    if isinstance(value, dict):
        return {
            _without(name, user_id, is_quoting=is_quoting): _without(
                part, user_id, is_quoting=is_quoting or name in _QUOTING_FIELDS
            )
            for name, part in value.items()
        }
    if isinstance(value, list):
        return [_without(part, user_id, is_quoting=is_quoting) for part in value]
    return without_mentions(value, user_id) if is_quoting and isinstance(value, str) else value
