"""Daily hit rates in the SQL database."""

from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

from sqlalchemy import delete, insert, select

from reelrank.db.database import Database
from reelrank.features.experiments.tables import hit_rates

COLUMNS = (
    *("date", "delta", "model"),
    *("recommended", "watched", "hit_rate"),
    *("users", "users_with_hit", "user_hit_rate"),
    "window_complete",
)


class HitRate(NamedTuple):
    """Of one model's impressions on one day."""

    day: str
    delta: int
    model: str
    users: int
    users_with_hit: int
    recommended: int  # pairs of a user and a movie
    watched: int
    complete: bool
    inputs: str

    def report(self) -> dict[str, Any]:
        movies = self.recommended, self.watched, round(self.watched / self.recommended, 6)
        users = self.users, self.users_with_hit, round(self.users_with_hit / self.users, 6)
        return dict(zip(COLUMNS, (self.day, self.delta, self.model, *movies, *users, self.complete), strict=True))


def stored_hit_rates(database: Database, delta: int, first: date, last: date = date.max) -> list[HitRate]:
    query = select(hit_rates).where(hit_rates.c.delta == delta, hit_rates.c.day.between(str(first), str(last)))
    return sorted(HitRate._make(row) for row in database.query(query))


def store_hit_rates(database: Database, delta: int, days: Sequence[date], rates: Sequence[HitRate]) -> None:
    """They replace all that is stored for `days`."""
    with database.transaction() as connection:
        connection.execute(delete(hit_rates).where(hit_rates.c.delta == delta, hit_rates.c.day.in_(map(str, days))))
        if rates:
            connection.execute(insert(hit_rates), [rate._asdict() for rate in rates])
