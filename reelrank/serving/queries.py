"""Everything that the web app asks of the store. No query's cost grows with the number of ratings."""

import threading
import time
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from itertools import groupby
from pathlib import Path
from typing import NamedTuple, TypeVar, cast

import msgspec

from reelrank.domain.errors import InvalidValue, Unavailable
from reelrank.domain.events import Section
from reelrank.domain.movies import Movie, final_targets, imdb_id_in
from reelrank.domain.profiles import AGE_BANDS, SEGMENT_MIN_VOTES
from reelrank.domain.standing import BANNED, EXCLUDED, LEFT_OUT, NO_STANDING, Segment, Standing
from reelrank.domain.tally import Tally
from reelrank.domain.votes import version_steps, version_time_ms
from reelrank.serving.catalogue.columns import Array
from reelrank.serving.catalogue.filter import NO_FILTER, Filter, shorthand
from reelrank.serving.catalogue.follower import Follower
from reelrank.serving.catalogue.memo import Memo
from reelrank.serving.catalogue.memory_ranking import MemoryRanking, RankingQuery, tomorrow
from reelrank.serving.catalogue.movie_fields import MovieFields
from reelrank.serving.catalogue.movie_table import MovieTable, RatedMovie
from reelrank.serving.catalogue.segment_votes import SegmentTable, without_small
from reelrank.serving.cursors import Page, decode_cursor, encode_cursor
from reelrank.serving.rankings import Ranking, ranking_page
from reelrank.serving.schema import user_rows
from reelrank.serving.schema.breakdowns import Breakdown, read_breakdowns
from reelrank.serving.schema.generation import Generation, Head, TableName, Tables
from reelrank.serving.schema.generation_pointer import Generations, OutdatedStore
from reelrank.serving.schema.movie_rows import (
    ALL_GENRES,
    movies_with_imdb_id,
    read_counts,
    read_movies,
)
from reelrank.serving.schema.row_keys import key_parts, row_key
from reelrank.serving.schema.standings import read_standings
from reelrank.serving.schema.timelines import RECENT_DAYS, Timeline, read_timelines
from reelrank.serving.store.base import NoSuchTable, Store

T = TypeVar("T")
Among = Collection[str] | None  # the ids of the only movies to give

REMEMBERED_BYTES = 32 << 20  # that a view may remember

_BYTES_OF_AN_ENTRY = 1000
_FOLLOW_SECONDS = 1
_TOP_PLACES = 250


class NothingPublished(Unavailable):
    def __init__(self) -> None:
        super().__init__("store", "Nothing is published yet. Run `reelrank ingest` and then `reelrank batch`.")


class Vote(NamedTuple):
    movie_id: str
    rating: float
    time_ms: int


class Dated(NamedTuple):
    """A watch, or a movie on one of a user's lists."""

    movie_id: str
    time_ms: int


class LeftOut(msgspec.Struct, frozen=True):
    """Of a movie: the votes of banned users, and the accounts whose latest rating an operator has excluded."""

    banned: int
    excluded: int


class _HistoryPlace(msgspec.Struct, array_like=True, forbid_unknown_fields=True):
    time_ms: int
    movie_id: str


