"""Predicted ratings, as places on the scale from 0 to 1.

Training learns only about movies. A user's taste is a ridge regression of their ratings on those movies' traits, with a
bias that drifts. It is solved at each request, in its dual form.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy.linalg import lapack

from reelrank.features.recommend.inputs.history import MIDDLE, Array, History
from reelrank.features.recommend.models.base import Arrays

MOST_RATINGS = 300  # the newest of a user's; more would cost time and tell no more
DAMPING = 5  # a movie's prior counts as so many votes

# How much users differ in each respect: a variance, where that of a rating's noise is 1.
_BIAS, _DRIFT, _QUALITY, _FAME, _GENRE, _YEAR = 0.45, 0.08, 4.0, 0.008, 0.045, 0.03
_DRIFT_RATINGS = 40  # over so many, the drifting bias fades to about a third
_SOFTNESS = 0.09  # how far from an end of the scale predictions begin to bend
_MAX_GENRES = 32
_AGE_BANDS = np.arange(0, 5, 0.6)  # their centres, as logarithms of years


class Described(Protocol):
    @property
    def year(self) -> int | None: ...

    @property
    def genres(self) -> Sequence[str]: ...


class Columns(NamedTuple):
    """What is known of a movie before anyone has rated it."""

    genres: list[str]
    newest_year: float

    @classmethod
    def of(cls, movies: Sequence[Described]) -> Self:
        genres = Counter(genre for movie in movies for genre in movie.genres).most_common(_MAX_GENRES)
        years = [movie.year for movie in movies if movie.year]
        return cls(sorted(dict(genres)), float(np.quantile(years or [0], 0.99)))

    def table(self, movies: Sequence[Described]) -> Array:
        """A row for each: a 1, its genres, and how near it is to each band of age."""
        columns, genres = {name: at for at, name in enumerate(self.genres)}, np.zeros((len(movies), len(self.genres)))
        cells = [(row, columns[name]) for row, movie in enumerate(movies) for name in movie.genres if name in columns]
        genres[tuple(np.array(cells, int).reshape(-1, 2).T)] = 1
        ages = np.log1p((self.newest_year - np.array([movie.year for movie in movies], float)).clip(0))
        bands = np.nan_to_num(np.exp(-0.5 * ((ages[:, None] - _AGE_BANDS) / _AGE_BANDS[1]) ** 2))
        return np.column_stack([np.ones(len(movies)), genres, bands])

    def to_traits(self, usual_row: Array) -> Array:
        """The matrix that turns a row of the table into traits, which are 0 for the usual movie."""
        variances = np.repeat([_GENRE, _YEAR], [len(self.genres), len(_AGE_BANDS)])
        matrix: Array = np.vstack([-usual_row[1:], np.eye(len(variances))]) * np.sqrt(variances)
        return matrix


class Votes:
    """How many each movie has, and the sum of their places on the scale."""

    def __init__(self, counts: Array, sums: Array) -> None:
        self.counts, self.sums = counts, sums
        total, logs = counts.sum() + 1, np.log1p(counts)
        self.mean = float((sums.sum() + MIDDLE) / total)
        logs -= counts @ logs / total
        self.fame = logs / np.sqrt((counts @ logs**2 + 1) / total)


class Learnt(NamedTuple):
    """Of each of some movies."""

    traits: Array
    priors: Array  # what its traits promise, above the mean of all votes
    counts: Array  # the votes that training saw
    leniencies: Array  # how much of their sum is owed to who voted and when, and not to the movie


class RatingModel:
    """Like a model of lists, it is nothing but named arrays, and has the same items."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self._columns = Columns(arrays["genres"].tolist(), float(arrays["newest_year"]))
        self._learnt = Learnt(*(arrays[name] for name in Learnt._fields))
        self._trained_votes = Votes(arrays["counts"], arrays["sums"])

    @classmethod
    def of(cls, columns: Columns, guesses: Array, learnt: Learnt, sums: Array) -> Self:
        """`guesses` turns a row of the columns' table into a prior and traits."""
        arrays = {"guesses": guesses, "sums": sums, "newest_year": columns.newest_year, **learnt._asdict()}
        compact = {name: np.asarray(array, np.float32) for name, array in arrays.items()}
        return cls({**compact, "genres": np.array(columns.genres, str)})

    @classmethod
    def untrained(cls, movies: Sequence[Described]) -> Self:
        """It has no items, and goes by votes, genres and years. `movies` are a sample of the catalogue."""
        columns, none = Columns.of(movies), np.empty(0)
        to_traits = columns.to_traits(columns.table(movies).sum(axis=0) / max(len(movies), 1))
        guesses = np.column_stack([np.zeros(len(to_traits)), to_traits])
        return cls.of(columns, guesses, Learnt(to_traits[:0], none, none, none), none)

    def learnt(self, items: Array) -> Learnt:
        return Learnt(*(array[items] for array in self._learnt))

    def guessed(self, movies: Sequence[Described]) -> Learnt:
        """For movies that are not among its items."""
        guesses, zeros = self._columns.table(movies) @ self.arrays["guesses"], np.zeros(len(movies))
        return Learnt(guesses[:, 1:], guesses[:, 0], zeros, zeros)

    def predict(self, history: History, items: Array) -> Array:
        """By the votes that training saw."""
        history = history.part(slice(MOST_RATINGS))
        both = np.concatenate([history.items, items])
        return expected_levels(history, both, self.learnt(both), self._trained_votes)


def expected_levels(history: History, movies: Array, learnt: Learnt, votes: Votes) -> Array:
    """`movies` are places in `votes`: those of the history, and then those that are asked for. `learnt` is of each."""
    counts, size = votes.counts[movies], history.size
    # Votes that training did not see are taken to be as lenient as those it saw, as far as those can tell.
    leniencies = learnt.leniencies / np.maximum(counts.clip(learnt.counts, learnt.counts + DAMPING), 1)
    qualities = (votes.sums[movies] - counts * (votes.mean + leniencies) + DAMPING * learnt.priors) / (counts + DAMPING)
    levels = votes.mean + qualities[size:]
    if size:
        shared = np.full(len(movies), _BIAS**0.5), _QUALITY**0.5 * qualities, _FAME**0.5 * votes.fame[movies]
        traits, ages = np.column_stack([learnt.traits, *shared]).astype(np.float32), history.ages.astype(np.float32)
        rated, drift = traits[:size], _DRIFT * np.exp(np.abs(ages - ages[:, None]) / -_DRIFT_RATINGS)
        covariance = rated @ rated.T + drift
        covariance.flat[:: size + 1] += 1
        surprises = (history.levels - votes.mean - qualities[:size]).astype(np.float32)
        weights = lapack.sposv(covariance, surprises)[1]
        levels += traits[size:] @ (weights @ rated) + drift[0] @ weights
    # A rating can miss only one way at an end of the scale, so the mean nears the ends and never passes them.
    within: Array = _SOFTNESS * (np.logaddexp(0, levels / _SOFTNESS) - np.logaddexp(0, (levels - 1) / _SOFTNESS))
    return within
