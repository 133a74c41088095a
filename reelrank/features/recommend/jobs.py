"""One run of training, or of evaluation."""

import logging
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from reelrank.batch.archive import archive_log
from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import format_timestamp
from reelrank.features.recommend.fitting.data import cut
from reelrank.features.recommend.fitting.metrics import measure, with_errors
from reelrank.features.recommend.fitting.probes import Probes
from reelrank.features.recommend.fitting.rating_error import rating_errors
from reelrank.features.recommend.fitting.selection import FITTERS, judge
from reelrank.features.recommend.parts import open_registry
from reelrank.features.recommend.settings import RecommendationSettings
from reelrank.features.recommend.training.corpus import JOB, Corpus, open_corpus
from reelrank.features.recommend.versions.registry import POPULARITY, Version
from reelrank.features.recommend.versions.storage import Trained, load, save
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


class Evaluation(NamedTuple):
    """Either is empty if there are too few users to tell."""

    models: dict[str, dict[str, float]]
    predicted_ratings: dict[str, float]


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
        version = registry.register(model, trial.choice, source, scores, _saved(trained, registry.root))
        is_promoted = promote and is_better
        if is_promoted and registry.live() != live:
            is_promoted, reason = False, "another version went live during training"
        if is_promoted:
            registry.promote(version.label, reason)
        run.note(version=version.label, scores=scores, promoted=is_promoted, reason=reason)
    return Outcome(version, is_better, is_promoted, reason)


def train_again(runtime: Runtime, label: str) -> bool:
    """New files for a version whose own cannot be loaded, from its recorded settings. False if they can."""
    registry = open_registry(runtime)
    if (version := registry.find(label)) == POPULARITY or version.model not in FITTERS:
        raise ReelrankError(f"{label} is not a trained version. See `reelrank models list`.")
    with exclusive_run(runtime.database, JOB, model=version.model, version=label):
        with suppress(ReelrankError):
            load(registry.folder(version))
            return False
        with current_corpus(runtime) as corpus:
            if corpus is None:
                raise ReelrankError(f"Cannot train {label} again: {NOTHING_TO_LEARN}.")
            fitter = FITTERS[version.model]
            trial = fitter.trial(corpus.data, cut(corpus.data), {**fitter.choices[0], **version.settings})
            registry.replace_files(version, _saved(fitter.fit(corpus.data, trial), registry.root))
    return True


def _saved(trained: Trained, root: Path) -> Path:
    shutil.rmtree(draft := root / ".draft", ignore_errors=True)
    save(trained, draft)
    return draft


def evaluate(runtime: Runtime, models: Sequence[str]) -> Evaluation:
    """Each model's scores, and the error of predicted ratings, at the same cut."""
    found = {}
    with job_lock(runtime.database, JOB), current_corpus(runtime) as corpus:
        if corpus is None:
            return Evaluation({}, {})
        scored = cut(corpus.data)
        for model in models:
            logger.info("Trying %s", model)
            if tried := FITTERS[model].trial(corpus.data, scored).model:
                found[model] = measure(tried, scored) | with_errors(Probes(tried, scored.past).all())
        errors = rating_errors(corpus.data, scored.past, runtime.master.manifest().rating_scale)
    return Evaluation(found, errors)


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
