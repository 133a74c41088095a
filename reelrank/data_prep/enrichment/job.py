"""One run of enrichment."""

import logging
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from typing import Any, NamedTuple, get_args

from reelrank.data_prep.enrichment.asking import ask, cause, choose
from reelrank.data_prep.enrichment.cache import LookupCache, Outcome
from reelrank.data_prep.enrichment.found_movies import candidate_ids, links_to_look_up, load_found_movies
from reelrank.data_prep.enrichment.http_step import HttpStep
from reelrank.data_prep.enrichment.step import Step, Subject
from reelrank.domain.errors import ReelrankError
from reelrank.domain.wording import counted
from reelrank.monitoring.runs import exclusive_run
from reelrank.runtime import Runtime
from reelrank.settings import Settings

logger = logging.getLogger(__name__)

ENTRY_POINT_GROUP = "reelrank.enrichers"


class EnrichReport(NamedTuple):
    steps: dict[str, dict[str, Any]]  # by name: the count of each outcome, and any `warning`
    movies_added: int


def enrich(runtime: Runtime, *, refresh: bool = False) -> EnrichReport:
    if not (makers := _step_makers(runtime.settings, lambda link: links_to_look_up(runtime.master, link))):
        return EnrichReport({}, 0)
    master, database = runtime.master, runtime.database
    cache, candidates = LookupCache(database, refresh=refresh), partial(candidate_ids, master, runtime.log)
    with exclusive_run(database, "enrich") as run:
        steps = {}
        for name, make in makers.items():
            if result := _run_step(cache, name, make, candidates, runtime.settings.enrich_limit):
                steps[name] = result
                run.note(steps=steps)
                if result["warning"]:
                    logger.warning("Warning from the step %s: %s.", name, result["warning"])
        report = EnrichReport(steps, load_found_movies(master, cache))
        run.note(**report._asdict())
    return report


def _run_step(
    cache: LookupCache,
    name: str,
    make: Callable[[], Step | None],
    candidates: Callable[[Subject], Iterator[list[str]]],
    limit: int,
) -> dict[str, Any] | None:
    nothing = {outcome.value: 0 for outcome in Outcome}
    try:
        step = make()
    except Exception as error:  # a third party's code can raise anything
        return nothing | {"warning": f"it cannot start: {cause(error)}"}
    if step is None:
        return None
    links = step.links if isinstance(step, HttpStep) else None
    ids = candidates(step.subject) if links is None else [list(links)]
    if chosen := choose(cache, name, step.subject, ids, limit):
        logger.info("Asking the step %s about %s", name, counted(len(chosen), "id"))
    outcomes, warning = ask(cache, name, step, chosen)
    return nothing | dict(outcomes) | {"warning": warning}


def _step_makers(
    settings: Settings, links_of: Callable[[str], Mapping[str, str]]
) -> dict[str, Callable[[], Step | None]]:
    """By the name under which their answers are kept. Making one may raise anything."""
    urls = {"movie": settings.enrich_movie_url, "user": settings.enrich_user_url}
    tokens = {"movie": token.get_secret_value()} if (token := settings.enrich_movie_token) else {}
    built_in: dict[str, Callable[[], Step | None]] = {
        f"http:{subject}": partial(HttpStep, subject, url.get_secret_value(), tokens.get(subject), links_of)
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
