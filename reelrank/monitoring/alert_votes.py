"""What has become of the votes that an alert stands for. It is read from the rows that the movie's page is made of."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from reelrank.domain.standing import NO_STANDING, Standing
from reelrank.domain.votes import Excluded, Exclusion, is_present, version_time_ms
from reelrank.monitoring.channels import Alert
from reelrank.serving.schema.generation import TableName, Tables, read_exclusions
from reelrank.serving.schema.standings import read_standings
from reelrank.serving.schema.user_rows import Entry, current_versions
from reelrank.serving.write.sharding import Sharding

# `replaced` by a later vote, or withdrawn. `unloaded` while it is in a file that no batch has published.
Fate = Literal["counted", "left_out", "banned", "replaced", "unloaded"]


class AlertVote(NamedTuple):
    user_id: str
    fate: Fate
    version: int | None  # if it was replaced, of the later one
    is_pending: bool = False  # the next batch takes it out, or puts it back
    excluded_by: Sequence[str] = ()  # the keys of the alerts whose exclusions cover it
    has_earlier: bool = False  # an earlier vote of the account counts in its place


class AlertVotes:
    """The exclusions that are `stored`, by alert, against the live generation. Without `tables`, none is in force."""

    def __init__(self, stored: Mapping[str, Sequence[Exclusion]], tables: Tables | None) -> None:
        self._stored, self._tables = stored, tables
        self._in_force = set(read_exclusions(tables) if tables else ())
        self._ever_excluded = {user_id for user_id, _, _ in self._in_force.union(*stored.values())}
        self._covering = {key: Excluded(own) for key, own in stored.items()}

    def summary(self, alert: Alert) -> dict[str, Any]:
        """The fates are counted only if an exclusion touches its accounts, since that reads a row for each."""
        named, own = alert.details.get("user_ids", ()), self._stored.get(alert.key, ())
        votes = [] if self._ever_excluded.isdisjoint(named) else self.of(alert, named)
        waiting = Counter(vote.fate for vote in votes if vote.is_pending)
        fates = Counter(vote.fate for vote in votes)
        others = Counter(key for vote in votes if alert.key not in vote.excluded_by for key in vote.excluded_by)
        return {
            "votes": dict(fates),
            "earlier_votes": sum(vote.has_earlier for vote in votes),
            "to_leave_out": waiting["counted"] + waiting["banned"],
            "to_count_again": waiting["left_out"],
            "pending": bool(waiting) or not self._in_force.issuperset(own),
            "excluded_by_others": dict(others),
            "excluded_periods": sorted({(start_ms, end_ms) for _, start_ms, end_ms in own}),
        }

    def of(self, alert: Alert, user_ids: Sequence[str]) -> list[AlertVote]:
        """Each account's vote on the alert's movie, in the alert's period."""
        if not (self._tables and (movie_id := alert.details.get("movie_id"))):
            return []
        sharding, period = Sharding.of(self._tables), range(alert.details["start_ms"], alert.details["end_ms"] + 1)
        movie_id = sharding.counted_as(movie_id)
        entries: list[Entry] = [(user_id, "votes", movie_id) for user_id in user_ids]
        winners = current_versions(self._tables[TableName.HISTORY], entries)
        standings = read_standings(self._tables, user_ids, sharding.of_movie(movie_id))
        return [
            self._vote(user_id, movie_id, period, winners.get(entry), standings.get(user_id, NO_STANDING))
            for user_id, entry in zip(user_ids, entries, strict=True)
        ]

    def _vote(self, user_id: str, movie_id: str, period: range, winner: int | None, standing: Standing) -> AlertVote:
        left_out = standing.excluded.get(movie_id)  # it is later than the winner
        served: Fate = "banned" if standing.is_banned else "counted"
        candidates: list[tuple[Fate, int | None]] = [("left_out", left_out), (served, winner)]
        for fate, version in candidates:
            if version is not None and is_present(version) and (time_ms := version_time_ms(version)) in period:
                keys = [key for key, excluded in self._covering.items() if excluded.covers(user_id, time_ms)]
                has_earlier = fate == "left_out" and served == "counted" and is_present(winner)
                return AlertVote(user_id, fate, version, bool(keys) != (fate == "left_out"), keys, has_earlier)
        latest = winner if left_out is None else left_out
        is_later = latest is not None and version_time_ms(latest) >= period.start
        return AlertVote(user_id, "replaced", latest) if is_later else AlertVote(user_id, "unloaded", None)
