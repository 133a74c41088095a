"""Fits the first stage of the blend, from the sample of users."""

import numpy as np
from scipy.linalg import lapack, solve_triangular
from scipy.sparse import csr_array

from reelrank.domain.times import DAY_MS
from reelrank.features.recommend.fitting.counters import MAX_PAIRED, add_pairs
from reelrank.features.recommend.fitting.data import TrainingData, recency
from reelrank.features.recommend.fitting.fitters import NEIGHBOURS
from reelrank.features.recommend.fitting.tastes import audiences, factors, points
from reelrank.features.recommend.inputs.descriptions import genre_table, kinds, unit_rows
from reelrank.features.recommend.inputs.history import Array
from reelrank.features.recommend.inputs.series import series
from reelrank.features.recommend.models.base import Arrays
from reelrank.features.recommend.models.neighbours import Neighbours
from reelrank.features.recommend.models.signals import HISTORY_SIZES, TRAITS

_ALWAYS_PAIRED = 2000
_PRIOR_USERS = 5
_SEQUEL_REACH, _SEQUEL_FADE = 30, 15  # entries


def fit_signals(data: TrainingData, ridge: float) -> Arrays:
    times_ms, table = data.entries.times_ms, genre_table([item.genres for item in data.items])
    # The sample is sorted by user, and each user's entries are newest first.
    starts, ends = (np.searchsorted(data.users, data.users, side) for side in ("left", "right"))
    newer, older = np.arange(len(starts)) - starts, ends - 1 - np.arange(len(ends))
    traits, genres, movie_kinds = _traits(data), unit_rows(table), kinds(table)
    paired = min(data.known, max(_ALWAYS_PAIRED, int((data.viewers > 2).sum())))
    return {
        **_neighbours(data, paired, newer < MAX_PAIRED, ridge),
        **audiences(data, genres, traits),
        "points": points(data, movie_kinds, directions := factors(data), traits),
        "factors": directions,
        "users": data.viewers.astype(np.int32),
        "traits": np.stack([traits[name] for name in TRAITS], axis=1).astype(np.float32),
        "next_likes": _next_likes(data, older),
        "genres": genres,
        "kinds": movie_kinds,
        "series": series([item.title for item in data.items], movie_kinds),
        "usual_genres": (traits["recent_views"] @ genres / 1000).astype(np.float32),
        "clock": np.array([times_ms.max(), max(1, times_ms.max() - np.quantile(times_ms, 0.8))]),
    }


def ease(by_user: csr_array, ridge: float) -> Array:
    """Each item as a ridge regression on all others (Steck, 2019). Row i holds what item i says for the rest."""
    users, items = by_user.shape
    if users < items / 2:  # the Woodbury identity then has a much smaller matrix to invert
        dense = by_user.toarray()
        root = np.linalg.cholesky(dense @ dense.T + ridge * np.eye(users, dtype=np.float32))
        half = solve_triangular(root, dense, lower=True)
        weights: Array = half.T @ half
        scale = 1 / (1 - weights.diagonal())
    else:
        add_pairs(pairs := np.zeros((items, items), np.float32), by_user)
        pairs[np.diag_indices(items)] += ridge
        triangle = lapack.spotri(lapack.spotrf(pairs.T, overwrite_a=True)[0], overwrite_c=True)[0].T
        weights, scale = triangle + triangle.T, -1 / triangle.diagonal()
    np.fill_diagonal(weights, 0)
    weights *= scale
    return weights


def _neighbours(data: TrainingData, size: int, is_paired: Array, ridge: float) -> Arrays:
    weights, fresh = data.entries.weights, recency(data.ages)
    kept = is_paired & (data.entries.items < size) & (weights > 0)
    items, weights, fresh = data.entries.items[kept], weights[kept], fresh[kept]
    names, users = np.unique(data.users[kept], return_inverse=True)
    by_user = csr_array(((weights * np.sqrt(fresh)).astype(np.float32), (users, items)), shape=(len(names), size))
    by_ease = Neighbours.pruned(ease(by_user, ridge), NEIGHBOURS).named("ease")

    followed = np.zeros((size, size), np.float32)
    for gap in range(1, _SEQUEL_REACH + 1):
        fade = np.float32(np.exp((1 - gap) / _SEQUEL_FADE))
        strengths = (users[gap:] == users[:-gap]) * weights[gap:] * weights[:-gap] * fresh[:-gap] * fade
        earlier, later = items[gap:], items[:-gap]
        np.add.at(followed.reshape(-1), earlier * size + later, strengths)
        np.add.at(followed.reshape(-1), later * size + earlier, strengths / 2)  # what came before says something too
    damping = (np.bincount(items, fresh, size) + _PRIOR_USERS).astype(np.float32)
    followed /= np.sqrt(damping)[:, None]
    followed /= damping**0.25
    return {**by_ease, **Neighbours.pruned(followed, NEIGHBOURS).named("sequel")}


def _traits(data: TrainingData) -> dict[str, Array]:
    entries, ages, size = data.entries, data.ages, len(data.items)
    half_lives = {"hottest": 0.004, "hot": 0.015, "warm": 0.06, "lasting": 0.25, "likes": np.inf}
    traits = {name: _per_mille(data, entries.is_liked * 0.5 ** (ages / half)) for name, half in half_lives.items()}
    own_means = np.bincount(data.users, entries.levels) / np.maximum(np.bincount(data.users), 1)
    np.maximum.at(first_vote_ages := np.zeros(size, np.float32), entries.items, ages)
    known_years = [item.year for item in data.items[: data.known] if item.year] or [0]
    usual_year, this_year = np.median(known_years), 1970 + entries.times_ms.max() / DAY_MS / 365.25
    years = np.array([item.year or usual_year for item in data.items])
    likes, users = np.bincount(entries.items, entries.is_liked, size), data.viewers + _PRIOR_USERS
    return traits | {
        "trend": 0.05 + 0.3 * traits["hot"] + 0.4 * traits["warm"] + 0.3 * traits["lasting"],
        "recent_views": _per_mille(data, 0.5 ** (ages / 0.03)),
        "liked_share": (likes + _PRIOR_USERS * entries.is_liked.mean()) / users,
        "surplus": np.bincount(entries.items, entries.levels - own_means[data.users], size) / users,
        "rise": np.log((traits["hot"] + 0.3) / (traits["lasting"] + 0.3)),
        "votes_age": (np.bincount(entries.items, ages, size) + 0.5) / (data.viewers + 1),
        "first_vote_age": first_vote_ages,
        "fame": np.log1p(data.viewers / entries.size * 100_000),
        "years_old": np.log(np.maximum(this_year - years, 0) + 2),
    }


def _next_likes(data: TrainingData, older: Array) -> Array:
    """What users like next when their history is about so long. Newcomers start with other movies than regulars."""
    recent = data.entries.is_liked * 0.5 ** (data.ages / 0.15)
    nearness = (np.exp(-np.square(np.log((older + 8) / (size + 18))) / 0.8) for size in HISTORY_SIZES)
    return np.array([_per_mille(data, recent * near) for near in nearness], np.float32)


def _per_mille(data: TrainingData, weights: Array) -> Array:
    sums = np.bincount(data.entries.items, weights, len(data.items))
    shares: Array = 1000 * sums / (sums.sum() or 1)
    return shares
