"""Each model that is fitted without Spark. ALS takes the same suite in test_training.py."""

import zlib

import numpy as np
import pytest
from scipy.sparse import csr_array

from reelrank.domain.errors import ReelrankError
from reelrank.domain.movies import Movie
from reelrank.domain.times import DAY_MS
from reelrank.features.recommend.fitting import counters
from reelrank.features.recommend.fitting.blend import Example, fit_trees
from reelrank.features.recommend.fitting.selection import FITTERS
from reelrank.features.recommend.fitting.signals import ease
from reelrank.features.recommend.models import MODELS
from reelrank.features.recommend.models.base import best
from reelrank.features.recommend.models.blend import calibrated, load_trees
from reelrank.features.recommend.models.signals import FEATURES
from reelrank.features.recommend.versions import storage
from tests.features.recommend.clubs import fitted, memory_data, on_clubs
from tests.features.recommend.suite import DiscerningSuite, ModelSuite, PersonalSuite, listed


@pytest.fixture
def trained(request):
    return on_clubs(request.cls.model)


def on_votes(model, votes):
    data = memory_data(votes, [Movie(movie_id, movie_id) for _, movie_id, _, _ in votes])
    return fitted(model, data)


class TestPopularity(ModelSuite):
    model = "popularity"

    def test_a_like_counts_one_a_middling_rating_a_half_and_a_dislike_nothing(self):
        votes = [("u", "a", 3.0, 0), ("v", "b", 4.0, 0), *((user, "c", 1.0, 0) for user in "uvw")]
        assert listed(on_votes(self.model, votes), {}) == {"b": 1, "a": 0.5, "c": 0}


class TestTrending(ModelSuite):
    model = "trending"

    def test_a_vote_halves_in_thirty_days(self):
        votes = [("u", "new", 5.0, 60 * DAY_MS), *((user, "old", 5.0, 0) for user in "uvw")]
        assert listed(on_votes(self.model, votes), {}) == {"new": 1, "old": 0.75}


class TestExactCooccurrence(PersonalSuite):
    model = "cooccurrence-exact"

    def test_a_3_on_a_movie_seen_10_times_with_one_whose_total_is_121(self):
        # 50 users saw j: 10 of them with i, 40 with k and 21 with l. 50 + 10 + 40 + 21 = 121.
        viewers = {"j": range(50), "i": range(10), "k": range(10, 50), "l": range(21)}
        votes = [(str(user), movie_id, 4.0, 0) for movie_id, users in viewers.items() for user in users]
        assert listed(on_votes(self.model, votes), {"i": 3.0})["j"] == pytest.approx(3 * 10 / 121)


class TestCooccurrence(DiscerningSuite):
    model = "cooccurrence"

    def test_one_user_is_too_little_support(self):
        seen = {"u": ["hit", "classic", "oddity"], "v": ["hit", "classic"], "w": ["classic"]}
        votes = [(user, movie_id, 5.0, 0) for user, own in seen.items() for movie_id in own]
        assert listed(on_votes(self.model, votes), {"hit": 5.0}) == {"classic": pytest.approx(2 / 6**0.5), "oddity": 0}

    def test_only_the_newest_entries_of_a_heavy_user_make_pairs(self, monkeypatch):
        monkeypatch.setattr(counters, "MAX_PAIRED", 3)
        data = memory_data([("u", f"H{number}", 5.0, number) for number in range(10)])
        pairs = data.total(counters.Pairs(10))
        assert pairs.sum() == 9
        assert {data.items[item].movie_id for item in np.flatnonzero(pairs.diagonal())} == {"H7", "H8", "H9"}


class TestBlend(DiscerningSuite):
    model = "blend"

    def test_the_latest_like_counts_most(self, trained):
        def place_of_horror(ratings):
            return np.mean([place for place, key in enumerate(listed(trained, ratings, 50)) if key[0] == "H"][:10])

        horror, romance = ({f"{club}{number}": 5.0 for number in range(2, 7)} for club in "HR")
        assert place_of_horror(romance | horror) < place_of_horror(horror | romance)

    def test_it_knows_what_comes_next(self):
        parts = ["first", "second", "third"]
        votes = [(str(user), part, 5.0, user * DAY_MS + step) for user in range(9) for step, part in enumerate(parts)]
        model, movie_ids, *_ = on_votes(self.model, votes)
        likeness = dict(zip(movie_ids, model.likeness(movie_ids.index("second")), strict=True))
        assert likeness["third"] > likeness["first"] > 0

    @pytest.mark.parametrize("shape", [(40, 6), (6, 40)])
    def test_ease_is_a_ridge_regression_of_each_item_on_the_others(self, shape):
        seen = (np.random.default_rng(0).random(shape) < 0.4).astype(np.float32)
        weights, others = ease(csr_array(seen), 3), seen[:, 1:]
        expected = np.linalg.solve(others.T @ others + 3 * np.eye(shape[1] - 1), others.T @ seen[:, 0])
        assert weights[:, 0] == pytest.approx([0, *expected], abs=1e-5)

    def test_its_trees_learn_what_no_straight_line_can(self):
        lists = np.random.default_rng(0).normal(5, 3, size=(900, 10, len(FEATURES))).astype(np.float32)
        wanted = np.abs(lists[:, :, list(FEATURES).index("fame")] - 5).argmax(axis=1)
        examples = [Example(features, np.arange(10) == one, 1, 0) for features, one in zip(lists, wanted, strict=True)]
        scores = load_trees(fit_trees(examples[:800])["trees"])(lists[800:].reshape(1000, -1)).reshape(100, 10)
        assert (scores.argmax(axis=1) == wanted[800:]).mean() > 0.6

    def test_calibration_gives_a_genre_its_share_and_keeps_the_order_otherwise(self):
        scores, genres = -np.arange(8) / 10, (np.arange(8) >= 5)[:, None].astype(np.float32)
        assert calibrated(scores, genres, np.array([0.5]), 2, 6).tolist() == [0, 5, 1, 6, 2, 7]
        assert calibrated(scores, genres, np.array([0.0]), 2, 6).tolist() == list(range(6))


def test_every_model_has_a_fitter():
    assert {name: fitter.model for name, fitter in FITTERS.items()} == MODELS


@pytest.mark.parametrize("model", sorted(MODELS.keys() - {"als"}))
def test_one_vote_is_enough_to_fit(model):
    assert list(listed(on_votes(model, [("u", "only", 1.0, 0)]), {})) == ["only"]


def test_a_pickle_is_refused_even_with_a_true_checksum(tmp_path):
    storage.save(on_clubs("popularity"), tmp_path / "model")
    array, contents = tmp_path / "model" / "popularity.npy", tmp_path / "model" / "model.json"
    checksum = zlib.crc32(array.read_bytes())
    np.save(array, np.array([{}], object))
    contents.write_text(contents.read_text().replace(str(checksum), str(zlib.crc32(array.read_bytes()))))
    with pytest.raises(ReelrankError, match="allow_pickle"):
        storage.load(tmp_path / "model")


@pytest.mark.parametrize("count", [1, 20, 900, 5000])
@pytest.mark.parametrize("slope", [-1, 0, 1])
def test_the_best_are_the_start_of_a_full_sort(count, slope):
    random = np.random.default_rng(count)
    scores = random.integers(0, 50, 3000) + slope * (np.arange(3000) // 100)
    is_open = random.random(3000) < 0.7
    expected = sorted(np.flatnonzero(is_open), key=lambda item: (-scores[item], item))[:count]
    assert best(scores, is_open, count).tolist() == expected
