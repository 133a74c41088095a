"""Stored alerts, as an operator sees them."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import func, select

from reelrank.db.database import Database
from reelrank.db.tables import alerts, exclusions
from reelrank.domain.times import format_timestamp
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
