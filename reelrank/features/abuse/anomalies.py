"""The detectors' alerts. An attack's alert stands for votes: those of its accounts, in its period.

A vote that no alert stands for, and that is not excluded, is news. News joins an alert that nobody has acted on yet, or
else raises another. A feedback loop has no votes, and is one alert for as long as it goes on.
"""

import hashlib
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import count
from typing import Any, NamedTuple

from sqlalchemy import Connection, delete, exists, insert, select, update

from reelrank.db.database import Database
from reelrank.db.tables import alerts, exclusions
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.domain.votes import Excluded
from reelrank.domain.wording import counted
from reelrank.features.abuse.tables import anomalies
from reelrank.monitoring.alerts import Alerts
from reelrank.monitoring.exclusions import current_exclusions
from reelrank.serving.schema.generation import Tables
from reelrank.serving.schema.generation_pointer import Generations
from reelrank.serving.schema.movie_rows import read_movies
from reelrank.serving.store.base import Store

SAME_EPISODE_MS = 3 * DAY_MS  # the longest lull within one
Namer = Callable[[str], str]


class Anomaly(NamedTuple):
    kind: str
    movie_id: str | None  # None if it is about the whole site
    start_ms: int
    end_ms: int
    votes: Mapping[str, int]  # when each account voted on the movie
    message: str  # what it is, a colon, and what was seen
    evidence: dict[str, Any]


class _Known(NamedTuple):
    """An earlier alert of the same episode."""

    key: str
    details: dict[str, Any]
    is_undecided: bool

    def stands_for(self, votes: Mapping[str, int]) -> set[str]:
        start, end = self.details["start_ms"], self.details["end_ms"]
        return {user_id for user_id in self.details["user_ids"] if user_id in votes and start <= votes[user_id] <= end}


def raise_anomaly(database: Database, alerting: Alerts, anomaly: Anomaly) -> list[str]:
    """Returns the keys of the alerts that stand for it, the oldest first. Only a new one is sent."""
    excluded = Excluded(current_exclusions(database))
    unexcluded = {user_id for user_id, time_ms in anomaly.votes.items() if not excluded.covers(user_id, time_ms)}
    with database.lock("findings"):
        with database.transaction() as connection:
            episode = _episode(connection, anomaly)
            held = {known.key: known.stands_for(anomaly.votes) for known in episode}
            news = unexcluded.difference(*held.values())
            keys = [key for key, accounts in held.items() if accounts]
            growing = [known for known in episode if known.is_undecided or not anomaly.votes]
            if growing and (news or not anomaly.votes or growing[-1].key in keys):
                _grow(connection, growing[-1], anomaly, news, is_first=growing[-1] is episode[0])
                return list(dict.fromkeys([*keys, growing[-1].key]))
            if anomaly.votes and not news:
                return keys
            key, details = _new_key(anomaly, held), _details(anomaly, sorted(news))
            _place(connection, key, anomaly.kind, details)
        alerting.raise_once(key, anomaly.kind, _message(anomaly, news, is_first=not episode), **details)
    return [*keys, key]


def _episode(connection: Connection, anomaly: Anomaly) -> list[_Known]:
    """Their rows stay locked, so that an operator's decision comes wholly before the news or after it."""
    near = select(anomalies.c.alert_key).where(
        anomalies.c.subject == (anomaly.movie_id or ""),
        anomalies.c.kind == anomaly.kind,
        anomalies.c.start_ms <= anomaly.end_ms + SAME_EPISODE_MS,
        anomalies.c.end_ms >= anomaly.start_ms - SAME_EPISODE_MS,
    )
    query = select(alerts).where(alerts.c.key.in_(near)).order_by(alerts.c.raised_ms).with_for_update()

    def is_excluded(key: str) -> bool:
        return bool(connection.scalar(select(exists().where(exclusions.c.alert_key == key))))

    rows = connection.execute(query).all()
    return [_Known(row.key, row.details, row.closed_ms is None and not is_excluded(row.key)) for row in rows]


def _grow(connection: Connection, known: _Known, anomaly: Anomaly, news: set[str], *, is_first: bool) -> None:
    """New accounts go last, so that those which a page showed are the first so many."""
    earlier = known.details
    start, end = min(earlier["start_ms"], anomaly.start_ms), max(earlier["end_ms"], anomaly.end_ms)
    user_ids = [*earlier["user_ids"], *sorted(news.difference(earlier["user_ids"]))]
    details = earlier | _details(anomaly._replace(start_ms=start, end_ms=end), user_ids)
    changes = {"message": _message(anomaly, user_ids, is_first=is_first), "details": details}
    grown = {"grown_ms": now_ms()} if news else {}
    connection.execute(update(alerts).where(alerts.c.key == known.key).values(changes | grown))
    _place(connection, known.key, anomaly.kind, details)


def _details(anomaly: Anomaly, user_ids: Sequence[str]) -> dict[str, Any]:
    kept = "movie_id", "start_ms", "end_ms", "evidence"
    return {name: getattr(anomaly, name) for name in kept} | {"user_ids": user_ids}


def _message(anomaly: Anomaly, user_ids: Collection[str], *, is_first: bool) -> str:
    """An alert can have fewer accounts than the burst that was seen last, or more."""
    if anomaly.votes.keys() == set(user_ids) and (is_first or not user_ids):
        return anomaly.message
    what, _, seen = anomaly.message.rpartition(": ")
    accounts = counted(len(user_ids), "account")
    opening = f"{what}: {accounts} in all" if is_first else f"{what} goes on: new votes from {accounts}"
    return f"{opening}. In the latest burst, {seen}"


def _new_key(anomaly: Anomaly, taken: Collection[str]) -> str:
    names = (f"{anomaly.movie_id or ''} {anomaly.start_ms + number}".encode() for number in count())
    keys = (f"{anomaly.kind}-{hashlib.blake2b(name, digest_size=5).hexdigest()}" for name in names)
    return next(key for key in keys if key not in taken)


def _place(connection: Connection, key: str, kind: str, details: Mapping[str, Any]) -> None:
    place = {"subject": details["movie_id"] or "", "start_ms": details["start_ms"], "end_ms": details["end_ms"]}
    connection.execute(delete(anomalies).where(anomalies.c.alert_key == key))
    connection.execute(insert(anomalies).values(alert_key=key, kind=kind, **place))


def movie_name(store: Store, movie_id: str) -> str:
    """With its title, once a batch has published one."""
    generation = Generations(store).live()
    movie = read_movies(Tables(store, generation), [movie_id]).get(movie_id) if generation else None
    return f"{movie.title} (movie {movie_id})" if movie and movie.title != movie_id else f"movie {movie_id}"