class Queries:
    """One for each process. It gives the same view for as long as the generation and its heads stay the same."""

    def __init__(
        self, store: Store, index_folder: Path | None = None, segment_min_votes: int = SEGMENT_MIN_VOTES
    ) -> None:
        self.store = store
        self._index_folder, self._segment_min_votes = index_folder, segment_min_votes
        self._generations = Generations(store)
        self._followers_lock, self._looking = threading.Lock(), threading.Lock()
        self._followers: dict[str, Follower] = {}  # by generation
        self._view: LiveView | None = None
        self._looks = 0  # begun so far
        self._is_store_away = False
        self._fields = MovieFields(())

    def live(self) -> "LiveView":
        """With all that the store held when this was called. Call it once a request.

        Threads that ask at once share one read. During an outage each goes by itself, so that none queues.
        """
        looks = self._looks
        if not self._is_store_away:
            with self._looking:
                if self._view and self._looks > looks:
                    return self._view
                if not self._is_store_away:
                    self._looks += 1
                    return self._look()
        return self._look()

    def known_fields(self) -> MovieFields:
        """For what does not otherwise need the store. While that is away, they are as last seen."""
        if not self._is_store_away:
            with suppress(Unavailable, NoSuchTable):
                self._fields = self.live().fields()
        return self._fields

    def keep_loading(self) -> None:
        """For a thread of a web worker: it loads each generation, and follows its steps, before a request has to."""
        while True:
            with suppress(Unavailable, NoSuchTable):  # the requests report it
                self.load()
            time.sleep(_FOLLOW_SECONDS)

    def load(self) -> None:
        pointer = self._generations.pointer()
        for follower in [self._follower(one) for one in reversed(pointer.generations)]:
            follower.title_search(table := follower.table(follower.tables.heads()))
            follower.segments.votes(table)
        with self._followers_lock:
            self._followers = {name: kept for name, kept in self._followers.items() if name not in pointer.retired_ms}
        self._fields = self.live().fields()

    def _look(self) -> "LiveView":
        last, self._view = self._view, None
        try:
            follower, heads = self._live_heads(last)
        except Unavailable as error:
            self._is_store_away = not isinstance(error, NothingPublished | OutdatedStore)
            raise
        view = last if last and (last.follower, last.heads) == (follower, heads) else LiveView(follower, heads)
        self._view, self._is_store_away = view, False
        return view

    def _live_heads(self, last: "LiveView | None") -> tuple[Follower, list[Head]]:
        if last:
            with suppress(NoSuchTable):
                heads, is_retiring = last.tables.news()
                if not is_retiring:
                    return last.follower, heads
        if (generation := self._generations.live()) is None:
            raise NothingPublished
        try:
            return (follower := self._follower(generation)), follower.tables.heads()
        except NoSuchTable:
            raise Unavailable("store", "Its tables are gone.") from None

    def _follower(self, generation: Generation) -> Follower:
        with self._followers_lock:
            if generation.id not in self._followers:
                latest = list(self._followers.items())[-1:]
                follower = Follower(Tables(self.store, generation), self._index_folder, self._segment_min_votes)
                self._followers = dict([*latest, (generation.id, follower)])
            return self._followers[generation.id]


