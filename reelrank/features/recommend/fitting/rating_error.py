"""How far predicted ratings are from those that users went on to give."""

import numpy as np

from reelrank.domain.scale import Scale
from reelrank.features.recommend.fitting.data import MAX_CASES, TrainingData
from reelrank.features.recommend.fitting.metrics import MIN_USERS
from reelrank.features.recommend.fitting.ratings import Ratings, fit_ratings, ratings_of
from reelrank.features.recommend.inputs.history import Array, History
from reelrank.features.recommend.models.ratings import DAMPING

_FEWEST_KNOWN, _MOST_ASKED = 5, 50  # of a user's ratings
_ROUNDS = 10


def rating_errors(data: TrainingData, past: TrainingData, scale: Scale) -> dict[str, float]:
    """The RMSE of the model, with its standard error, and that of damped biases. Empty if there are too few users."""
    cases = _cases(data, past)
    if len(cases) < MIN_USERS or (model := fit_ratings(past, len(past.items))) is None:
        return {}
    usual = _usual_levels(ratings_of(past))

    def by_biases(known: History, items: Array) -> Array:
        levels: Array = usual[items] + (known.levels - usual[known.items]).sum() / (known.size + DAMPING)
        return levels.clip(0, 1)

    sizes, width = np.array([asked.size for _, asked in cases]), scale.maximum - scale.minimum
    squares, peer_squares = (
        np.array([np.square(width * (predict(known, asked.items) - asked.levels)).sum() for known, asked in cases])
        for predict in (model.predict, by_biases)
    )
    rmse, peer = np.sqrt(squares.sum() / sizes.sum()), np.sqrt(peer_squares.sum() / sizes.sum())
    # Users are independent, and their ratings are not.
    error = np.linalg.norm(squares - sizes * rmse**2) / sizes.sum() / (2 * rmse or 1)
    found = {"users": len(cases), "rmse": rmse, "rmse_error": error, "biases_rmse": peer}
    return {name: round(float(value), 5) for name, value in found.items()}


def _cases(data: TrainingData, past: TrainingData) -> list[tuple[History, History]]:
    """A user's ratings up to the middle of their later ones, and those that came next."""
    users, entries, cases = data.users[data.is_rated], data.entries_as_in(past).part(data.is_rated), []
    is_later = entries.times_ms >= past.view.before_ms
    for user in np.random.default_rng(0).permutation(np.unique(users[is_later])).tolist():
        own = slice(*np.searchsorted(users, [user, user + 1]))
        history, unknown = entries.part(own), (int(is_later[own].sum()) + 1) // 2
        if history.size - unknown >= _FEWEST_KNOWN:
            cases.append(
                (history.part(slice(unknown, None)), history.part(slice(max(0, unknown - _MOST_ASKED), unknown)))
            )
        if len(cases) == MAX_CASES:
            break
    return cases


def _usual_levels(ratings: Ratings) -> Array:
    """The mean, plus each movie's damped bias."""
    mean, by_user = ratings.levels.mean(), np.zeros(ratings.shape[0])
    for _ in range(_ROUNDS):
        usual: Array = mean + ratings.by_item(ratings.levels - mean - by_user[ratings.users]) / (
            ratings.by_item() + DAMPING
        )
        by_user = ratings.by_user(ratings.levels - usual[ratings.items]) / (ratings.by_user() + DAMPING)
    return usual
