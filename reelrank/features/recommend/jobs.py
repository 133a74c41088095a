"""One run of training, or of evaluation."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from reelrank.batch.archive import archive_log
from reelrank.domain.times import format_timestamp
from reelrank.features.recommend.fitting.metrics import measure
from reelrank.features.recommend.fitting.selection import FITTERS, judge
from reelrank.features.recommend.fitting.timeline import cut
from reelrank.features.recommend.parts import open_registry
from reelrank.features.recommend.registry import Version
from reelrank.features.recommend.settings import RecommendationSettings
from reelrank.features.recommend.storage import save
from reelrank.features.recommend.training.corpus import JOB, Corpus, open_corpus
from reelrank.monitoring.exclusions import current_exclusions
from reelrank.monitoring.runs import exclusive_run, job_lock
from reelrank.runtime import Runtime

logger = logging.getLogger(__name__)

NOTHING_TO_LEARN = "nobody has rated or watched a movie of the catalogue yet"


class Outcome(NamedTuple):
    version: Version | None
    is_better: bool
    is_promoted: bool
    reason: str


def train(runtime: Runtime, model: str, *, promote: bool = True) -> Outcome:
    registry, fitter = open_registry(runtime), FITTERS[model]
    with (
        exclusive_run(runtime.database, JOB, model=model) as run,
        current_corpus(runtime) as corpus,
    ):
        if corpus is None:
            return Outcome(None, False, False, NOTHING_TO_LEARN)
        data, scored = corpus.data, cut(corpus.data)
        logger.info("Trying %s on %s later visits", model, f"{len(scored.cases):,}")
        trial = fitter.trial(data, scored)
        scores, live = measure(trial.model, scored), registry.live()
        is_better, reason = judge(model, scores, live, data, scored)

        logger.info("Fitting it on everything")
        trained = fitter.fit(data, trial)
        source = corpus.source | {"cut": format_timestamp(scored.past.view.before_ms)}
        shutil.rmtree(draft := registry.root / ".draft", ignore_errors=True)
        save(trained, draft)
        version = registry.register(model, trial.choice, source, scores, draft)
        is_promoted = promote and is_better
        if is_promoted and registry.live() != live:
            is_promoted, reason = False, "another version went live during training"
        if is_promoted:
            registry.promote(version.label, reason)
        run.note(version=version.label, scores=scores, promoted=is_promoted, reason=reason)
    return Outcome(version, is_better, is_promoted, reason)


def evaluate(runtime: Runtime, models: Sequence[str]) -> dict[str, dict[str, float]]:
    """Each model's scores at the same cut. Empty if there are too few users to tell."""
    found = {}
    with job_lock(runtime.database, JOB), current_corpus(runtime) as corpus:
        if corpus is None:
            return {}
        scored = cut(corpus.data)
        for model in models:
            logger.info("Trying %s", model)
            found[model] = measure(FITTERS[model].trial(corpus.data, scored).model, scored)
    return {model: scores for model, scores in found.items() if scores}


@contextmanager
def current_corpus(runtime: Runtime) -> Iterator[Corpus | None]:
    """Spark is started only if master data holds events."""
    master = runtime.master
    archive_log(master, runtime.log)
    if not any("events" in load.files for load in master.manifest().loads):
        yield None
        return
    exclusions = current_exclusions(runtime.database)
    limits = runtime.settings.section(RecommendationSettings)
    with (
        runtime.spark(JOB) as spark,
        open_corpus(
            spark, master, exclusions, runtime.settings.kinds, limits.model_movies, limits.model_sample
        ) as corpus,
    ):
        yield corpus
