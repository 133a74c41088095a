"""Alerts: each is stored, logged and sent through each channel, once, and listed for an operator."""

import logging
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from sqlalchemy import func, insert, select, update
from sqlalchemy.exc import IntegrityError

from reelrank.db.database import Database
from reelrank.db.tables import alerts, exclusions
from reelrank.domain.tally import Tally
from reelrank.domain.times import DAY_MS, format_timestamp, now_ms
from reelrank.monitoring.channels import Alert, configured_channels
from reelrank.settings import AlertSettings

logger = logging.getLogger(__name__)

RETRY_DAYS = 3


class Alerts:
    def __init__(self, database: Database, settings: AlertSettings, site: str) -> None:
        self._settings = settings
        self._database = database
        self._channels = configured_channels(settings, site)

    def raise_once(self, key: str, kind: str, message: str, **details: Any) -> None:
        """Does nothing if `key` was raised before. A channel that fails never fails the caller."""
        alert = Alert(key, kind, message, details, now_ms())
        try:
            self._database.execute(insert(alerts).values(alert._asdict() | {"unsent": list(self._channels)}))
        except IntegrityError:
            return
        logger.warning("ALERT: %s", message)
        self.send_unsent()

    def check_quality(self, key: str, source: str, tallies: Mapping[str, Tally]) -> None:
        """Alerts if too many rows are bad or repeated. `source` names the input for people, and `key` identifies it."""
        for subject, tally in tallies.items():
            reasons = ", ".join(f"{count:,} {reason}" for reason, count in sorted(tally.rejected_by_reason.items()))
            advice = f" ({reasons}). See `reelrank quarantine list`"
            details = {"source": source, "subject": subject, "reasons": tally.rejected_by_reason, **tally.summary()}
            for fault, count, most, more in (
                ("rejected", tally.rejected, self._settings.alert_rejected_share, advice),
                ("duplicates", tally.duplicates, self._settings.alert_duplicate_share, ""),
            ):
                if count > most * tally.read:
                    message = f"{source}: {count:,} of {tally.read:,} {subject} ({count / tally.read:.0%}) were {fault}"
                    self.raise_once(f"{key}:{subject}:{fault}", "data_quality", f"{message}{more}.", **details)

    def send_unsent(self) -> None:
        """Also those that a channel could not take earlier."""
        failed = set()
        with self._database.lock("alerts"):
            for alert, unsent in self._since(now_ms() - RETRY_DAYS * DAY_MS):
                for name in [name for name in unsent if name in self._channels and name not in failed]:
                    try:
                        self._channels[name](alert)
                    except OSError as error:
                        # The text of a client's error can hold the URL, and with it a secret.
                        cause = error if type(error) is OSError else type(error).__name__
                        logger.warning("Could not send an alert by %s (%s). It will be tried again.", name, cause)
                        failed.add(name)
                        continue
                    unsent.remove(name)
                    self._database.execute(update(alerts).where(alerts.c.key == alert.key).values(unsent=unsent))

    def _since(self, earliest_ms: int) -> list[tuple[Alert, list[str]]]:
        query = select(alerts).where(alerts.c.raised_ms >= earliest_ms).order_by(alerts.c.raised_ms)
        return [(Alert(*row[:-1]), row.unsent) for row in self._database.query(query)]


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
    excluded = dict(database.query(counts))
    return [ListedAlert(Alert(*row), excluded.get(row.key, 0)) for row in database.query(query.limit(limit))]
