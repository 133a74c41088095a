"""What every model must do. A model's tests inherit these, and give the fixture `trained`, fitted on the clubs."""

import numpy as np

from reelrank.features.recommend.versions import storage
from tests.features.recommend.clubs import MOVIES, history_of

HORROR_FAN = {"H3": 5.0, "H7": 4.0, "H1": 4.5}


def listed(trained, ratings, count=10, allowed=lambda movie_id: True):
    """Scores by movie id, best first."""
    model, movie_ids, *_ = trained
    is_allowed = np.array([allowed(movie_id) for movie_id in movie_ids])
    items, scores = model.recommend(history_of(ratings, movie_ids), is_allowed, count)
    return {movie_ids[item]: score for item, score in zip(items, scores, strict=True)}


class ModelSuite:
    def test_it_lists_every_unseen_movie_best_first(self, trained):
        found = listed(trained, HORROR_FAN | {"W0": 1.0}, 1000)
        assert found.keys() == {movie.movie_id for movie in MOVIES} - {*HORROR_FAN, "W0"}
        assert np.isfinite(scores := list(found.values())).all()
        assert scores == sorted(scores, reverse=True)

    def test_a_short_list_is_the_start_of_a_long_one(self, trained):
        assert list(listed(trained, HORROR_FAN, 5)) == list(listed(trained, HORROR_FAN, 60))[:5]

    def test_a_filter_applies_before_the_cut(self, trained):
        assert [key[0] for key in listed(trained, HORROR_FAN, 10, lambda key: key[0] == "W")] == ["W"] * 10
        assert listed(trained, HORROR_FAN, 10, lambda _: False) == {}

    def test_a_user_who_likes_nothing_gets_a_full_list(self, trained):
        assert len(listed(trained, {})) == len(listed(trained, {"H0": 0.5})) == 10

    def test_it_scores_the_same_from_its_files(self, trained, tmp_path, monkeypatch):
        monkeypatch.setattr(storage, "MAPPED_BYTES", 500)
        storage.save(trained, tmp_path / "model")
        assert listed(storage.load(tmp_path / "model"), HORROR_FAN) == listed(trained, HORROR_FAN)
        assert not any(b"user-" in path.read_bytes() for path in (tmp_path / "model").iterdir())


class PersonalSuite(ModelSuite):
    def test_each_club_gets_its_own_movies(self, trained):
        for club in "HRW":
            found = listed(trained, {f"{club}{number}": 5.0 for number in (3, 7, 1)}, 5)
            assert sum(movie_id[0] == club for movie_id in found) >= 4

    def test_the_reason_for_a_movie_is_one_of_its_club(self, trained):
        model, movie_ids, *_ = trained
        history = history_of({"H1": 5.0, "R1": 5.0}, movie_ids)
        influence = model.influence(history, np.arange(2), np.array([movie_ids.index("H0"), movie_ids.index("R0")]))
        assert [movie_ids[item] for item in history.items[influence.argmax(axis=0)]] == ["H1", "R1"]

    def test_a_movie_is_most_like_those_of_its_club(self, trained):
        model, movie_ids, *_ = trained
        closest = np.argsort(-model.likeness(movie_ids.index("W2")))[:4]
        assert {movie_ids[item][0] for item in closest} == {"W"}


class DiscerningSuite(PersonalSuite):
    def test_one_star_does_not_promote_lookalikes(self, trained):
        def place_of_westerns(ratings):
            found = list(listed(trained, HORROR_FAN | ratings, 1000, lambda key: key != "W0"))
            return np.mean([found.index(f"W{number}") for number in range(1, 6)])

        assert place_of_westerns({"W0": 5.0}) < place_of_westerns({}) <= place_of_westerns({"W0": 1.0})
