"""The detectors' alerts. What is seen twice, by either layer, or goes on growing, is one alert.

Only an attack that grows after it was excluded raises another.
"""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from reelrank.db.database import Database
from reelrank.db.tables import alerts, exclusions
from reelrank.domain.times import DAY_MS
from reelrank.features.abuse.tables import anomalies
from reelrank.monitoring.alerts import Alerts
from reelrank.monitoring.exclusions import GROWN_FROM
from reelrank.serving.schema.generation import Tables
from reelrank.serving.schema.generation_pointer import Directory
from reelrank.serving.schema.movie_rows import read_movies
from reelrank.serving.store.base import Store

GROWN = "attack_grew"
SAME_EPISODE_MS = 3 * DAY_MS  # the longest lull within one
Namer = Callable[[str], str]


class Anomaly(NamedTuple):
    kind: str
    movie_id: str | None  # None if it is about the whole site
    start_ms: int
    end_ms: int
    user_ids: list[str]
    message: str
    evidence: dict[str, Any]

    def details(self) -> dict[str, Any]:
        return {name: value for name, value in self._asdict().items() if name not in ("kind", "message")}


def raise_anomaly(database: Database, alerting: Alerts, anomaly: Anomaly) -> str:
    """Returns the key of its alert, which is sent only if it is new."""
    with database.lock("findings"):
        with database.transaction() as connection:
            key = _place(connection, anomaly)
            if earlier := connection.execute(select(alerts).where(alerts.c.key == key)).first():
                anomaly = _merged(Anomaly(anomaly.kind, message=earlier.message, **earlier.details), anomaly)
                changes = {"message": anomaly.message, "details": anomaly.details()}
                connection.execute(update(alerts).where(alerts.c.key == key).values(changes))
        if earlier:
            _tell_of_growth(database, alerting, key, anomaly)
        else:
            alerting.raise_once(key, anomaly.kind, anomaly.message, **anomaly.details())
    return key


def _tell_of_growth(database: Database, alerting: Alerts, key: str, attack: Anomaly) -> None:
    """Once after each exclusion. As it goes on growing, that alert's words are kept true."""
    [(excluded,)] = database.query(select(func.count()).where(exclusions.c.alert_key == key))
    if 0 < excluded < (accounts := len(attack.user_ids)):
        message = (
            f"{attack.message.rpartition(': ')[0] or 'An attack'} has grown: only {excluded:,} of {accounts:,} "
            f"accounts are excluded. `reelrank alerts exclude {key}` excludes them all."
        )
        details = {GROWN_FROM: key, "movie_id": attack.movie_id, "accounts": accounts, "excluded_accounts": excluded}
        alerting.raise_once(grown_key := f"{key}-after-{excluded}", GROWN, message, **details)
        database.execute(update(alerts).where(alerts.c.key == grown_key).values(message=message, details=details))


def _place(connection: Connection, anomaly: Anomaly) -> str:
    """Records where it lies, as part of an episode that is known already if there is one."""
    kind, subject, start, end = anomaly.kind, anomaly.movie_id or "", anomaly.start_ms, anomaly.end_ms
    known = select(anomalies).where(
        anomalies.c.subject == subject,
        anomalies.c.kind == kind,
        anomalies.c.start_ms <= end + SAME_EPISODE_MS,
        anomalies.c.end_ms >= start - SAME_EPISODE_MS,
    )
    key = f"{kind}-{hashlib.blake2b(f'{subject} {start}'.encode(), digest_size=5).hexdigest()}"
    if episode := connection.execute(known.order_by(anomalies.c.start_ms)).first():
        key, start, end = episode.alert_key, min(start, episode.start_ms), max(end, episode.end_ms)
        connection.execute(delete(anomalies).where(anomalies.c.alert_key == key))
    connection.execute(insert(anomalies).values(alert_key=key, kind=kind, subject=subject, start_ms=start, end_ms=end))
    return key


def _merged(earlier: Anomaly, later: Anomaly) -> Anomaly:
    """It has the accounts and the window of both, and the words of the larger."""
    return max(later, earlier, key=lambda anomaly: len(anomaly.user_ids))._replace(
        start_ms=min(earlier.start_ms, later.start_ms),
        end_ms=max(earlier.end_ms, later.end_ms),
        user_ids=sorted({*earlier.user_ids, *later.user_ids}),
    )


def movie_name(store: Store, movie_id: str) -> str:
    """With its title, once a batch has published one."""
    generation = Directory(store).live()
    movie = read_movies(Tables(store, generation), [movie_id]).get(movie_id) if generation else None
    return f"{movie.title} (movie {movie_id})" if movie and movie.title != movie_id else f"movie {movie_id}"
