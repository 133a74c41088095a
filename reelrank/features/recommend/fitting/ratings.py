"""Fits what predicted ratings need to know of each movie, from the ratings of the sample."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array, csr_array

from reelrank.features.recommend.fitting.data import TrainingData
from reelrank.features.recommend.inputs.history import Array
from reelrank.features.recommend.models.ratings import DAMPING, Columns, Learnt, RatingModel

_AUDIENCE_FACTORS, _TASTE_FACTORS, _QUIRK_FACTORS = 30, 8, 60
_AUDIENCE, _TASTE, _QUIRK = 0.06, 0.12, 0.06  # how much users differ in them, as with the variances of the model
_ROUNDS = 6  # of each iteration
_USER_RIDGE, _MOVIE_RIDGE, _PRIOR_RIDGE = 40, 8, 10
_FULL_SAY = 100  # in the priors, a movie counts by its votes up to about so many
_AUDIENCE_SAY = 3  # in the priors, against a genre
_HALF_LIFE = 0.3  # as a share of all entries


class Ratings(NamedTuple):
    users: Array
    items: Array
    levels: Array
    weights: Array  # newer ones count more
    shape: tuple[int, int]

    def matrix(self, cells: Array) -> csr_array:
        return csr_array((cells.astype(np.float32), (self.users, self.items)), shape=self.shape)

    def by_user(self, values: Array | None = None) -> Array:
        return np.bincount(self.users, values, self.shape[0])

    def by_item(self, values: Array | None = None) -> Array:
        return np.bincount(self.items, values, self.shape[1])


def ratings_of(data: TrainingData) -> Ratings:
    """Without the watches."""
    entries, weights = data.entries.part(data.is_rated), 1 + 2 * 0.5 ** (data.ages[data.is_rated] / _HALF_LIFE)
    users, numbers = np.unique(data.users[data.is_rated], return_inverse=True)
    weights *= len(weights) / (weights.sum() or 1)
    return Ratings(numbers, entries.items, entries.levels.astype(float), weights, (len(users), len(data.items)))


def fit_ratings(data: TrainingData, size: int) -> RatingModel | None:
    """For the first `size` items. None on a site of watches alone."""
    if not data.is_rated.any():
        return None
    ratings = ratings_of(data)
    rated = int(ratings.items.max()) + 1  # the items that someone has seen come first
    ratings = ratings._replace(shape=(ratings.shape[0], rated))
    counts, sums = ratings.by_item(), ratings.by_item(ratings.levels)
    columns, shares = Columns.of(data.items[:rated]), counts / counts.sum()
    table, audiences = columns.table(data.items[:rated]), _audiences(ratings, shares)

    # What a movie with few votes is like follows from what it is and who saw it, by a regression over all movies.
    known = np.column_stack([table, _AUDIENCE_SAY * audiences])
    known[:, 1:] -= (usual := shares @ known)[1:]
    weighted = known.T / (1 / (ratings.by_item(ratings.weights) + 1e-9) + 1 / _FULL_SAY)
    regression = np.linalg.solve(weighted @ known + _PRIOR_RIDGE * np.eye(len(usual)), weighted)

    def promised(values: Array) -> Array:
        promises: Array = known @ (regression @ values)
        return promises

    means, qualities, residuals = _biases(ratings, promised)
    tastes = _TASTE**0.5 * _tastes(ratings, residuals, audiences[:, :_TASTE_FACTORS], promised)
    quirks, audiences = _QUIRK**0.5 * _quirks(ratings, residuals, shares), _AUDIENCE**0.5 * audiences
    priors, width = promised(means), table.shape[1]
    to_traits = columns.to_traits(usual[:width])
    rows = np.column_stack([priors, table @ to_traits, tastes, audiences - shares @ audiences, quirks])
    leniencies = sums - counts * ratings.levels.mean() + DAMPING * priors - qualities * (counts + DAMPING)

    # The same columns for a movie without votes, as a function of its row of the table, which begins with a 1.
    to_known = np.eye(width, len(usual))
    to_known[0, 1:] = -usual[1:]
    to_promise = to_known @ regression
    nobody = np.outer(np.eye(width)[0], np.r_[-shares @ audiences, np.zeros(quirks.shape[1])])
    guesses = np.column_stack([to_promise @ means, to_traits, to_promise @ tastes, nobody]).astype(np.float32)

    rows = np.vstack(
        [rows[:size], columns.table(data.items[rated:size]).astype(np.float32) @ guesses], dtype=np.float32
    )
    counts, sums, leniencies = (np.pad(own, (0, size))[:size] for own in (counts, sums, leniencies))
    return RatingModel.of(columns, guesses, Learnt(rows[:, 1:], rows[:, 0], counts, leniencies), sums)


def _audiences(ratings: Ratings, shares: Array) -> Array:
    """The leading singular vectors of who rated what, but for the first, which is popularity."""
    fame = (ratings.by_user()[ratings.users] + 3) * (ratings.by_item()[ratings.items] + 10)
    seen = ratings.matrix(np.sqrt(ratings.weights / fame) * (1 + ratings.levels - ratings.levels.mean()))
    vectors = _standardised(_singular_vectors(seen, _AUDIENCE_FACTORS + 1)[:, 1:], shares)
    return _standardised(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 0.5), shares)


def _quirks(ratings: Ratings, residuals: Array, shares: Array) -> Array:
    """Singular vectors of the residuals. They are noisy, but link small groups of movies that the tastes miss."""
    fame = (ratings.by_user()[ratings.users] + 20) * (ratings.by_item()[ratings.items] + 10)
    return _standardised(_singular_vectors(ratings.matrix(residuals / np.sqrt(fame)), _QUIRK_FACTORS), shares)


def _singular_vectors(matrix: csr_array, count: int) -> Array:
    """A row for each movie, by orthogonal iteration. Each vector is as long as its singular value, longest first."""
    vectors = np.random.default_rng(0).normal(size=(matrix.shape[1], count)).astype(np.float32)
    for _ in range(_ROUNDS):
        vectors = np.linalg.qr(matrix.T @ (matrix @ vectors))[0]
    squares, rotation = np.linalg.eigh((by_user := matrix @ vectors).T @ by_user)
    scaled: Array = (vectors @ rotation * np.sqrt(squares.clip(0)))[:, ::-1]
    return scaled


def _standardised(vectors: Array, shares: Array) -> Array:
    """So that the movie of a typical rating has a length of 1."""
    scaled: Array = vectors / (np.sqrt(shares @ np.square(vectors).sum(axis=1)) + 1e-6)
    return scaled


def _biases(ratings: Ratings, promised: Callable[[Array], Array]) -> tuple[Array, Array, Array]:
    """Each movie's mean without its users' biases, the same drawn towards its prior, and the residuals."""
    centred, votes = ratings.levels - ratings.levels.mean(), ratings.by_item(ratings.weights)
    biases, damped_counts = np.zeros(len(centred)), ratings.by_user() + DAMPING
    for _ in range(_ROUNDS):
        means = ratings.by_item(ratings.weights * (centred - biases)) / (votes + 1e-9)
        qualities = (votes * means + DAMPING * promised(means)) / (votes + DAMPING)
        biases = (ratings.by_user(centred - qualities[ratings.items]) / damped_counts)[ratings.users]
    return means, qualities, centred - qualities[ratings.items] - biases


def _tastes(ratings: Ratings, residuals: Array, start: Array, promised: Callable[[Array], Array]) -> Array:
    """Factors of the residuals, by probabilistic PCA: ALS in which a user with few ratings counts as uncertain."""
    given, is_given = ratings.matrix(residuals / (residuals.std() + 1e-6)), ratings.matrix(np.ones(len(residuals)))
    tastes = _standardised(start, ratings.by_item() / len(residuals)).astype(np.float32)
    priors = np.zeros_like(tastes)
    identity = np.eye(rank := start.shape[1], dtype=np.float32)

    def summed(rows: csr_array | csc_array, squares: Array) -> Array:
        sums: Array = (rows @ squares.reshape(len(squares), -1)).reshape(rows.shape[0], rank, rank)
        return sums

    for _ in range(_ROUNDS):
        doubts = np.linalg.inv(summed(is_given, tastes[:, :, None] * tastes[:, None]) + _USER_RIDGE * identity)
        users = doubts @ (given @ tastes)[:, :, None]
        systems = summed(is_given.T, doubts + users * users.mT) + _MOVIE_RIDGE * identity
        tastes = np.linalg.solve(systems, (given.T @ users[:, :, 0] + _MOVIE_RIDGE * priors)[:, :, None])[:, :, 0]
        priors = promised(tastes).astype(np.float32)
    return tastes
