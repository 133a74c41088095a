"""A generation: one complete set of serving tables, and the facts that are fixed for its life."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Literal

import msgspec

from reelrank.domain.scale import Scale
from reelrank.domain.tally import Tally
from reelrank.domain.votes import Exclusion
from reelrank.eventlog.base import Offsets, Position
from reelrank.serving.keys import key_prefix, number_part, row_key
from reelrank.serving.store import Store, Table

RankBy = Literal["weighted", "average"]

# Movies with at least this many votes are ranked a second time, among themselves, so that `min_votes`
# starts near its answer. The weighted order needs fewer thresholds: it keeps thin movies away from both ends.
VOTE_THRESHOLDS: dict[RankBy, tuple[int, ...]] = {
    "average": (2, 5, 25, 100, 300, 1000, 3000, 10_000, 30_000),
    "weighted": (25, 300, 1000, 3000, 10_000, 30_000),
}
_MOST_KEPT_BY_A_THRESHOLD = 0.85

DESCRIPTION_KEY = b"ready"
PROGRESS_KEY = b"applied"
_PACK_EXCLUSIONS = 5000  # with the longest ids, a full pack still fits in a cell


class TableName(StrEnum):
    MOVIES = "movies"
    LINKS = "links"
    TITLES = "titles"
    COUNTS = "counts"
    RANKINGS = "rankings"
    WEIGHTED = "weighted"
    THRESHOLDS = "floors"
    INDEX = "index"
    HISTORY = "history"
    QUARANTINE = "quarantine"
    STATE = "state"


class Generation(msgspec.Struct, frozen=True):
    id: str
    built_ms: int
    archived: Position  # O: master data held the log up to here
    last_load: int  # and the loads up to this number
    scale: Scale
    prior_votes: int  # m of the weighted score
    prior_mean_micro: int  # C of the weighted score
    genres: list[str]
    has_catalogue: bool  # without one, items are served under their ids
    has_generated_ratings: bool
    kinds: dict[str, str] = {}  # the genre that each kind of usage event stands for
    has_exclusions: bool = False  # see serving/exclusions.py
    thresholds: dict[RankBy, tuple[int, ...]] = msgspec.field(default_factory=VOTE_THRESHOLDS.copy, name="floors")


def useful_thresholds(vote_counts: Sequence[int]) -> dict[RankBy, tuple[int, ...]]:
    """Without those that would only repeat the threshold below them. `vote_counts` has one for each ranked movie."""
    useful, counts = {}, sorted(vote_counts)
    for by, thresholds in VOTE_THRESHOLDS.items():
        kept, movies_below = [], len(counts)
        for threshold in thresholds:
            if (movies := len(counts) - bisect_left(counts, threshold)) <= _MOST_KEPT_BY_A_THRESHOLD * movies_below:
                kept.append(threshold)
                movies_below = movies
        useful[by] = tuple(kept)
    return useful


class Progress(msgspec.Struct, frozen=True):
    """How far the live writer has taken a generation beyond its batch."""

    offsets: Offsets
    tally: Tally = msgspec.field(default_factory=Tally)
    applied_ms: int | None = None


class Tables:
    """One generation's tables in a store."""

    def __init__(self, store: Store, generation: Generation) -> None:
        self.generation = generation
        self._store = store

    def __getitem__(self, name: TableName) -> Table:
        return self._store.table(self.generation.id, name)

    def progress(self) -> Progress:
        stored = self[TableName.STATE].get(PROGRESS_KEY)
        return msgspec.json.decode(stored, type=Progress) if stored else Progress(self.generation.archived.offsets)


def save_exclusions(tables: Tables, exclusions: Sequence[Exclusion], left_out: Iterable[tuple[str, int]]) -> None:
    """`left_out` is the number of ratings that they cover, by movie id."""
    packs = {
        row_key("exclusions", number_part(start)): msgspec.msgpack.encode(exclusions[start : start + _PACK_EXCLUSIONS])
        for start in range(0, len(exclusions), _PACK_EXCLUSIONS)
    }
    counts = {row_key("left out", movie_id): b"%d" % count for movie_id, count in left_out}
    tables[TableName.STATE].put(packs | counts)


def read_exclusions(tables: Tables) -> list[Exclusion]:
    if not tables.generation.has_exclusions:
        return []
    packs = tables[TableName.STATE].scan(key_prefix("exclusions"))
    return [exclusion for _, pack in packs for exclusion in msgspec.msgpack.decode(pack, type=list[Exclusion])]


def ratings_left_out(tables: Tables, movie_id: str) -> int:
    """As of the batch."""
    if not tables.generation.has_exclusions:
        return 0
    return int(tables[TableName.STATE].get(row_key("left out", movie_id)) or 0)
