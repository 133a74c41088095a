"""Keeps a process in step with the registry and the live generation, without a restart."""

import logging
import threading
import time

from reelrank.domain.errors import ReelrankError
from reelrank.features.recommend.lists.catalogue import Catalogue
from reelrank.features.recommend.lists.last_known import LastKnown
from reelrank.features.recommend.lists.loaded_version import OutsideSource, Source, TrainedSource
from reelrank.features.recommend.versions import storage
from reelrank.features.recommend.versions.outside import Outside
from reelrank.features.recommend.versions.registry import OUTSIDE, POPULARITY, Registry, Version
from reelrank.serving.queries import LiveView

logger = logging.getLogger(__name__)

RETRY_SECONDS = 2.0
_LOADED_AT_ONCE = 8


class ModelCache:
    def __init__(self, registry: Registry, outside_seconds: float) -> None:
        self.last_catalogue: Catalogue | None = None
        self.live_label = LastKnown(registry.live_label, POPULARITY.label, "{} serves until the registry can be read.")
        self._registry = registry
        self._outside_seconds = outside_seconds
        self._versions: dict[str, Version] = {}  # they never change, so these outlast a database that is down
        self._sources: dict[str, Source] = {}
        self._failures: dict[str, tuple[str, float]] = {}  # why, and when to try again
        self._catalogue_lock, self._source_lock = threading.Lock(), threading.Lock()

    def catalogue(self, view: LiveView) -> Catalogue:
        fields = view.fields()
        with self._catalogue_lock:
            if not ((held := self.last_catalogue) and held.fields is fields):
                self.last_catalogue = held = Catalogue(view, fields, held)
        held.refresh(view)
        return held

    def source(self, label: str, catalogue: Catalogue) -> Source:
        """Raises `ReelrankError`."""
        if (source := self._sources.get(label)) and source.catalogue is catalogue and source.is_intact():
            return source
        with self._source_lock:
            if (source := self._sources.get(label)) and source.is_intact():
                self._sources[label] = source = source.matched_to(catalogue)
                return source
            self._sources.pop(label, None)
            why, retry_at = self._failures.get(label, ("", 0))
            if time.monotonic() < retry_at:
                raise ReelrankError(why)
            try:
                source = self._load(label, catalogue)
            except ReelrankError as error:
                self._failures[label] = str(error), time.monotonic() + RETRY_SECONDS
                raise
            self._sources = dict([*self._sources.items(), (label, source)][-_LOADED_AT_ONCE:])
            return source

    def _load(self, label: str, catalogue: Catalogue) -> Source:
        self._versions[label] = version = self._versions.get(label) or self._registry.find(label)
        if version.model == OUTSIDE:
            return OutsideSource(catalogue, Outside(version.settings["url"], self._outside_seconds))
        return TrainedSource(catalogue, storage.load(self._registry.folder(version)))
