"""What `FEATURE` has the rest of reelrank call."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from reelrank.db.documents import Document
from reelrank.db.job_queue import JobQueue
from reelrank.domain.erasure import owner_of
from reelrank.domain.errors import InvalidEvent, ReelrankError, Unavailable
from reelrank.domain.times import day_of, days_ago_ms, format_timestamp
from reelrank.eventlog.base import EventsLost, Record
from reelrank.feature import DashboardData, Erasure, Tick
from reelrank.features.recommend import IMPRESSIONS, RETRAIN
from reelrank.features.recommend.impressions.failures import FailureWatch, failing_model
from reelrank.features.recommend.impressions.log import decode_impression
from reelrank.features.recommend.parts import (
    open_archive,
    open_recommender,
    open_registry,
    open_traffic_split,
    stored_archive,
)
from reelrank.features.recommend.settings import RecommendationSettings
from reelrank.features.recommend.versions.registry import POPULARITY
from reelrank.monitoring.problems import Problem
from reelrank.monitoring.runs import Run
from reelrank.runtime import Runtime
from reelrank.serving.schema.generation_pointer import Generations
from reelrank.system.supervisor import Supervisor

logger = logging.getLogger(__name__)

_CHARTED_VERSIONS = 12


def dashboard(runtime: Runtime) -> DashboardData:
    def read() -> dict[str, Any]:
        registry = open_registry(runtime)
        models = [{"label": one.label, "scores": one.scores} for one in registry.versions()[-_CHARTED_VERSIONS:]]
        return {"live_model": registry.live_label(), "models": models}

    return DashboardData({"live_model": None, "models": []}, read)


def failure_watch(runtime: Runtime) -> Tick:
    return FailureWatch(runtime.database, open_registry(runtime), runtime.topic(IMPRESSIONS)).tick


def problems(runtime: Runtime) -> Iterator[Problem]:
    return failing_model(runtime.database, open_registry(runtime))


def train(runtime: Runtime, _: Run) -> object:
    """A new live model would end a running canary, so the new version then waits in the registry."""
    return runtime.run_command("train", *(["--no-promote"] if open_traffic_split(runtime).models_in_use() else []))


def outdated_models(runtime: Runtime) -> Tick:
    """Has those in use trained again. Any other may never serve, and waits until it is put to use."""
    from reelrank.features.recommend.versions import storage  # `status` need not wait for the models

    registry, split, queue = open_registry(runtime), open_traffic_split(runtime), JobQueue(runtime.database)
    current = {POPULARITY.label}

    def look() -> None:
        with suppress(Unavailable):  # a problem of its own
            for label in {registry.live_label(), *split.models_in_use()} - current:
                if not storage.is_outdated(registry.folder(registry.find(label))):
                    current.add(label)
                elif not Generations(runtime.store).needs_rebuild():  # which comes first, since pages wait for it
                    queue.ask_unless_pending(RETRAIN, label)

    return look


def retrain(runtime: Runtime, label: str) -> list[str] | None:
    is_kept = label in {version.label for version in open_registry(runtime).versions()}
    return ["train", "--again", label] if is_kept else None


def preload(runtime: Runtime) -> None:
    open_recommender(runtime).load()


@contextmanager
def train_for_demo(runtime: Runtime, children: Supervisor, _: bool) -> Iterator[None]:
    if open_registry(runtime).live() is None:
        logger.info("Training a model. Until it is live, the page For you shows what is popular.")
        try:
            logger.info("%s", children.run("train").strip())
        except ReelrankError as error:
            logger.warning("Training failed, so popularity goes on serving: %s", error)
    yield


def export_user(runtime: Runtime, user_id: str) -> dict[str, Any]:
    impressions = [
        {name: row[name] for name in ("model", "movie_ids", "experiment", "arm")}
        | {"timestamp": format_timestamp(row["time_ms"])}
        for row in stored_archive(runtime).of_user(user_id)
    ]
    return {"served_lists": impressions}


def purge_user(runtime: Runtime, user_id: str) -> Erasure:
    def is_theirs(record: Record) -> bool:
        try:
            return decode_impression(record.payload).user_id == user_id
        except InvalidEvent:
            return owner_of(record.excerpt()) == user_id

    with suppress(EventsLost):  # which must not hold up an erasure; a later archiving leaves the user out
        open_archive(runtime)
    archived = stored_archive(runtime).erase(user_id)
    return Erasure(
        {"served_lists": archived, "log_records": runtime.embedded_topic(IMPRESSIONS).erase(is_theirs)},
        ["Trained models hold no user ids, but reflect the user's ratings until `reelrank train` replaces them."],
    )


def tidy(runtime: Runtime) -> dict[str, int]:
    settings, archive = runtime.settings.section(RecommendationSettings), open_archive(runtime)
    log, kept_ms = runtime.topic(IMPRESSIONS), days_ago_ms(settings.keep_served_days)
    removed = {
        "served_lists": archive.delete_before(day_of(kept_ms)),
        "models": len(open_registry(runtime).prune(settings.keep_models, open_traffic_split(runtime).models_in_use())),
    }
    archived = archive.manifest().archived.get(log.extent().log_id, {})
    log.trim(archived, max(kept_ms, days_ago_ms(runtime.settings.keep_log_days)))
    return removed


def backup(runtime: Runtime) -> Iterator[Document[Any] | Path]:
    yield from open_archive(runtime).for_backup()
    yield open_registry(runtime).root
