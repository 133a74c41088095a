from contextlib import nullcontext

import pytest

from reelrank.features.experiments import jobs
from reelrank.features.experiments.decide import evaluator
from reelrank.runtime import Runtime


@pytest.fixture(autouse=True)
def _no_spark_unless_lent(monkeypatch):
    def refuse(*_):
        raise AssertionError("Spark was started with nothing to do")

    monkeypatch.setattr(Runtime, "spark", refuse)


@pytest.fixture
def set_clock(monkeypatch):
    """Of the evaluator and the jobs."""

    def use(clock):
        for module in evaluator, jobs:
            monkeypatch.setattr(module, "now_ms", clock)

    return use


@pytest.fixture
def with_spark(spark, monkeypatch):
    """Runs one job with the tests' Spark. Any other that asks for a session fails."""

    def run(job, runtime, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(Runtime, "spark", lambda *_: nullcontext(spark))
            return job(runtime, *arguments)

    return run
