"""One run of training, or of evaluation."""

import logging
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from typing import NamedTuple

from pyspark.sql import SparkSession

from reelrank.batch.archive import archive_log
from reelrank.db.database import Database
from reelrank.eventlog.connect import open_log
from reelrank.features.recommend.fitting.metrics import measure
from reelrank.features.recommend.fitting.selection import FITTERS, judge
from reelrank.features.recommend.registry import Registry, Version
from reelrank.features.recommend.storage import Trained, save
from reelrank.features.recommend.training.corpus import JOB, Corpus, open_corpus
from reelrank.monitoring.runs import close_abandoned, recorded_run
from reelrank.settings import Settings
from reelrank.warehouse.master import MasterData

logger = logging.getLogger(__name__)

StartSpark = Callable[[], AbstractContextManager[SparkSession]]

NOTHING_TO_LEARN = "nobody has rated or watched a movie of the catalogue yet"


class Outcome(NamedTuple):
    version: Version | None
    is_better: bool
    is_promoted: bool
    reason: str


def train(settings: Settings, start_spark: StartSpark, model: str, *, promote: bool = True) -> Outcome:
    database, registry, fitter = Database(settings), Registry(settings), FITTERS[model]
    with _locked(settings):
        close_abandoned(database, JOB)
        with recorded_run(database, JOB, model=model) as run, _current_corpus(settings, start_spark) as corpus:
            if corpus is None:
                return Outcome(None, False, False, NOTHING_TO_LEARN)
            logger.info("Trying %s on the newest votes of %s users", model, f"{len(corpus.cases):,}")
            trial = fitter.trial(corpus.past, corpus.cases)
            scores = measure(trial.lists, corpus.cases, corpus.past.items)
            live = registry.live()
            is_better, reason = judge(model, trial, scores, live, corpus.past, corpus.cases)

            logger.info("Fitting it on everything")
            trained = Trained(fitter.fit(corpus.whole, trial), [item.movie_id for item in corpus.whole.items])
            shutil.rmtree(draft := registry.root / ".draft", ignore_errors=True)
            save(trained, draft)
            version = registry.register(model, trial.choice, corpus.source, scores, draft)
            is_promoted = promote and is_better
            if is_promoted and registry.live() != live:
                is_promoted, reason = False, "another version went live during training"
            if is_promoted:
                registry.promote(version.label, reason)
            run.note(version=version.label, scores=scores, promoted=is_promoted, reason=reason)
    return Outcome(version, is_better, is_promoted, reason)


def evaluate(settings: Settings, start_spark: StartSpark, models: Sequence[str]) -> dict[str, dict[str, float]]:
    """Each model's scores on the same split. Empty if there are too few users to tell."""
    found = {}
    with _locked(settings), _current_corpus(settings, start_spark) as corpus:
        if corpus is None:
            return {}
        for model in models:
            logger.info("Trying %s", model)
            found[model] = measure(
                FITTERS[model].trial(corpus.past, corpus.cases).lists, corpus.cases, corpus.past.items
            )
    return {model: scores for model, scores in found.items() if scores}


def _locked(settings: Settings) -> AbstractContextManager[None]:
    return MasterData(settings).home.lock(JOB, waiting="Waiting for another training or evaluation to finish")


@contextmanager
def _current_corpus(settings: Settings, start_spark: StartSpark) -> Iterator[Corpus | None]:
    """Spark is started only if master data holds events."""
    master = MasterData(settings)
    with closing(open_log(settings)) as log:
        archive_log(master, log)
    if not any("events" in load.files for load in master.manifest().loads):
        yield None
        return
    with start_spark() as spark, open_corpus(spark, settings) as corpus:
        yield corpus
