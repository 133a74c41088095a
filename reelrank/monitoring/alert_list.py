"""Stored alerts, as an operator sees them."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, func, select, update

from reelrank.db.database import Database
from reelrank.db.tables import alerts, exclusions
from reelrank.domain.times import format_timestamp
from reelrank.features.abuse.tables import anomalies
from reelrank.monitoring.channels import Alert


class ListedAlert(NamedTuple):
    alert: Alert
    excluded_accounts: int

    @property
    def accounts(self) -> int:
        """An alert can be excluded if it has any."""
        return len(self.alert.details.get("user_ids", ()))

    @property
    def is_excluded(self) -> bool:
        return self.excluded_accounts > 0

    def as_json(self) -> dict[str, Any]:
        key, kind, message, details, raised_ms = self.alert
        window = {edge: format_timestamp(details[f"{edge}_ms"]) for edge in ("start", "end") if f"{edge}_ms" in details}
        fields = {"id": key, "kind": kind, "message": message, "time": format_timestamp(raised_ms)}
        state = {"excluded": self.is_excluded, "excluded_accounts": self.excluded_accounts}
        return {"movie_id": None, "user_ids": []} | details | window | fields | state


def list_alerts(database: Database, limit: int = 50, keys: Collection[str] | None = None) -> list[ListedAlert]:
    """Newest first, of every kind."""
    query = select(*(alerts.c[name] for name in Alert._fields)).order_by(alerts.c.raised_ms.desc(), alerts.c.key)
    if keys is not None:
        query = query.where(alerts.c.key.in_(keys))
    counts = select(exclusions.c.alert_key, func.count()).group_by(exclusions.c.alert_key)
    with database.transaction() as connection:
        excluded = {key: count for key, count in connection.execute(counts)}  # noqa: C416
        return [ListedAlert(Alert(*row), excluded.get(row.key, 0)) for row in connection.execute(query.limit(limit))]


def alerts_naming(database: Database, user_id: str) -> list[dict[str, Any]]:
    """What is held on one user: each alert that names them, without the other accounts."""
    with database.transaction() as connection:
        excluded = set(connection.scalars(select(exclusions.c.alert_key).where(exclusions.c.user_id == user_id)))
        return [
            {"id": key, "excluded": key in excluded}
            | {name: details[name] for name in ("movie_id", "start_ms", "end_ms")}
            for key, details in _naming(connection, user_id)
        ]


def erase_from_alerts(database: Database, user_id: str) -> int:
    """And from exclusions, so erase their events before the next batch. Returns how many alerts named them."""
    with database.transaction() as connection:
        connection.execute(delete(exclusions).where(exclusions.c.user_id == user_id))
        named = _naming(connection, user_id)
        for key, details in named:
            details["user_ids"].remove(user_id)
            connection.execute(update(alerts).where(alerts.c.key == key).values(details=details))
    return len(named)


def _naming(connection: Connection, user_id: str) -> list[tuple[str, dict[str, Any]]]:
    query = select(alerts.c.key, alerts.c.details).join(anomalies, anomalies.c.alert_key == alerts.c.key)
    return [(key, details) for key, details in connection.execute(query) if user_id in details["user_ids"]]
