"""From a movie and its histogram to its serving rows. The batch and speed layers both use this, and nothing else."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import TypeVar

import msgspec

from reelrank.domain.movies import Movie, MovieState
from reelrank.domain.scale import MICRO
from reelrank.domain.votes import Numbers
from reelrank.serving.generation import Generation, RankBy, TableName, Tables
from reelrank.serving.keys import key_parts, key_prefix, row_key, score_part
from reelrank.serving.timelines import Timeline

ALL_GENRES = "ALL"

T = TypeVar("T")
Histogram = list[int]  # votes per step of the scale, lowest first
Rows = defaultdict[TableName, dict[bytes, bytes]]

_encode = msgspec.json.Encoder().encode
_encode_in_order = msgspec.json.Encoder(order="deterministic").encode


class Scores(msgspec.Struct, frozen=True):
    """A row of the secondary index: all that a movie's ranking keys depend on, apart from the movie."""

    count: int
    average_micro: int
    weighted_micro: int

    def score_micro(self, by: RankBy) -> int:
        return self.average_micro if by == "average" else self.weighted_micro


class RankedMovie(msgspec.Struct, frozen=True, gc=False):
    """A row of a ranking. `score` is what that ranking is ordered by."""

    movie_id: str
    title: str
    year: int | None
    count: int
    average: float
    score: float


HISTOGRAM = msgspec.json.Decoder(Histogram)
RANKED_MOVIE = msgspec.json.Decoder(RankedMovie)
MOVIE = msgspec.json.Decoder(Movie)
MOVIE_STATE = msgspec.json.Decoder(MovieState)
_SCORES = msgspec.json.Decoder(Scores)


RANKING_TABLES: dict[RankBy, TableName] = {"average": TableName.RANKINGS, "weighted": TableName.WEIGHTED}


def ranking_key(genre: str, score_micro: int, movie: Movie) -> bytes:
    return _genre_prefix(genre) + _key_tail(score_micro, movie.key_id)


def scores_of(histogram: Sequence[int], generation: Generation) -> Scores | None:
    if not (count := sum(histogram)):
        return None
    total, weighted = total_and_weighted(count, sum(steps * votes for steps, votes in enumerate(histogram)), generation)
    return Scores(count, total // count, weighted)


def total_and_weighted(count: Numbers, steps: Numbers, generation: Generation) -> tuple[Numbers, Numbers]:
    """The sum of `count` ratings that have `steps` between them, and their weighted score. Also for whole columns."""
    scale, prior_votes = generation.scale, generation.prior_votes
    total = count * scale.minimum_micro + steps * scale.step_micro
    return total, (total + prior_votes * generation.prior_mean_micro) // (count + prior_votes)


def displayed(score_micro: int) -> float:
    """To four places, halves up."""
    return (score_micro + 50) // 100 * 100 / MICRO


def ranking_keys(movie: Movie, scores: Scores) -> Iterator[tuple[RankBy, bytes]]:
    for by in RANKING_TABLES:
        tail = _key_tail(scores.score_micro(by), movie.key_id)
        for genre in ALL_GENRES, *movie.genres:
            yield by, _genre_prefix(genre) + tail


def ranked_movie(movie: Movie, scores: Scores, by: RankBy) -> RankedMovie:
    average, score = displayed(scores.average_micro), displayed(scores.score_micro(by))
    return RankedMovie(movie.movie_id, movie.title, movie.year, scores.count, average, score)


_genre_prefix = lru_cache(maxsize=1000)(key_prefix)


def _key_tail(score_micro: int, key_id: str) -> bytes:
    return row_key(score_part(score_micro), key_id)


def new_rows() -> Rows:
    return defaultdict(dict)


def add_catalogue_rows(rows: Rows, movie: Movie) -> None:
    """The rows that votes do not change."""
    rows[TableName.MOVIES][row_key(movie.movie_id)] = _encode_in_order(movie)
    if movie.imdb_id and movie.title:
        rows[TableName.LINKS][row_key(movie.key_id)] = _encode(movie.movie_id)


def add_vote_rows(rows: Rows, movie_id: str, movie: Movie | None, histogram: Histogram, generation: Generation) -> None:
    """A movie without votes has none of these rows. One that is not listed is counted but not ranked."""
    if (scores := scores_of(histogram, generation)) is None:
        return
    rows[TableName.COUNTS][row_key(movie_id)] = _encode(histogram)
    if movie is None or not movie.is_listed:
        return
    rows[TableName.INDEX][row_key(movie_id)] = _encode(scores)
    values = {by: _encode(ranked_movie(movie, scores, by)) for by in RANKING_TABLES}
    for by, key in ranking_keys(movie, scores):
        rows[RANKING_TABLES[by]][key] = values[by]


def add_timeline_rows(rows: Rows, movie_id: str, timeline: Timeline) -> list[bytes]:
    """Returns the keys of those that are empty, and so left out."""
    own = timeline.rows(movie_id)
    rows[TableName.TIMELINES].update({key: row for key, row in own.items() if row})
    return [key for key, row in own.items() if not row]


def read_movies(tables: Tables, movie_ids: Collection[str]) -> dict[str, Movie]:
    """Listed or not."""
    return _read(tables, TableName.MOVIES, movie_ids, MOVIE)


def read_states(tables: Tables, movie_ids: Collection[str]) -> dict[str, MovieState]:
    return _read(tables, TableName.MOVIES, movie_ids, MOVIE_STATE)


def read_histograms(tables: Tables, movie_ids: Collection[str]) -> dict[str, Histogram]:
    """One for every id, of zeros where there are no votes."""
    stored = _read(tables, TableName.COUNTS, movie_ids, HISTOGRAM)
    return {movie_id: stored.get(movie_id) or [0] * tables.generation.scale.levels for movie_id in movie_ids}


def read_scores(tables: Tables, movie_ids: Collection[str]) -> dict[str, Scores]:
    return _read(tables, TableName.INDEX, movie_ids, _SCORES)


def scan_movies(tables: Tables) -> Iterator[Movie]:
    return (MOVIE.decode(value) for _, value in tables[TableName.MOVIES].scan())


def scan_histograms(tables: Tables) -> Iterator[tuple[str, Histogram]]:
    return ((key_parts(key)[0], HISTOGRAM.decode(value)) for key, value in tables[TableName.COUNTS].scan())


def movies_with_imdb_id(tables: Tables, imdb_id: str) -> list[str]:
    links = tables[TableName.LINKS].scan(row_key(imdb_id), expected=20)
    return [msgspec.json.decode(value) for key, value in links if key.partition(b"~")[0] == row_key(imdb_id)]


def _read(tables: Tables, name: TableName, ids: Collection[str], decoder: "msgspec.json.Decoder[T]") -> dict[str, T]:
    id_of_key = {row_key(movie_id): movie_id for movie_id in ids}
    return {id_of_key[key]: decoder.decode(value) for key, value in tables[name].get_many(id_of_key).items()}
