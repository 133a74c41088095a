import json
from contextlib import nullcontext

import numpy as np
import pytest
from click.testing import CliRunner

from reelrank.app import load_settings
from reelrank.cli.main import cli
from reelrank.domain.events import EventType, checked_event
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.times import now_ms
from reelrank.features.recommend import jobs, storage
from reelrank.features.recommend.fitting.counters import BlendSums
from reelrank.features.recommend.fitting.selection import FITTERS
from reelrank.features.recommend.models.als import preferences
from reelrank.features.recommend.registry import Registry
from reelrank.features.recommend.training.corpus import open_corpus
from reelrank.warehouse.master import MasterData
from tests.features.recommend.clubs import MOVIES, START_MS, VOTES, fitted, history_of, memory_data
from tests.features.recommend.suite import DiscerningSuite, listed
from tests.support.loading import load


@pytest.fixture(scope="module")
def corpus(spark, tmp_path_factory):
    settings = load_settings(home=tmp_path_factory.mktemp("clubs"), buckets=1)
    superseded = [("user-0", "W20", 5.0, 1), ("user-0", "W20", None, 2), ("user-0", "uncatalogued", 5.0, 1)]
    load(MasterData(settings), MOVIES, VOTES + superseded)
    with open_corpus(spark, settings) as corpus:
        yield corpus


@pytest.fixture(scope="module")
def trained(corpus):
    return fitted("als", corpus.whole, corpus.past, [])


@pytest.fixture
def reelrank(settings, spark, monkeypatch):
    """The real commands, on the tests' own Spark."""
    for command in "train", "evaluate":
        monkeypatch.setattr(f"reelrank.cli.{command}.spark_session", lambda *_: nullcontext(spark))

    def run(*arguments):
        result = CliRunner().invoke(cli, ["--home", str(settings.home), *arguments], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout) if "--json" in arguments else result.stdout

    return run


class TestAls(DiscerningSuite):
    def test_folding_in_finds_the_user_that_fits_best(self, trained):
        model, movie_ids, _ = trained
        history = history_of({"H1": 5.0, "H2": 3.0, "R4": 1.0}, movie_ids)
        given, choice, factors = np.zeros(len(movie_ids)), FITTERS["als"].choices[0], model.arrays["factors"]
        given[history.items] = preferences(history)
        # The loss of implicit ALS, as one least-squares problem over all movies.
        weights = np.sqrt(1 + choice["alpha"] * np.abs(given))
        rows = np.vstack([factors * weights[:, None], np.sqrt(2 * choice["regularisation"]) * np.eye(choice["rank"])])
        user = np.linalg.lstsq(rows, np.r_[weights * (given > 0), np.zeros(choice["rank"])])[0]
        assert model.scores(history, given == 0) == pytest.approx(factors @ user, abs=1e-4)


def test_spark_sums_the_winning_votes_without_those_held_out(corpus):
    expected, cases = (whole := memory_data()).past_and_cases()
    assert {item.movie_id: item[1:] for item in corpus.whole.items} == {item.movie_id: item[1:] for item in whole.items}
    assert len(corpus.cases) == len(cases)
    order = [[item.movie_id for item in whole.items].index(item.movie_id) for item in corpus.past.items]
    counter = BlendSums(len(order), len(order), (START_MS + 1000,))
    sums, expected_sums = corpus.past.total(counter), expected.total(counter)
    for name in "pairs", "sequels":
        assert sums[name] == pytest.approx(expected_sums[name][np.ix_(order, order)], abs=1e-4)
    assert sums["eras"] == pytest.approx(expected_sums["eras"][:, order])


def test_the_first_model_goes_live_with_streamed_votes_and_a_worse_one_does_not(reelrank, settings, master, site):
    load(master, MOVIES, VOTES[:-30])
    site.send(*VOTES[-30:])
    first = reelrank("train", "--json")
    assert (first["version"], first["promoted"], first["better"]) == ("blend-1", True, True)
    version = (registry := Registry(settings)).live()
    assert version.data["entries"] == len(VOTES)
    assert [sum(offsets.values()) for offsets in version.data["offsets"].values()] == [30]
    assert {movie_id[0] for movie_id in listed(storage.load(registry.folder(version)), {"R1": 5.0}, 3)} == {"R"}

    assert "popularity-2 is registered but not live" in reelrank("train", "--model", "popularity")
    assert registry.live() == version
    assert registry.find("popularity-2").scores["ndcg"] < version.scores["ndcg"]


def test_evaluate_prints_a_row_for_each_model_best_first(reelrank, corpus, master, monkeypatch):
    load(master, MOVIES, VOTES[:1])
    monkeypatch.setattr(jobs, "open_corpus", lambda *_: nullcontext(corpus))
    heading, best, worst, _ = reelrank("evaluate", "--model", "popularity", "--model", "cooccurrence").splitlines()
    assert heading.split() == ["model", "NDCG@10", "recall@20", "coverage", "popularity", "bias"]
    assert (best.split()[0], worst.split()[0], best.count("±")) == ("cooccurrence", "popularity", 4)


def test_an_empty_home_ends_cleanly_and_a_few_watches_are_enough(reelrank, settings, site):
    nothing = reelrank("train", "--json")
    assert (nothing["version"], nothing["promoted"], nothing["better"]) == (None, False, False)
    assert "Too little" in reelrank("evaluate")

    watches = [("ann", "a"), ("ann", "b"), ("bob", "a"), ("bob", "b"), ("cy", "c")]
    site.log.send([checked_event(EventType.WATCH, *pair, scale=HALF_STARS, received_ms=now_ms()) for pair in watches])
    outcome = reelrank("train", "--json", "--no-promote")
    assert (outcome["promoted"], outcome["better"], outcome["scores"]) == (False, True, {})
    assert (registry := Registry(settings)).live() is None
    assert list(listed(storage.load(registry.folder(registry.find("blend-1"))), {"a": 5.0})) == ["b", "c"]
