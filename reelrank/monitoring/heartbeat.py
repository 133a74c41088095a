"""Whether `reelrank up`, or a worker that can run Spark, is alive on any host, and so will start what needs it."""

from contextlib import suppress

from reelrank.db.database import Database
from reelrank.db.documents import Document
from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import now_ms
from reelrank.system.processes import this_host

UP, WORKER = "up", "worker"

_BEAT_MS = 10_000
_SILENT_MS = 4 * _BEAT_MS


class Heartbeat:
    def __init__(self, database: Database, of: str = UP) -> None:
        self._beats_ms = Document[dict[str, int]](database, of, dict[str, int], {})  # the latest, by host
        self._due_ms = 0

    def is_alive(self) -> bool:
        return any(now_ms() - beat_ms < _SILENT_MS for beat_ms in self._beats_ms.read().values())

    def tick(self) -> None:
        if (now := now_ms()) >= self._due_ms:
            self._due_ms = now + _BEAT_MS
            self._beats_ms.update(lambda beats: _of_others(beats) | {this_host(): now})

    def close(self) -> None:
        with suppress(ReelrankError):  # it falls silent anyway
            self._beats_ms.update(_of_others)


def _of_others(beats_ms: dict[str, int]) -> dict[str, int]:
    return {host: at for host, at in beats_ms.items() if host != this_host() and now_ms() - at < _SILENT_MS}
