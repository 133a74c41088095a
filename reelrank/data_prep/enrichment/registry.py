"""The steps of a run: the built-in ones that settings turn on, and those of installed packages."""

from collections.abc import Callable
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from typing import get_args

from reelrank.data_prep.enrichment.http_step import HttpStep
from reelrank.data_prep.enrichment.step import Step, Subject
from reelrank.domain.errors import ReelrankError
from reelrank.domain.settings import Settings

ENTRY_POINT_GROUP = "reelrank.enrichers"


def step_makers(settings: Settings) -> dict[str, Callable[[], Step | None]]:
    """By the name under which their answers are kept. Making one may raise anything."""
    urls = {"movie": settings.enrich_movie_url, "user": settings.enrich_user_url}
    built_in: dict[str, Callable[[], Step | None]] = {
        f"http:{subject}": partial(HttpStep, subject, url.get_secret_value())
        for subject in get_args(Subject)
        if (url := urls[subject])
    }
    installed = sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name)
    return built_in | {entry.name: partial(_third_party_step, entry, settings) for entry in installed}


def _third_party_step(entry: EntryPoint, settings: Settings) -> Step | None:
    step: Step | None = entry.load()(settings)
    if step is not None and step.subject not in get_args(Subject):
        raise ReelrankError("its subject must be 'movie' or 'user'")
    return step
