"""Cuts everyone's history at one moment. A model learns from the past, and is judged on later visits."""

from typing import NamedTuple

import numpy as np

from reelrank.features.recommend.fitting.data import TrainingData
from reelrank.features.recommend.history import MAX_HISTORY, Array, History

SCORED_CUT = 0.8  # the share of the entries that lie before it
MAX_CASES = 4000

_VISITS = 0, 1, 3, 7, 15, 31, 63, 127  # how many of a user's entries after the cut a case knows
_LOOKAHEAD = 20  # entries
_HORIZON = 1.25  # visits end when the entries have grown by this factor


class Case(NamedTuple):
    user: int
    past: History
    wanted: Array  # the items that they liked or watched among their next entries
    end_ms: int  # the time of the last of those entries


class Cut(NamedTuple):
    past: TrainingData
    cases: list[Case]  # none if the times are too alike to cut


def cut(data: TrainingData, share: float = SCORED_CUT, most_cases: int = MAX_CASES) -> Cut:
    times_ms = data.entries.times_ms
    if not len(times_ms):
        return Cut(data, [])
    moment_ms, horizon_ms = np.quantile(times_ms, [share, min(1, share * _HORIZON)], method="higher")
    past, cases = data.before(int(moment_ms)), list[Case]()
    entries = data.entries._replace(items=past.view.places[np.argsort(data.view.places)][data.entries.items])
    visitors = np.unique(data.users[(times_ms >= moment_ms) & (times_ms <= horizon_ms)])
    for user in np.random.default_rng(0).permutation(visitors).tolist() if past.known else ():
        history = entries.part(slice(*np.searchsorted(data.users, [user, user + 1])))
        later = int((history.times_ms >= moment_ms).sum())
        for unknown in (later - known for known in _VISITS):
            if 0 < unknown < history.size and history.times_ms[unknown - 1] <= horizon_ms:
                ahead = history.part(slice(max(0, unknown - _LOOKAHEAD), unknown))
                if ahead.is_liked.any():
                    so_far = history.part(slice(unknown, unknown + MAX_HISTORY))
                    cases.append(Case(user, so_far, ahead.items[ahead.is_liked], int(ahead.times_ms[0])))
        if len(cases) >= most_cases:
            break
    return Cut(past, cases)