class LiveView:
    """A generation as of certain heads, or later. What it remembers goes with it, so nothing is ever invalidated."""

    def __init__(self, follower: Follower, heads: list[Head]) -> None:
        self.follower, self.heads = follower, heads
        self.tables, self.generation = follower.tables, follower.tables.generation
        self._is_settled = all(head.redo is None for head in heads)  # or else rows are changing under these heads
        self._remembered = Memo[object](REMEMBERED_BYTES)

    def table(self) -> MovieTable:
        return self.follower.table(self.heads)

    def fields(self) -> MovieFields:
        return self.follower.fields(self.heads)

    @cached_property
    def recounting(self) -> set[str]:
        """The movies whose votes wait for a batch to join or part them, since a merge was made or undone."""
        return {one for pair in self.fields().merged_into.items() ^ self.tables.aliases.items() for one in pair}

    def movies(self, movie_ids: Sequence[str]) -> list[RatedMovie]:
        """In the order asked for. A merged id gives the movie that it went into, and unlisted ones are left out."""
        is_settled = self._is_settled or not any(head.may_be_changing(movie_ids) for head in self.heads)
        table = self.follower.table_if_near(self.heads) if is_settled else None
        if table and (found := table.in_full(movie_ids)):
            return found
        movies = read_movies(self.tables, movie_ids)
        asked = set(movie_ids)
        while targets := {movie.merged_into for movie in movies.values() if movie.merged_into} - asked:
            movies |= read_movies(self.tables, targets)
            asked |= targets
        if merges := {movie.movie_id: movie.merged_into for movie in movies.values() if movie.merged_into}:
            merges = final_targets(merges)
            movie_ids = [merges.get(movie_id, movie_id) for movie_id in movie_ids]
        listed = {key: movies[key] for key in movie_ids if key in movies and movies[key].is_listed}
        counts = read_counts(self.tables, listed)
        return [RatedMovie(movie, counts[key].histogram, counts[key].scores) for key, movie in listed.items()]

    def passing(self, movies: list[RatedMovie], wanted: Filter) -> list[RatedMovie]:
        """Those that pass, of whatever type."""
        if wanted == NO_FILTER:
            return movies
        places, passes = (table := self.table()).fields.places, table.passing(wanted, of_any_type=True)
        return [one for one in movies if one.movie.movie_id in places and passes[places[one.movie.movie_id]]]

    def search(self, query: str, limit: int, wanted: Filter = NO_FILTER) -> list[RatedMovie]:
        return self.movies(list(self.listed_matches(query, wanted))[:limit])

    def listed_matches(self, query: str, wanted: Filter = NO_FILTER) -> dict[str, bool]:
        fields, listed = (table := self.table()).fields, dict[str, bool]()
        passes = table.passing(wanted, of_any_type=True)
        among = None if wanted == NO_FILTER else fields.with_merged(passes)
        for movie_id, is_exact in self.matches(query, table, among).items():
            target = fields.merged_into.get(movie_id, movie_id)
            if target in fields.places and passes[fields.places[target]]:
                listed.setdefault(target, is_exact)
        return listed

    def matches(self, query: str, table: MovieTable, among: Array | None = None) -> dict[str, bool]:
        """Movie ids, listed or not, best first. Each says whether the query names that very movie."""
        named = []
        if "tt" in query.lower() and (imdb_id := imdb_id_in(query.strip())):  # a bare number is a title
            named = movies_with_imdb_id(self.tables, imdb_id)
        if not self.generation.has_catalogue and query.strip() in table.fields.places:
            named = [query.strip()]
        by_id = dict.fromkeys(named, True)
        return by_id | self.follower.title_search(table).search(query, among) | by_id

    def rankings(self, query: RankingQuery, limit: int, cursor: str | None = None, page: int = 1) -> Ranking:
        """Raises `BadCursor` or `CursorExpired`."""
        table = self._segment_table(query.segment) if query.segment else self.table()
        return ranking_page(self.tables, table, query, limit, cursor, page, may_scan=self._is_settled)

    def earlier_ranking(self, query: RankingQuery, days: int) -> MemoryRanking:
        """The same ranking, by the votes from before the last so many days. Today is one of them."""
        if query.segment:
            raise InvalidValue(
                "compare_days", "does not go with a segment: two such rankings would give single votes away"
            )
        if query.by == "trending" or days + (query.days or 0) > RECENT_DAYS:
            beyond = "trending needs them all" if query.by == "trending" else "with `days` it reaches further"
            raise InvalidValue("compare_days", f"must stay within the last {RECENT_DAYS} days, and {beyond}")
        end = tomorrow() - days
        return MemoryRanking(self.table().before(end), query, end)

    def _segment_table(self, segment: Segment) -> SegmentTable:
        self._check_counted_by("segment", segment[0])
        return SegmentTable(self.follower.segments.votes(self.table()), segment)

    def segments(self) -> list[Segment]:
        """Those that have a ranking, by field and then by age or name."""
        segments = self.follower.segments.votes(self.table()).cells
        return sorted(segments, key=lambda one: (one[0], AGE_BANDS[one[1]] if one[0] == "age" else one[1]))

    def breakdown(self, movie_id: str, field: str) -> Breakdown:
        """Without the small segments. Bands of age are in their order, and other segments have the largest first."""
        self._check_counted_by("by", field)
        stored = read_breakdowns(self.tables, field, [movie_id])[movie_id]
        shown = without_small(stored, self.follower.segments.min_votes)
        return dict(sorted(shown.items(), key=lambda one: AGE_BANDS[one[0]] if field == "age" else -sum(one[1])))

    def left_out(self, movie_id: str) -> LeftOut:
        stored: Breakdown = {}
        if self.generation.has_exclusions or self.generation.has_bans or any(head.has_bans for head in self.heads):
            stored = read_breakdowns(self.tables, LEFT_OUT, [movie_id])[movie_id]
        return LeftOut(*(sum(stored.get(reason, ())) for _, reason in (BANNED, EXCLUDED)))

    def place(self, movie: Movie, genre: str = ALL_GENRES) -> tuple[int | None, int]:
        """Its rank by weighted score among its own type, if it has votes, and how many are ranked."""
        peers = NO_FILTER if movie.is_ranked else shorthand(type=movie.type)
        ranking = MemoryRanking(table := self.table(), RankingQuery(genre, filter=peers))
        if (own := table.rated(movie.movie_id)) and own.scores:
            return ranking.count_through((own.scores.weighted_micro, row_key(own.movie.key_id))), ranking.total
        return None, ranking.total

    def top_places(self, rated: RatedMovie) -> dict[str, int]:
        """Its place among its own type in each of its genres, `ALL` included, where it is in the top 250."""
        places = {genre: self.place(rated.movie, genre)[0] for genre in (ALL_GENRES, *rated.movie.genres)}
        return {genre: place for genre, place in places.items() if place and place <= _TOP_PLACES}

    def timeline(self, movie_id: str) -> Timeline:
        return read_timelines(self.tables, [movie_id])[movie_id]

    def vote(self, user_id: str, movie_id: str) -> Vote | None:
        return next(iter(self.votes_from(self._entries(user_id, "votes", [movie_id]))), None)

    def votes(self, user_id: str, limit: int, cursor: str | None = None, among: Among = None) -> Page[Vote]:
        """Newest first. Raises `BadCursor`."""
        versions, following = self._newest(user_id, "votes", limit, cursor, among)
        return Page(self.votes_from(versions), following)

    def listed(
        self, user_id: str, section: Section, limit: int, cursor: str | None = None, among: Among = None
    ) -> Page[Dated]:
        """The latest of each movie, newest first. Raises `BadCursor`."""
        versions, following = self._newest(user_id, section, limit, cursor, among)
        return Page([Dated(key, version_time_ms(version)) for key, version in versions.items()], following)

    def versions(self, user_id: str, section: Section) -> user_rows.Versions:
        return user_rows.read_versions(self.tables[TableName.HISTORY], user_id, section)

    def sections(self, user_id: str) -> Mapping[str, user_rows.Layers]:
        return user_rows.read_sections(self.tables[TableName.HISTORY], user_id)

    def remembered_sections(self, user_id: str) -> Mapping[str, user_rows.Layers]:
        """Likewise, but they may lack a step that began after this view was given."""
        return self.remembered(user_id, partial(self.sections, user_id), _bytes_of_sections)

    def remembered(self, key: Hashable, make: Callable[[], T], size_of: Callable[[T], int]) -> T:
        """What `make` gave from this view. `size_of` tells its bytes, roughly."""
        if (found := self._remembered.get(key)) is not None:
            return cast(T, found)
        made = make()
        if self._is_settled:
            self._remembered.keep(key, made, _BYTES_OF_AN_ENTRY + size_of(made))
        return made

    def standing(self, user_id: str) -> Standing:
        """With their ban and their whole profile."""
        return read_standings(self.tables, [user_id], 0).get(user_id, NO_STANDING)

    def all_users(self) -> Iterator[str]:
        """It reads the whole of the users' history, so a request may take only the first few."""
        owners = (key_parts(owner)[0] for owner, _ in user_rows.scan_users(self.tables[TableName.HISTORY]))
        return (user_id for user_id, _ in groupby(owners))

    def tally(self) -> Tally:
        """Of the records that the stream has taken since the batch."""
        return sum((head.tally for head in self.heads), Tally())

    def _check_counted_by(self, parameter: str, field: str) -> None:
        if reason := self.generation.refused_segments.get(field):
            raise InvalidValue(parameter, f"is refused: {reason}")
        if field not in (counted := self.generation.segmenting.fields):
            choice = f"one of {', '.join(counted)}" if counted else "and there is none yet: see the setting `segments`"
            raise InvalidValue(parameter, f"must name a field that votes are counted by, {choice}")

    def _entries(self, user_id: str, section: Section, movie_ids: Collection[str]) -> user_rows.Versions:
        """Under the ids that were given, also where a movie has been merged into another."""
        entries = {movie_id: (user_id, section, self.tables.aliases.get(movie_id, movie_id)) for movie_id in movie_ids}
        versions = user_rows.current_versions(self.tables[TableName.HISTORY], set(entries.values()))
        return {movie_id: versions[entry] for movie_id, entry in entries.items() if entry in versions}

    def _newest(
        self, user_id: str, section: Section, limit: int, cursor: str | None, among: Among
    ) -> tuple[user_rows.Versions, str | None]:
        before = msgspec.structs.astuple(decode_cursor(cursor, _HistoryPlace)) if cursor else None
        history, hidden = self.tables[TableName.HISTORY], self.fields().hidden
        if among is None:
            found = user_rows.read_newest(history, user_id, section, limit + 1, before, hidden)
        else:
            shown = [movie_id for movie_id in among if self.tables.aliases.get(movie_id, movie_id) not in hidden]
            found = user_rows.newest_of(self._entries(user_id, section, shown), limit + 1, before, hidden)
        if len(found) <= limit:
            return dict(found), None
        movie_id, version = found[limit - 1]
        return dict(found[:limit]), encode_cursor(_HistoryPlace(version_time_ms(version), movie_id))

    def votes_from(self, versions: user_rows.Versions) -> list[Vote]:
        ratings = self.generation.scale.ratings
        return [
            Vote(movie_id, ratings[steps], version_time_ms(version))
            for movie_id, version in versions.items()
            if (steps := version_steps(version)) is not None
        ]


def _bytes_of_sections(sections: Mapping[str, user_rows.Layers]) -> int:
    return sum(layers.memory_bytes() for layers in sections.values())
