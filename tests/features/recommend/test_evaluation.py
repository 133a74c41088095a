import numpy as np
import pytest

from reelrank.domain.scale import HALF_STARS
from reelrank.domain.votes import vote_version
from reelrank.features.recommend.fitting.data import Case, Item
from reelrank.features.recommend.fitting.metrics import measure
from reelrank.features.recommend.fitting.selection import FITTERS, judge
from reelrank.features.recommend.history import History, merge_versions
from reelrank.features.recommend.registry import POPULARITY, Version
from tests.features.recommend.clubs import memory_data


def test_a_rating_wins_over_a_watch_and_a_withdrawal_does_not():
    votes = {
        "a": vote_version(1, 0),
        "b": vote_version(9, None),
        "c": vote_version(9, None),
        "unknown": vote_version(5, 9),
    }
    versions = merge_versions(votes, {"a": vote_version(7, 0), "b": vote_version(3, 0)})
    history = History.of(versions, {"a": 0, "b": 1, "c": 2}, HALF_STARS)
    assert (history.items.tolist(), history.times_ms.tolist(), history.strengths.tolist()) == ([1, 0], [3, 1], [1, 0])


def test_entries_of_one_instant_share_an_age_and_the_newest_fifth_is_held_out():
    times = [5, 9, 5, 5, 1, 8, 0, 0, 0, 0]
    history = History.from_arrays(np.arange(10), np.array([vote_version(time, 9) for time in times]), HALF_STARS)
    assert history.ages.tolist() == [0, 1, 3, 3, 3, 5, 7.5, 7.5, 7.5, 7.5]
    past, newest = history.split()
    assert (newest.items.tolist(), past.size) == ([1, 5], 8)


def test_the_measures_of_a_worked_example():
    items = [Item(str(item), 10 - item, None, []) for item in range(10)]
    cases = [Case(None, np.array([1, 9])), Case(None, np.array([4]))] * 10
    scores = measure([np.array([0, 1, 2])] * 20, cases, items)
    ndcg = (1 / np.log2(3)) / (1 + 1 / np.log2(3))
    expected = {"ndcg": ndcg / 2, "ndcg_error": ndcg / 2 / 19**0.5, "recall": 0.25, "coverage": 0.3}
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-5)
    assert scores["popularity_bias"] == pytest.approx(0.9 - (0.5 + 0.6) / 2)
    assert measure([np.array([0])], cases[:1], items) == {}


def live(model, **scores):
    return Version(f"{model}-1", model, 0, FITTERS[model].choices[0] if model in FITTERS else {}, {}, scores)


@pytest.mark.parametrize(
    ("model", "rival", "is_better"),
    [
        ("popularity", None, True),
        ("cooccurrence", POPULARITY, True),
        ("popularity", live("cooccurrence", ndcg=0.0, ndcg_error=0.0), False),  # today's split decides
        ("cooccurrence", live("cooccurrence", ndcg=0.1, ndcg_error=0.01), True),
        ("cooccurrence", live("cooccurrence", ndcg=0.95, ndcg_error=0.01), False),
        ("cooccurrence", live("outside"), False),
    ],
)
def test_a_worse_model_is_not_promoted(model, rival, is_better):
    past, cases = memory_data().past_and_cases()
    trial = FITTERS[model].trial(past, cases)
    assert judge(model, trial, measure(trial.lists, cases, past.items), rival, past, cases).is_better is is_better
