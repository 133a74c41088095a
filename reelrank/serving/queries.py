"""Everything that the web app asks of the store. No query's cost grows with the number of ratings."""

import heapq
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple, TypeVar

import msgspec

from reelrank.domain.errors import Unavailable
from reelrank.domain.ids import parse_imdb_id
from reelrank.domain.votes import version_steps, version_time_ms
from reelrank.serving import history, rankings
from reelrank.serving.cursors import Page, decode_cursor, encode_cursor
from reelrank.serving.directory import Directory
from reelrank.serving.follower import Follower
from reelrank.serving.generation import Generation, Progress, TableName, Tables
from reelrank.serving.keys import key_parts
from reelrank.serving.rows import (
    ALL_GENRES,
    Histogram,
    Movie,
    RankedMovie,
    Scores,
    movies_with_imdb_id,
    read_histograms,
    read_movies,
    scores_of,
)
from reelrank.serving.store import NoSuchTable, Store

_FOLLOW_SECONDS = 1


class NothingPublished(Unavailable):
    def __init__(self) -> None:
        super().__init__("store", "Nothing is published yet. Run `reelrank ingest` and then `reelrank batch`.")


class RatedMovie(NamedTuple):
    movie: Movie
    histogram: Histogram
    scores: Scores | None  # None without votes


class Vote(NamedTuple):
    movie_id: str
    rating: float
    time_ms: int


class Watch(NamedTuple):
    movie_id: str
    time_ms: int


_Dated = TypeVar("_Dated", Vote, Watch)


class _HistoryPlace(msgspec.Struct, array_like=True, forbid_unknown_fields=True):
    time_ms: int
    movie_id: str


class Queries:
    """One for each process."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._directory = Directory(store)
        self._lock = threading.Lock()
        self._followers: dict[str, Follower] = {}  # by generation

    def live(self) -> "LiveView":
        """Call this once a request, so that all its answers come from one generation."""
        if (generation := self._directory.live()) is None:
            raise NothingPublished
        return LiveView(self, generation)

    def follower(self, generation: Generation) -> Follower:
        with self._lock:
            if generation.id not in self._followers:
                latest = list(self._followers.items())[-1:]
                self._followers = dict([*latest, (generation.id, Follower(Tables(self.store, generation)))])
            return self._followers[generation.id]

    def keep_loading(self) -> None:
        """For a thread of a web worker: it loads each generation, and follows its steps, before a request has to."""
        while True:
            with suppress(Unavailable, NoSuchTable):  # the requests report it
                self.load()
            time.sleep(_FOLLOW_SECONDS)

    def load(self) -> None:
        pointer = self._directory.pointer()
        wanted = {one.id: self.follower(one) for one in (pointer.live, pointer.next) if one}
        for follower in wanted.values():
            follower.table()
            follower.title_index()
        with self._lock:
            self._followers = {name: kept for name, kept in self._followers.items() if name not in pointer.retired_ms}


class LiveView:
    def __init__(self, queries: Queries, generation: Generation) -> None:
        self.generation = generation
        self._queries = queries
        self._tables = Tables(queries.store, generation)

    def follower(self) -> Follower:
        """Of its movies in memory."""
        return self._queries.follower(self.generation)

    def movies(self, movie_ids: Sequence[str]) -> list[RatedMovie]:
        """In the order asked for. Unknown ids are left out."""
        movies = read_movies(self._tables, movie_ids)
        counts = read_histograms(self._tables, movies)
        return [
            RatedMovie(movies[movie_id], counts[movie_id], scores_of(counts[movie_id], self.generation))
            for movie_id in dict.fromkeys(movie_ids)
            if movie_id in movies
        ]

    def search(self, query: str, limit: int) -> list[RatedMovie]:
        movie_ids = self.follower().title_index().search(query, limit)
        if query.strip().lower().startswith("tt") and (imdb_id := parse_imdb_id(query)):
            movie_ids = movies_with_imdb_id(self._tables, imdb_id) + movie_ids
        if not self.generation.has_catalogue:
            movie_ids.insert(0, query.strip())  # an item first seen since the last batch is not in the index
        return self.movies(movie_ids)[:limit]

    def find_genre(self, name: str) -> str | None:
        """The genre as the catalogue spells it, whatever the letter case of `name`."""
        genres = [ALL_GENRES, *self.generation.genres]
        return name if name in genres else next((g for g in genres if g.casefold() == name.strip().casefold()), None)

    def rankings(self, query: rankings.RankingQuery, limit: int, cursor: str | None = None) -> Page[RankedMovie]:
        """Raises `BadCursor` or `CursorExpired`."""
        return rankings.ranking_page(self._tables, lambda: self.follower().table(), query, limit, cursor)

    def top_places(self, rated: RatedMovie) -> dict[str, int]:
        """Its place in each of its genres, `ALL` included, where it is in the top 250."""
        movie, _, scores = rated
        if scores is None:
            return {}
        places = {g: rankings.top_place(self._tables, movie, scores, g) for g in (ALL_GENRES, *movie.genres)}
        return {genre: place for genre, place in places.items() if place}

    def vote(self, user_id: str, movie_id: str) -> Vote | None:
        versions = history.current_versions(self._tables[TableName.HISTORY], [(user_id, "votes", movie_id)])
        return next(iter(self._votes({entry[2]: version for entry, version in versions.items()})), None)

    def votes(self, user_id: str, limit: int, cursor: str | None = None) -> Page[Vote]:
        """Newest first. Raises `BadCursor`."""
        return _newest(
            self._votes(history.read_versions(self._tables[TableName.HISTORY], user_id, "votes")), limit, cursor
        )

    def watches(self, user_id: str, limit: int, cursor: str | None = None) -> Page[Watch]:
        """The latest of each movie, newest first. Raises `BadCursor`."""
        versions = history.read_versions(self._tables[TableName.HISTORY], user_id, "watches")
        return _newest(
            [Watch(movie_id, version_time_ms(version)) for movie_id, version in versions.items()], limit, cursor
        )

    def versions(self, user_id: str, section: history.Section) -> history.Versions:
        return history.read_versions(self._tables[TableName.HISTORY], user_id, section)

    def all_users(self) -> Iterator[str]:
        """It reads the whole of the users' history, so a request may take only the first few."""
        owners = (key_parts(owner)[0] for owner, _ in history.scan_users(self._tables[TableName.HISTORY]))
        return (user_id for user_id, _ in groupby(owners))

    def progress(self) -> Progress:
        return self._tables.progress()

    def _votes(self, versions: history.Versions) -> list[Vote]:
        ratings = self.generation.scale.ratings
        return [
            Vote(movie_id, ratings[steps], version_time_ms(version))
            for movie_id, version in versions.items()
            if (steps := version_steps(version)) is not None
        ]


def _newest(entries: list[_Dated], limit: int, cursor: str | None) -> Page[_Dated]:
    if cursor:
        place = decode_cursor(cursor, _HistoryPlace)
        entries = [entry for entry in entries if (entry.time_ms, entry.movie_id) < (place.time_ms, place.movie_id)]
    page = heapq.nlargest(limit, entries, key=lambda entry: (entry.time_ms, entry.movie_id))
    return Page(
        page, encode_cursor(_HistoryPlace(page[-1].time_ms, page[-1].movie_id)) if len(entries) > limit else None
    )
