"""Reads a topic chunk by chunk, and moves its offsets on once a chunk is in the event log."""

import logging

from msgspec.structs import replace

from reelrank.db.database import Database
from reelrank.domain.errors import Superseded
from reelrank.domain.times import now_ms
from reelrank.domain.wording import counted
from reelrank.eventlog.base import EventLog, EventsLost, Extent, Offsets, distance, furthest
from reelrank.features.follow.ordering import Dating
from reelrank.features.follow.progress import Progress, progress_document
from reelrank.features.follow.translation import Translator

logger = logging.getLogger(__name__)

CHUNK_RECORDS = 50_000  # of all partitions together


class Relay:
    """A chunk's end is stored before it is sent. After a kill that same chunk is sent again, which changes nothing."""

    progress: Progress
    _dating: Dating

    def __init__(
        self,
        url: str,
        topic: EventLog,
        log: EventLog,
        database: Database,
        translator: Translator,
        *,
        from_start: bool = False,
    ) -> None:
        self._url, self._topic, self._log = url, topic, log
        self._document = progress_document(database)
        self._translator = translator
        self._stored = self._document.read().get(url)
        self._begin(self._stored if self._stored and not from_start else Progress(url, ""))

    def step(self) -> bool:
        """Relays one chunk. Returns whether there was any."""
        extent = self._topic.extent()
        self._fit_to(extent)
        start, planned = self.progress.offsets, self.progress.planned
        if not distance(start, planned):
            share = max(1, CHUNK_RECORDS // len(extent.end))
            planned = {partition: min(end, start[partition] + share) for partition, end in extent.end.items()}
        self._save(planned=planned, end=extent.end)
        if not distance(start, planned):
            return False
        try:
            self._send(start, planned, has_partitions=len(extent.end) > 1)
        except EventsLost:  # the next step says so, and goes on from what is left
            self._begin(self.progress)
        return True

    def _send(self, start: Offsets, end: Offsets, *, has_partitions: bool) -> None:
        progress = self.progress
        for records in self._topic.read(start, end):
            events, rejections = self._translator.translate(records, self._dating, has_partitions=has_partitions)
            self._log.send(events)
            if rejections:
                self._log.append([rejection.message(progress.topic) for rejection in rejections])
                trouble = f"A record of {progress.topic} was quarantined: {rejections[-1].detail}."
                progress = replace(progress, trouble=trouble, trouble_ms=now_ms())
                logger.warning("Quarantined %s of %s, such as %s", len(rejections), progress.topic, rejections[0])
            relayed, quarantined = progress.relayed + len(events), progress.quarantined + len(rejections)
            progress = replace(progress, relayed=relayed, quarantined=quarantined)
        self.progress = replace(progress, relayed_ms=now_ms())
        self._save(
            offsets=start | end, clocks=self._dating.end_chunk(), decimal_places=self._translator.votes.decimal_places
        )

    def _begin(self, progress: Progress) -> None:
        self.progress = progress
        self._dating = Dating(progress.clocks)
        self._translator.votes.decimal_places = progress.decimal_places

    def _fit_to(self, extent: Extent) -> None:
        progress = self.progress
        if progress.log_id != extent.log_id or distance(extent.end, furthest(progress.offsets, progress.planned)):
            if progress.log_id:
                logger.warning("%s was made anew or cut short, so it is read from its start", progress.topic)
            self._begin(progress := Progress(self._url, extent.log_id, extent.start))
        if lost := distance(progress.offsets, extent.start):
            trouble = f"The topic {progress.topic} dropped up to {counted(lost, 'record')} unread."
            logger.warning("%s", trouble)
            progress = replace(progress, trouble=trouble, trouble_ms=now_ms())
        self.progress = replace(progress, offsets=furthest(progress.offsets, extent.start))

    def _save(self, **changes: object) -> None:
        self.progress = replace(self.progress, **changes)

        def with_ours(followed: dict[str, Progress]) -> dict[str, Progress]:
            if followed.get(self._url) != self._stored:
                raise Superseded(f"following {self._url}")
            return followed | {self._url: self.progress}

        if self.progress != self._stored:
            self._document.update(with_ours)
            self._stored = self.progress
