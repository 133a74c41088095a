"""How far each topic has been relayed. It is in the database, so any host can go on from there."""

import hashlib

import msgspec

from reelrank.db.database import Database
from reelrank.db.documents import Document
from reelrank.eventlog.base import Offsets, distance
from reelrank.features.follow.ordering import Clock


class Progress(msgspec.Struct, frozen=True):
    url: str
    log_id: str  # a topic that is made anew has another
    offsets: Offsets = {}  # all below them is in the event log
    planned: Offsets = {}  # the end of the chunk that is being sent
    end: Offsets = {}  # the topic's, when last seen
    clocks: dict[int, Clock] = {}
    decimal_places: int | None = None  # of ratings that come without a schema
    relayed_ms: int = 0  # when the last chunk was
    relayed: int = 0  # events
    quarantined: int = 0
    trouble: str = ""  # the latest
    trouble_ms: int = 0

    @property
    def topic(self) -> str:
        return self.url.rpartition("/")[2]

    @property
    def lag(self) -> int:
        return distance(self.offsets, self.end)


def progress_document(database: Database) -> Document[dict[str, Progress]]:
    """By URL."""
    return Document(database, "followed", dict[str, Progress], {})


def lock_name(url: str) -> str:
    return f"follow-{hashlib.sha256(url.encode()).hexdigest()[:12]}"
