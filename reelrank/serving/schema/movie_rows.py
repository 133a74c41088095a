"""The rows of a movie. The batch and the stream both encode theirs with this, and it works out no score."""

import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from reelrank.domain.movies import Movie, MovieState
from reelrank.domain.scores import Scores
from reelrank.serving.schema.generation import RankBy, TableName, Tables
from reelrank.serving.schema.row_keys import key_parts, key_prefix, row_key, score_part

ALL_GENRES = "ALL"
RANKING_TABLES: dict[RankBy, TableName] = {"average": TableName.RANKINGS, "weighted": TableName.WEIGHTED}

T = TypeVar("T")
Histogram = list[int]  # votes per step of the scale, lowest first
KeyScores = dict[RankBy, str]  # a row of the secondary index: the middle part of a movie's keys in each ranking
Rows = defaultdict[TableName, dict[bytes, bytes]]


class Counts(msgspec.Struct, frozen=True):
    """One row, so that no reader finds the two at odds."""

    histogram: Histogram
    scores: Scores | None  # None without votes


class RankedMovie(msgspec.Struct, frozen=True, gc=False):
    """A row of a ranking. It has nothing that a vote changes."""

    movie_id: str
    title: str
    year: int | None


RANKED_MOVIE = msgspec.json.Decoder(RankedMovie)
MOVIE = msgspec.json.Decoder(Movie)
MOVIE_STATE = msgspec.json.Decoder(MovieState)
_COUNTS = msgspec.json.Decoder(Counts)
_KEY_SCORES = msgspec.json.Decoder(KeyScores)

_encode = msgspec.json.Encoder().encode
_encode_in_order = msgspec.json.Encoder(order="deterministic").encode
_genre_prefix = lru_cache(1000)(key_prefix)


def key_scores(scores: Scores) -> KeyScores:
    return {"average": score_part(scores.average_micro), "weighted": score_part(scores.weighted_micro)}


def new_rows() -> Rows:
    return defaultdict(dict)


def add_catalogue_rows(rows: Rows, movie: Movie) -> None:
    """The rows that votes do not change."""
    # Equal movies must have equal rows, and msgspec leaves out a default only if it is the very same object.
    rows[TableName.MOVIES][row_key(movie.movie_id)] = _encode_in_order(replace(movie, type=sys.intern(movie.type)))
    if movie.imdb_id and movie.title:
        rows[TableName.LINKS][row_key(movie.key_id)] = _encode(movie.movie_id)


def add_vote_rows(rows: Rows, movie_id: str, movie: Movie | None, histogram: Histogram, scores: Scores | None) -> None:
    """Its counts and its index row. A movie without votes has neither, and one that is not ranked only counts."""
    if scores:
        rows[TableName.COUNTS][row_key(movie_id)] = _encode(Counts(histogram, scores))
        if movie and movie.is_ranked:
            add_index_row(rows, movie_id, key_scores(scores))


def add_index_row(rows: Rows, movie_id: str, ranked_as: KeyScores) -> None:
    rows[TableName.INDEX][row_key(movie_id)] = _encode(ranked_as)


def add_ranking_keys(rows: Rows, genres: Sequence[str], movie: Movie, ranked_as: KeyScores) -> None:
    """Its `genre:::avg:::imdbid` keys, in those rankings that `ranked_as` names."""
    value = _encode(RankedMovie(movie.movie_id, movie.title, movie.year))
    for by, score in ranked_as.items():
        ranking, rest = rows[RANKING_TABLES[by]], row_key(score, movie.key_id)
        for genre in genres:
            ranking[_genre_prefix(genre) + rest] = value


def read_movies(tables: Tables, movie_ids: Collection[str]) -> dict[str, Movie]:
    """Listed or not."""
    return _read(tables, TableName.MOVIES, movie_ids, MOVIE)


def read_states(tables: Tables, movie_ids: Collection[str]) -> dict[str, MovieState]:
    return _read(tables, TableName.MOVIES, movie_ids, MOVIE_STATE)


def read_counts(tables: Tables, movie_ids: Collection[str]) -> dict[str, Counts]:
    """One for every id, of zeros where there are no votes."""
    stored, levels = _read(tables, TableName.COUNTS, movie_ids, _COUNTS), tables.generation.scale.levels
    return {movie_id: stored.get(movie_id) or Counts([0] * levels, None) for movie_id in movie_ids}


def read_histograms(tables: Tables, movie_ids: Collection[str]) -> dict[str, Histogram]:
    return {movie_id: counts.histogram for movie_id, counts in read_counts(tables, movie_ids).items()}


def read_index(tables: Tables, movie_ids: Collection[str]) -> dict[str, KeyScores]:
    return _read(tables, TableName.INDEX, movie_ids, _KEY_SCORES)


def scan_movies(tables: Tables) -> Iterator[Movie]:
    return (MOVIE.decode(value) for _, value in tables[TableName.MOVIES].scan())


def scan_counts(tables: Tables) -> Iterator[tuple[str, Counts]]:
    return ((key_parts(key)[0], _COUNTS.decode(value)) for key, value in tables[TableName.COUNTS].scan())


def movies_with_imdb_id(tables: Tables, imdb_id: str) -> list[str]:
    links = tables[TableName.LINKS].scan(row_key(imdb_id), expected=20)
    return [msgspec.json.decode(value) for key, value in links if key.partition(b"~")[0] == row_key(imdb_id)]


def _read(tables: Tables, name: TableName, ids: Collection[str], decoder: "msgspec.json.Decoder[T]") -> dict[str, T]:
    id_of_key = {row_key(movie_id): movie_id for movie_id in ids}
    return {id_of_key[key]: decoder.decode(value) for key, value in tables[name].get_many(id_of_key).items()}
