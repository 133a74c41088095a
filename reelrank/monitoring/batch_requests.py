"""Some changes, such as a merge of movies, count only after a batch. They ask for one here, and `up` starts it."""

import secrets

import msgspec
from msgspec.structs import replace

from reelrank.db.database import Database
from reelrank.db.documents import Document

RETRY_MS = 300_000


class BatchRequest(msgspec.Struct, frozen=True):
    reason: str
    token: str
    claimed_ms: int | None = None


class BatchRequests:
    def __init__(self, database: Database) -> None:
        self._document = Document[BatchRequest | None](database, "batch-request", BatchRequest | None, None)

    def ask(self, reason: str) -> None:
        """Call once the change is durable."""
        self._document.update(lambda _: BatchRequest(reason, secrets.token_hex(8)))

    def pending(self) -> BatchRequest | None:
        return self._document.read()

    def claim(self, time_ms: int) -> BatchRequest | None:
        """Of several hosts, one gets it. If its batch fails, the request can be claimed again after `RETRY_MS`."""
        request, version = self._document.read_versioned()
        if request is None or (request.claimed_ms is not None and time_ms < request.claimed_ms + RETRY_MS):
            return None
        return request if self._document.replace(version, replace(request, claimed_ms=time_ms)) else None

    def fulfil(self, request: BatchRequest | None) -> None:
        """`request` is what was pending when the batch began. A later one stays."""
        if request:
            self._document.update(lambda latest: None if latest and latest.token == request.token else latest)
