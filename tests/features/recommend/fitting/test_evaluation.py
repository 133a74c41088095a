import numpy as np
import pytest

from reelrank.domain.movies import Movie
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.votes import vote_version
from reelrank.features.recommend.fitting.data import Case, cut
from reelrank.features.recommend.fitting.metrics import measure, measure_lists, tastes
from reelrank.features.recommend.fitting.selection import FITTERS, judge
from reelrank.features.recommend.inputs.history import History, merge_versions
from reelrank.features.recommend.lists.catalogue import Catalogue
from reelrank.features.recommend.versions.registry import POPULARITY, Version
from reelrank.serving.schema.user_rows import Layers, Pack
from tests.features.recommend.clubs import MOVIES, VOTES, memory_data, on_clubs


def test_a_rating_wins_over_a_watch_and_a_withdrawal_does_not(site):
    site.publish(MOVIES, VOTES)
    catalogue = Catalogue(view := site.runtime.queries.live(), view.fields())
    packed = Pack(np.array([vote_version(1, 0), vote_version(2, 9), vote_version(5, 9)]), b"H0\nH1\nunknown")
    votes = Layers([packed], {"H1": vote_version(9, None), "H2": vote_version(9, None)})
    watches = Layers(live={"H0": vote_version(7, 0), "H1": vote_version(3, 0)})
    history = History.from_arrays(*merge_versions(catalogue.entries(votes), catalogue.entries(watches)), HALF_STARS)
    assert [catalogue.movie_ids[item] for item in history.items] == ["H1", "H0"]
    assert (history.times_ms.tolist(), history.strengths.tolist()) == ([3, 1], [1, 0])


def test_a_history_that_is_cut_off_is_the_start_of_the_whole_one():
    versions = vote_version(np.random.default_rng(0).integers(0, 9, 200), 4)
    whole, newest = (History.from_arrays(np.arange(200) - 5, versions, HALF_STARS, most) for most in (200, 30))
    assert newest.items.tolist() == whole.items[:30].tolist()


def test_entries_of_one_instant_share_an_age():
    times = [5, 9, 5, 5, 1, 8, 0, 0, 0, 0]
    history = History.from_arrays(np.arange(10), np.array([vote_version(time, 9) for time in times]), HALF_STARS)
    assert history.ages.tolist() == [0, 1, 3, 3, 3, 5, 7.5, 7.5, 7.5, 7.5]


def test_one_moment_cuts_everyone_and_a_case_is_a_later_visit():
    votes = [("old", f"H{time}", 5.0, time) for time in range(15)] + [("regular", "R0", 5.0, 15)]
    votes += [("regular", "R1", 5.0, 16), ("new", "W1", 2.0, 17), ("new", "W2", 4.0, 18), ("regular", "R2", 3.0, 19)]
    past, cases = cut(memory_data(votes))

    def names(items):
        return [past.items[item].movie_id for item in items]

    assert sorted(past.entries.times_ms) == list(range(16))
    assert sorted((names(case.past.items), names(case.wanted)) for case in cases) == [
        (["R0"], ["R1"]),
        (["W1"], ["W2"]),
    ]


@pytest.mark.parametrize("model", sorted(FITTERS.keys() - {"als"}))
def test_the_model_that_is_scored_owes_nothing_to_what_followed_the_cut(model):
    def tried(votes):
        scored = cut(data := memory_data(votes, [*MOVIES, *(Movie(f"new-{one.movie_id}") for one in MOVIES)]))
        trial = FITTERS[model].trial(data, scored)
        return scored.past, trial.choice, {name: array.tolist() for name, array in trial.model.arrays.items()}

    past, *expected = tried(VOTES)
    moment_ms = past.view.before_ms
    swap = str.maketrans("HRW", "RWH")
    others = [
        vote if vote[3] < moment_ms else (vote[0], f"new-{vote[1].translate(swap)}", 4.0, vote[3]) for vote in VOTES
    ]
    other_past, *found = tried(others)
    assert (other_past.view.before_ms, other_past.items, found) == (moment_ms, past.items, expected)


def test_the_measures_of_a_worked_example():
    visits = [(0, [1, 9]), (0, [1, 9]), (0, [1, 9]), (1, [4])]
    cases = [Case(2 * pair + user, None, np.array(wanted), 0) for pair in range(10) for user, wanted in visits]
    scores = measure_lists([np.array([0, 1, 2])] * 40, cases, viewers=10 - np.arange(10))
    ndcg = (1 / np.log2(3)) / (1 + 1 / np.log2(3))
    expected = {"users": 20, "ndcg": ndcg / 2, "ndcg_error": ndcg / 2 / 19**0.5, "recall": 0.25, "coverage": 0.3}
    assert {name: scores[name] for name in expected} == pytest.approx(expected, abs=1e-5)
    assert scores["popularity_bias"] == pytest.approx(0.9 - (0.5 + 0.6) / 2)


def test_the_measures_of_taste_tell_models_apart():
    data = memory_data()
    blend, popular, exact = (
        tastes(on_clubs(model).model, data) for model in ("blend", "popularity", "cooccurrence-exact")
    )
    assert blend["own_genre"].mean() > 0.5 > popular["own_genre"].mean()
    assert blend["disliked_genre"].max() <= 0 < exact["disliked_genre"].mean()


def live(model, data=(("cut", "2020"),), **scores):
    return Version(f"{model}-1", model, 0, FITTERS[model].choices[0] if model in FITTERS else {}, dict(data), scores)


@pytest.mark.parametrize(
    ("model", "rival", "is_better"),
    [
        ("popularity", None, True),
        ("cooccurrence", POPULARITY, True),
        ("popularity", live("cooccurrence", ndcg=0.0, ndcg_error=0.0), False),  # today's cut decides
        ("cooccurrence", live("cooccurrence", ndcg=0.1, ndcg_error=0.01), True),
        ("cooccurrence", live("cooccurrence", ndcg=0.95, ndcg_error=0.01), False),
        ("cooccurrence", live("cooccurrence", data={}, ndcg=0.95, ndcg_error=0.01), True),  # it was scored otherwise
        ("cooccurrence", live("outside"), False),
    ],
)
def test_a_worse_model_is_not_promoted(model, rival, is_better):
    scored = cut(data := memory_data())
    scores = measure(FITTERS[model].trial(data, scored).model, scored)
    assert judge(model, scores, rival, data, scored).is_better is is_better
