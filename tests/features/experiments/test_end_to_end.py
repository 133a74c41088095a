"""Canaries of outside models, through the real routes, logs, Spark job and registry."""

from itertools import count

import pytest

from reelrank.app import create_app
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.features.experiments.jobs import update_experiment
from reelrank.features.experiments.parts import open_evaluator, open_experiments, open_launcher
from reelrank.features.recommend.parts import open_registry
from reelrank.features.recommend.versions.registry import OUTSIDE
from tests.support.films import placeholder
from tests.support.waiting import wait_until
from tests.support.web_service import web_service

MOVIE_IDS = [str(number) for number in range(60)]
POPULAR, LOVED = MOVIE_IDS[:30], MOVIE_IDS[-20:]


class Audience:
    def __init__(self, settings):
        self._app = create_app(settings)
        self._client = self._app.test_client()
        self._users = count()

    def visit(self):
        """A new user, who gets 20 movies and watches a loved one if there is one. Returns the model's label."""
        user = next(self._users)
        answer = self._client.get(f"/api/users/{user}/recommendations").json
        listed = {movie["movie_id"] for movie in answer["results"]}
        assert len(listed) == 20
        if LOVED[0] in listed:
            self._client.post("/api/watches", json={"user_id": user, "movie_id": LOVED[0]})
        return answer["model"]

    def come(self, users):
        models = {self.visit() for _ in range(users)}
        self._app.extensions["recommendations"].impression_log.flush()
        return models


@pytest.fixture
def settings(settings):
    quick = {"experiment_min_users": 20, "canary_step_requests": 10}
    return settings.model_copy(update=quick | {"canary_slow_ms": 60_000, "outside_timeout_seconds": 30})


@pytest.fixture
def start(site, runtime):
    site.publish([placeholder(movie) for movie in MOVIE_IDS], [("fan", movie, 5.0, 1) for movie in POPULAR])

    def start_with(service):
        label = open_registry(runtime).register(OUTSIDE, {"url": f"{service.url}/{{user_id}}"}).label
        times = {"window_ms": 600_000, "step_ms": 0, "limit_ms": 9 * DAY_MS}
        open_launcher(runtime).start_canary("trial", label, [40, 50], **times)
        with open_experiments(runtime).changing("trial") as trial:
            trial.salt = "the same in every run"
        audience = Audience(runtime.settings)
        wait_until(lambda: audience.visit() and service.calls, "the canary's first user")
        return label, audience

    return start_with


def test_a_broken_canary_is_rolled_back_while_everyone_gets_twenty_movies(runtime, start, monkeypatch):
    with web_service(monkeypatch, lambda _: (500, {})) as service:
        _, audience = start(service)
        assert audience.come(100) == {"popularity"}
        found = open_evaluator(runtime).check("trial")
        assert (found.status, "requests failed" in found.decisions[-1].reason) == ("rolled back", True)

        def is_left_alone():
            calls = len(service.calls)
            return audience.come(30) and len(service.calls) == calls

        wait_until(is_left_alone, "the worker to notice")
    assert open_registry(runtime).live() is None


def test_a_better_canary_is_promoted(runtime, start, with_spark, set_clock, monkeypatch):
    with web_service(monkeypatch, lambda _: (200, LOVED)) as service:
        label, audience = start(service)
        assert audience.come(100) == {"popularity", label}
        assert open_evaluator(runtime).check("trial").shares[label] == 0.5
        audience.come(60)
        set_clock(lambda: now_ms() + DAY_MS)
        found = with_spark(update_experiment, runtime, "trial")
        set_clock(now_ms)
        assert (found.status, "better" in found.decisions[-1].reason) == ("promoted", True)
        assert open_registry(runtime).live().label == label
        assert update_experiment(runtime, "trial") == found
        wait_until(lambda: audience.come(20) == {label}, "everyone to get it")
