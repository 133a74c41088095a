"""Alerts: each is stored, logged and sent through each channel, once, and listed for an operator."""

import logging
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, insert, select, update
from sqlalchemy.exc import IntegrityError

from reelrank.db.database import Database
from reelrank.db.tables import alerts, exclusions
from reelrank.domain.errors import InvalidValue
from reelrank.domain.ids import is_id
from reelrank.domain.tally import Tally
from reelrank.domain.times import DAY_MS, format_timestamp, now_ms
from reelrank.monitoring.channels import Alert, configured_channels
from reelrank.settings import AlertSettings

logger = logging.getLogger(__name__)

RETRY_DAYS = 3
_KEEPS_PLACE_MS = 3_600_000

_ALERT = [alerts.c[name] for name in Alert._fields]
_IS_OPEN = alerts.c.closed_ms.is_(None)


class Alerts:
    def __init__(self, database: Database, settings: AlertSettings, site: str) -> None:
        self._settings = settings
        self._database = database
        self._channels = configured_channels(settings, site)

    def raise_once(self, key: str, kind: str, message: str, **details: Any) -> None:
        """Does nothing if `key` was raised before. A channel that fails never fails the caller."""
        alert = Alert(key, kind, message, details, now_ms())
        try:
            self._database.execute_urgently(insert(alerts).values(alert._asdict() | {"unsent": list(self._channels)}))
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
        recent = select(*_ALERT, alerts.c.unsent).where(alerts.c.raised_ms >= now_ms() - RETRY_DAYS * DAY_MS)
        with self._database.lock("alerts"):
            for *fields, unsent in self._database.query(recent.order_by(alerts.c.raised_ms)):
                alert = Alert(*fields)
                for name in [name for name in unsent if name in self._channels and name not in failed]:
                    if not self._send(alert, name, "It will be tried again."):
                        failed.add(name)
                        continue
                    unsent.remove(name)
                    sent = update(alerts).where(alerts.c.key == alert.key).values(unsent=unsent)
                    self._database.execute_urgently(sent)

    def send_unstored(self, alert: Alert) -> None:
        """For one that the database cannot take, perhaps because it is about the database. It is tried once."""
        logger.warning("ALERT: %s", alert.message)
        for name in self._channels:
            self._send(alert, name, "It is not on record either.")

    def _send(self, alert: Alert, channel: str, outlook: str) -> bool:
        try:
            self._channels[channel](alert)
        except OSError as error:
            # The text of a client's error can hold the URL, and with it a secret.
            cause = error if type(error) is OSError else type(error).__name__
            logger.warning("Could not send an alert by %s (%s). %s", channel, cause, outlook)
            return False
        return True


class ListedAlert(NamedTuple):
    alert: Alert
    excluded_accounts: int
    is_open: bool  # until it is dismissed or excluded, or its problem ends
    grown_ms: int | None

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
        state = {"excluded": self.is_excluded, "excluded_accounts": self.excluded_accounts, "open": self.is_open}
        accounts = {"user_ids": sorted(details.get("user_ids", ()))}
        return {"movie_id": None} | details | accounts | window | fields | state


class AlertCounts(NamedTuple):
    raised: int
    open: int


def list_alerts(
    database: Database,
    limit: int = 50,
    keys: Collection[str] | None = None,
    *,
    offset: int = 0,
    open_first: bool = False,
) -> list[ListedAlert]:
    """Newest first, of every kind. An attack keeps its place among the open for a while, to show what came of it."""
    is_attack = alerts.c.details["user_ids", 0].as_string().is_not(None)
    is_current = _IS_OPEN | ((alerts.c.closed_ms > now_ms() - _KEEPS_PLACE_MS) & is_attack)
    order = [*([is_current.desc()] if open_first else []), alerts.c.raised_ms.desc(), alerts.c.key]
    query = select(*_ALERT, alerts.c.closed_ms, alerts.c.grown_ms).order_by(*order).offset(offset).limit(limit)
    if keys is not None:
        query = query.where(alerts.c.key.in_(keys))
    counts = select(exclusions.c.alert_key, func.count()).group_by(exclusions.c.alert_key)
    excluded = dict(database.query(counts))
    return [
        ListedAlert(alert := Alert(*fields), excluded.get(alert.key, 0), closed_ms is None, grown_ms)
        for *fields, closed_ms, grown_ms in database.query(query)
    ]


def count_alerts(database: Database) -> AlertCounts:
    [(raised, closed)] = database.query(select(func.count(), func.count(alerts.c.closed_ms)).select_from(alerts))
    return AlertCounts(raised, raised - closed)


def open_alerts(database: Database, detail: str) -> Sequence[tuple[str, str, str | None]]:
    """The key, the kind and that detail of each."""
    return database.query(select(alerts.c.key, alerts.c.kind, alerts.c.details[detail].as_string()).where(_IS_OPEN))


def close_alerts(database: Database, keys: Collection[str] | None = None, *, seen_ms: int | None = None) -> int:
    """Without `keys`, all. One that was raised or has grown since `seen_ms` stays open. Returns how many it closed."""
    closing = update(alerts).where(_IS_OPEN).values(closed_ms=now_ms())
    if keys is not None:
        closing = closing.where(alerts.c.key.in_(keys))
    if seen_ms is not None:
        closing = closing.where(func.coalesce(alerts.c.grown_ms, alerts.c.raised_ms) <= seen_ms)
    return database.execute_urgently(closing)


def dismiss_alert(database: Database, key: str, *, seen_ms: int | None = None) -> int:
    """Returns 0 if it was closed already, or has grown since."""
    with database.reading() as connection:
        alert_details(connection, key)
    return close_alerts(database, [key], seen_ms=seen_ms)


def alert_details(connection: Connection, key: str, *, to_change: bool = False) -> dict[str, Any]:
    query = select(alerts.c.details).where(alerts.c.key == key)
    query = query.with_for_update() if to_change else query
    details: dict[str, Any] | None = connection.scalar(query) if is_id(key) else None
    if details is None:
        raise InvalidValue("alert", f"{key[:80]!r} is not on record. See `reelrank alerts list`.")
    return details
