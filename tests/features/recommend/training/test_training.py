from collections import Counter
from contextlib import nullcontext

import numpy as np
import pytest

from reelrank.app import load_settings, open_runtime
from reelrank.domain.events import EventType, checked_event
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.times import now_ms
from reelrank.features.recommend import jobs
from reelrank.features.recommend.fitting.counters import Pairs
from reelrank.features.recommend.fitting.data import cut
from reelrank.features.recommend.fitting.fitters import Trial
from reelrank.features.recommend.fitting.selection import FITTERS
from reelrank.features.recommend.models.classic import preferences
from reelrank.features.recommend.training.corpus import open_corpus
from reelrank.features.recommend.versions import storage
from reelrank.runtime import Runtime
from tests.features.recommend.clubs import MOVIES, VOTES, history_of, memory_data
from tests.features.recommend.suite import DiscerningSuite, listed
from tests.support.commands import invoke, invoke_json
from tests.support.loading import load


@pytest.fixture(scope="module")
def corpus(spark, tmp_path_factory):
    settings = load_settings(home=tmp_path_factory.mktemp("clubs"), buckets=1)
    superseded = [("user-0", "W20", 5.0, 1), ("user-0", "W20", None, 2), ("user-0", "uncatalogued", 5.0, 1)]
    with open_runtime(settings) as runtime:
        load(runtime.master, MOVIES, VOTES + superseded)
        with open_corpus(
            spark, runtime.master, [], settings.kinds, settings.model_movies, settings.model_sample
        ) as corpus:
            yield corpus


@pytest.fixture(scope="module")
def trained(corpus):
    return FITTERS["als"].fit(corpus.data, Trial(FITTERS["als"].choices[0], None))


@pytest.fixture(autouse=True)
def _commands_share_spark(spark, monkeypatch):
    monkeypatch.setattr(Runtime, "spark", lambda *_: nullcontext(spark))


class TestAls(DiscerningSuite):
    def test_folding_in_finds_the_user_that_fits_best(self, trained):
        model, movie_ids, *_ = trained
        history = history_of({"H1": 5.0, "H2": 3.0, "R4": 1.0}, movie_ids)
        given, choice, factors = np.zeros(len(movie_ids)), FITTERS["als"].choices[0], model.arrays["factors"]
        given[history.items] = preferences(history)
        # The loss of implicit ALS, as one least-squares problem over all movies.
        weights = np.sqrt(1 + choice["alpha"] * np.abs(given))
        rows = np.vstack([factors * weights[:, None], np.sqrt(2 * choice["regularisation"]) * np.eye(choice["rank"])])
        user = np.linalg.lstsq(rows, np.r_[weights * (given > 0), np.zeros(choice["rank"])])[0]
        assert model.scores(history) == pytest.approx(factors @ user, abs=1e-4)


def test_spark_sums_the_winning_votes_from_before_the_cut(corpus):
    def by_id(data):
        movie_ids, pairs = [item.movie_id for item in data.items], data.total(Pairs(data.known))
        return {(movie_ids[one], movie_ids[other]): pairs[one, other] for one, other in np.argwhere(pairs)}

    (past, cases), (expected_past, expected_cases) = cut(corpus.data), cut(expected := memory_data())
    assert set(map(str, corpus.data.items)) == set(map(str, expected.items))
    assert (len(cases), by_id(past)) == (len(expected_cases), by_id(expected_past))
    assert past.total(Pairs(past.known)).trace() == past.entries.size < len(VOTES)


def test_the_sample_is_of_whole_users(spark, settings, master):
    load(master, MOVIES, VOTES)
    with open_corpus(spark, master, [], settings.kinds, 8000, len(VOTES) // 3) as (data, source):
        assert 20 < source["users"] < 60
        assert np.bincount(data.users).min() >= min(Counter(user for user, *_ in VOTES).values())


def test_the_first_model_goes_live_with_streamed_votes_and_a_worse_one_does_not(settings, master, registry, site):
    load(master, MOVIES, VOTES[:-30])
    site.send(*VOTES[-30:])
    first = invoke_json(settings, "train")
    assert (first["version"], first["promoted"], first["better"]) == ("blend-1", True, True)
    version = registry.live()
    assert version.data["entries"] == len(VOTES)
    assert [sum(offsets.values()) for offsets in version.data["offsets"].values()] == [30]
    assert {movie_id[0] for movie_id in listed(storage.load(registry.folder(version)), {"R1": 5.0}, 3)} == {"R"}

    assert "popularity-2 is registered but not live" in invoke(settings, "train", "--model", "popularity").stdout
    assert registry.live() == version
    assert registry.find("popularity-2").scores["ndcg"] < version.scores["ndcg"]


def test_evaluate_prints_a_row_for_each_model_best_first(settings, corpus, master, monkeypatch):
    load(master, MOVIES, VOTES[:1])
    monkeypatch.setattr(jobs, "open_corpus", lambda *_: nullcontext(corpus))
    table = invoke(settings, "evaluate", "--model", "popularity", "--model", "cooccurrence").stdout
    heading, best, worst, *_, ratings = table.splitlines()
    assert (ratings.split()[:3], "over 27 users" in ratings) == (["Predicted", "ratings:", "RMSE"], True)
    assert heading.split() == ["model", "NDCG@10", "recall@20", "coverage", "popularity", "bias"]
    assert all(name in table for name in ("narrow taste", "little known hits", "loose reasons", "chance words"))
    assert (best.split()[0], worst.split()[0], best.count("±")) == ("cooccurrence", "popularity", 4)


def test_an_empty_home_ends_cleanly_and_a_few_watches_are_enough(settings, registry, site):
    nothing = invoke_json(settings, "train")
    assert (nothing["version"], nothing["promoted"], nothing["better"]) == (None, False, False)
    assert "Too little" in invoke(settings, "evaluate").stdout

    watches = [("ann", "a"), ("ann", "b"), ("bob", "a"), ("bob", "b"), ("cy", "c")]
    site.log.send([checked_event(EventType.WATCH, *pair, scale=HALF_STARS, received_ms=now_ms()) for pair in watches])
    outcome = invoke_json(settings, "train", "--no-promote")
    assert (outcome["promoted"], outcome["better"], outcome["scores"]) == (False, True, {})
    assert registry.live() is None
    assert list(listed(storage.load(registry.folder(registry.find("blend-1"))), {"a": 5.0})) == ["b", "c"]
