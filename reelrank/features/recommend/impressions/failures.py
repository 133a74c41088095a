"""Whether the live model fails. Visitors still get lists, from popularity, so only the impression log shows it."""

from collections.abc import Iterator

import msgspec

from reelrank.db.database import Database
from reelrank.db.documents import Document
from reelrank.eventlog.base import EventLog, Extent
from reelrank.features.recommend.impressions.log import read_impressions
from reelrank.features.recommend.versions.registry import Registry
from reelrank.monitoring.problems import Problem

_JUDGED_LISTS = 50
_TOO_MANY_FAILURES = 10
_READ_A_PARTITION = 500  # room for the lists of an experiment's other arms
_PATIENCE_SECONDS = 30


class Failures(msgspec.Struct, frozen=True):
    label: str
    failed: int
    lists: int


class FailureWatch:
    """It reads only the end of the log, so its cost does not grow with the traffic, and every host finds the same."""

    def __init__(self, database: Database, registry: Registry, impressions: EventLog) -> None:
        self._found, self._registry, self._impressions = _document(database), registry, impressions
        self._seen: tuple[str, Extent] | None = None

    def tick(self) -> None:
        label, extent = seen = self._registry.live_label(), self._impressions.extent()
        if seen == self._seen:
            return
        start = {part: max(0, end - _READ_A_PARTITION) for part, end in extent.end.items()}
        latest = read_impressions(self._impressions, start, extent)
        own = sorted((one for one in latest if one.asked == label), key=lambda one: one.time_ms)
        outcomes = [one.failed for one in own[-_JUDGED_LISTS:]]
        found = Failures(label, sum(outcomes), len(outcomes)) if sum(outcomes) >= _TOO_MANY_FAILURES else None
        self._found.update(lambda _: found)
        self._seen = seen


def failing_model(database: Database, registry: Registry) -> Iterator[Problem]:
    if (found := _document(database).read()) and found.label == registry.live_label():
        message = (
            f"The live model, {found.label}, failed {found.failed} of its last {found.lists} requests, "
            "so popularity made those lists."
        )
        remedy = "The output of `reelrank serve` has the cause. `reelrank models rollback` brings back the one before."
        yield Problem("model_failing", "warning", message, remedy, _PATIENCE_SECONDS)


def _document(database: Database) -> Document[Failures | None]:
    return Document(database, "model-failures", Failures | None, None)
