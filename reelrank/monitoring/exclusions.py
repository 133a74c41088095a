"""Excluding an alert's events, sparing an account, and undoing it. Each takes effect with a batch, and asks for one."""

from collections.abc import Collection

from sqlalchemy import Connection, delete, insert, select, update

from reelrank.db.database import Database
from reelrank.db.job_kinds import BATCH
from reelrank.db.job_queue import add_job_instead
from reelrank.db.tables import alerts, exclusions
from reelrank.domain.errors import InvalidValue
from reelrank.domain.times import describe_moment, now_ms
from reelrank.domain.votes import Exclusion
from reelrank.domain.wording import counted
from reelrank.monitoring.alerts import alert_details

_EXCLUSION = exclusions.c.user_id, exclusions.c.start_ms, exclusions.c.end_ms


def current_exclusions(database: Database) -> list[Exclusion]:
    return sorted({Exclusion(*row) for row in database.query(select(*_EXCLUSION))})


def exclusions_of(database: Database, user_id: str) -> list[Exclusion]:
    return [Exclusion(*row) for row in database.query(select(*_EXCLUSION).where(exclusions.c.user_id == user_id))]


def exclusions_by_alert(database: Database) -> dict[str, list[Exclusion]]:
    found: dict[str, list[Exclusion]] = {}
    for key, *row in database.query(select(exclusions.c.alert_key, *_EXCLUSION)):
        found.setdefault(key, []).append(Exclusion(*row))
    return found


def exclude_alert(
    database: Database, key: str, *, start_ms: int | None = None, end_ms: int | None = None, shown: int | None = None
) -> list[Exclusion]:
    """Its accounts that are not spared, in its period. Returns the exclusions that it made.

    Those that are excluded already keep their period, unless one is given. If the operator was `shown` only so many
    accounts, those that joined since are left alone, and the alert stays open for them.
    """
    with database.transaction() as connection:
        details = alert_details(connection, key, to_change=True)
        if not (named := details.get("user_ids")):
            raise InvalidValue("alert", f"{key} names no accounts, so there is nothing to exclude.")
        start = details["start_ms"] if start_ms is None else start_ms
        end = details["end_ms"] if end_ms is None else end_ms
        if start > end:
            raise InvalidValue("window", f"starts at {describe_moment(start)}, after its end. Give an earlier start.")
        if (start_ms, end_ms) != (None, None):
            connection.execute(delete(exclusions).where(exclusions.c.alert_key == key))
        excluded = connection.scalars(select(exclusions.c.user_id).where(exclusions.c.alert_key == key))
        decided = {*details.get("spared", ()), *excluded}
        if made := [Exclusion(user_id, start, end) for user_id in named[:shown] if user_id not in decided]:
            connection.execute(insert(exclusions), [{"alert_key": key, **exclusion._asdict()} for exclusion in made])
            add_job_instead(connection, BATCH, f"{counted(len(made), 'account was', 'accounts were')} excluded")
        if decided.union(named[:shown]).issuperset(named):
            still_open = update(alerts).where(alerts.c.key == key, alerts.c.closed_ms.is_(None))
            connection.execute(still_open.values(closed_ms=now_ms()))
    return made


def undo_exclusion(database: Database, key: str) -> int:
    """Returns the number of accounts that it covered, which is 0 if the alert was not excluded."""
    with database.transaction() as connection:
        alert_details(connection, key, to_change=True)
        accounts = connection.execute(delete(exclusions).where(exclusions.c.alert_key == key)).rowcount
        _ask_to_count_again(connection, accounts)
    return accounts


def spare_accounts(database: Database, key: str, user_ids: Collection[str], *, is_spared: bool = True) -> None:
    """This alert's exclusion leaves them alone, whether it was made already or is made later."""
    with database.transaction() as connection:
        details = alert_details(connection, key, to_change=True)
        if strangers := set(user_ids).difference(details.get("user_ids", ())):
            raise InvalidValue("account", f"{min(strangers)[:80]!r} is not among those of {key}.")
        others = set(details.get("spared", ())).difference(user_ids)
        details["spared"] = sorted(others.union(user_ids) if is_spared else others)
        connection.execute(update(alerts).where(alerts.c.key == key).values(details=details))
        theirs = delete(exclusions).where(exclusions.c.alert_key == key, exclusions.c.user_id.in_(details["spared"]))
        accounts = connection.execute(theirs).rowcount
        _ask_to_count_again(connection, accounts)


def _ask_to_count_again(connection: Connection, accounts: int) -> None:
    if accounts:
        add_job_instead(connection, BATCH, f"the exclusion of {counted(accounts, 'account')} was undone")
