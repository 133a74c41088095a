"""This feature's parts, built on the runtime's."""

from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from reelrank.feature import TrafficSplit
from reelrank.features.recommend import IMPRESSIONS, MODELS_FOLDER
from reelrank.features.recommend.settings import RecommendationSettings
from reelrank.features.recommend.versions.registry import Registry
from reelrank.runtime import Runtime

if TYPE_CHECKING:
    from reelrank.features.recommend.impressions.archive import ImpressionArchive
    from reelrank.features.recommend.lists.recommender import Recommender

_recommenders: WeakKeyDictionary[Runtime, "Recommender"] = WeakKeyDictionary()


def open_registry(runtime: Runtime) -> Registry:
    return Registry(runtime.database, runtime.master.shared_folder(MODELS_FOLDER))


def open_recommender(runtime: Runtime) -> "Recommender":
    """The same for each caller, so that a worker's requests find what its thread has loaded."""
    from reelrank.features.recommend.lists.model_cache import ModelCache  # `status` need not wait for SciPy
    from reelrank.features.recommend.lists.recommender import Recommender

    seconds = runtime.settings.section(RecommendationSettings).outside_timeout_seconds
    models = ModelCache(open_registry(runtime), seconds)
    return _recommenders.setdefault(runtime, Recommender(models, runtime.queries))


def stored_archive(runtime: Runtime) -> "ImpressionArchive":
    from reelrank.features.recommend.impressions.archive import ImpressionArchive  # the web app seldom needs Arrow

    return ImpressionArchive(runtime.master)


def open_archive(runtime: Runtime, accept_loss: bool = False) -> "ImpressionArchive":
    """With every impression that has been logged."""
    (archive := stored_archive(runtime)).update(runtime.logs(IMPRESSIONS), accept_loss=accept_loss)
    return archive


def open_traffic_split(runtime: Runtime) -> TrafficSplit:
    splits = (feature.traffic_split(runtime) for feature in runtime.features if feature.traffic_split)
    return next(splits, TrafficSplit())
