"""Signals of taste that reach movies with few votes, which share too few users with any other for EASE to tell."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from reelrank.features.recommend.fitting.data import TrainingData, recency
from reelrank.features.recommend.inputs.history import Array
from reelrank.features.recommend.models.base import Arrays
from reelrank.features.recommend.models.signals import PROFILE, freshness

_FACTORS, _ITERATIONS = 12, 15
_AGE_BANDS, _FAME_BANDS = np.log([2.9, 3.9, 7, 15, 30]), (1.5, 3, 4.5)  # of the traits `years_old` and `fame`
_MOST_ENTRIES = 200_000  # the newest, from which audiences are described
_PERIODS = 10
_PRIOR_USERS = 25
_SCALES = 1.45, 0.4, 0.8, 0.75  # of genres, age, audience and fame


def factors(data: TrainingData) -> Array:
    """A direction for each item: the leading singular vectors of who saw what, by orthogonal iteration."""
    cells = data.entries.weights * np.sqrt(recency(data.ages)), (data.users, data.entries.items)
    seen = csr_array(cells, shape=(data.users[-1] + 1, len(data.items)))
    popularity = seen.sum(axis=0)
    seen = diags_array((seen.sum(axis=1) + 3) ** -0.5) @ seen @ diags_array((popularity + 3) ** -0.5)
    vectors = np.random.default_rng(0).normal(size=(len(data.items), _FACTORS))
    for _ in range(_ITERATIONS):  # they are kept orthogonal to popularity, which would be the first
        vectors = np.linalg.qr(np.column_stack([np.sqrt(popularity), seen.T @ (seen @ vectors)]))[0][:, 1:]
    directions: Array = (vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 0.01)).astype(np.float32)
    return directions


def points(data: TrainingData, kinds: Array, directions: Array, traits: dict[str, Array]) -> Array:
    """Where each item lies, with its fame last. Two that are 1 apart are about a third as close as can be."""
    trust = data.viewers / (data.viewers + 5)  # a direction from a few users is chance
    parts = kinds, traits["years_old"][:, None], directions * trust[:, None], traits["fame"][:, None]
    return np.hstack([scale * part for scale, part in zip(_SCALES, parts, strict=True)], dtype=np.float32)


def audiences(data: TrainingData, genres: Array, traits: dict[str, Array]) -> Arrays:
    """Linear discriminant analysis of each movie's users against all users of the time, by what else they saw.

    A user's profile is the mean of their movies' `marks`. The log odds of a movie is its row of `audiences` times that
    profile, plus its offset.
    """
    bands = (
        np.eye(len(edges) + 1)[np.searchsorted(edges, traits[name])]
        for name, edges in (("years_old", _AGE_BANDS), ("fame", _FAME_BANDS))
    )
    marks = np.column_stack([genres, *bands, 5 * traits["surplus"]]).astype(np.float32)
    marks -= data.viewers @ marks / data.entries.size
    is_recent = data.ages <= max(_MOST_ENTRIES / data.entries.size, data.ages.min())
    entries, ages, identity = data.entries.part(is_recent), data.ages[is_recent], np.eye(marks.shape[1])
    profiles, has_profile = _profiles(data.users[is_recent], entries.weights, marks[entries.items])
    weights = entries.weights * recency(ages) * has_profile

    periods = (ages * _PERIODS).astype(int)
    sums, totals = _sums(periods, _PERIODS, weights, profiles)
    usual = sums / (totals + 1e-9)
    profiles -= usual[periods]
    covariance = (profiles.T * weights) @ profiles / (weights.sum() or 1) + 0.005 * identity

    # A movie with few users is taken to have the audience that its own marks predict.
    sums, totals = _sums(entries.items, len(marks), weights, profiles)
    predicted = marks @ np.linalg.solve((marks * totals).T @ marks + _PRIOR_USERS * identity, marks.T @ sums)
    means = (sums + _PRIOR_USERS * predicted) / (totals + _PRIOR_USERS)
    slopes = means @ np.linalg.inv(covariance)
    offsets = -(slopes * (means / 2 + usual[periods.min()])).sum(axis=1)
    return {"marks": marks, "audiences": slopes.astype(np.float32), "audience_offsets": offsets.astype(np.float32)}


def _profiles(users: Array, weights: Array, marks: Array) -> tuple[Array, Array]:
    """Of each entry's user, from the entries around it, and whether there are any. Later ones count half."""
    reach, half_age = PROFILE
    gaps = np.arange(1, min(reach + 1, len(users)))
    if not len(gaps):
        return np.zeros_like(marks), np.zeros(len(users), bool)
    fades = freshness(gaps, half_age).astype(np.float32)
    nearness = [(users[gap:] == users[:-gap]) * fade for gap, fade in zip(gaps, fades, strict=True)]
    earlier = diags_array(nearness, offsets=gaps, format="csr")
    weighted = np.column_stack([marks * weights[:, None], weights])
    sums = earlier @ weighted + earlier.T @ weighted / 2
    return sums[:, :-1] / (sums[:, -1:] + 1), sums[:, -1] > 0


def _sums(groups: Array, size: int, weights: Array, rows: Array) -> tuple[Array, Array]:
    """For each group, the weighted sum of its rows, and a column of the sums of its weights."""
    members = csr_array((weights, (groups, np.arange(len(groups)))), shape=(size, len(groups)))
    return members @ rows, members.sum(axis=1)[:, None]
