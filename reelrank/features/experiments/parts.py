"""This feature's parts, built on the runtime's."""

from reelrank.features.experiments.decide.evaluator import Evaluator
from reelrank.features.experiments.plan.records import Experiments
from reelrank.features.experiments.plan.starting import Launcher
from reelrank.features.experiments.settings import ExperimentSettings
from reelrank.features.recommend import IMPRESSIONS
from reelrank.features.recommend.parts import open_registry
from reelrank.runtime import Runtime


def open_experiments(runtime: Runtime) -> Experiments:
    return Experiments(runtime.database)


def open_launcher(runtime: Runtime) -> Launcher:
    settings = runtime.settings.section(ExperimentSettings)
    return Launcher(open_experiments(runtime), open_registry(runtime), runtime.topic(IMPRESSIONS), settings)


def open_evaluator(runtime: Runtime) -> Evaluator:
    return Evaluator(open_experiments(runtime), open_registry(runtime), runtime.topic(IMPRESSIONS), runtime.alerts)
