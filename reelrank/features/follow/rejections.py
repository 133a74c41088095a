"""A record that cannot be read goes to the event log as a note, which the stream and the batch quarantine."""

from typing import NamedTuple

import msgspec

from reelrank.domain.erasure import owner_of
from reelrank.domain.errors import Reason
from reelrank.domain.events import REJECTED
from reelrank.eventlog.base import MAX_QUARANTINED_BYTES, Message, Record
from reelrank.features.follow.envelope import Row
from reelrank.features.follow.rows import Entry

_COUNTED_AS = {"ratings": "ratings", "movies": "edits", "users": "profiles"}
_LONGEST_CELL = 200


class Rejection(NamedTuple):
    record: Record
    reason: Reason
    detail: str
    entry: Entry | None = None  # if its columns were found
    row: Row | None = None  # if not, but it has been taken out of its envelope

    def __str__(self) -> str:
        return f"offset {self.record.offset} of partition {self.record.partition}: {self.detail}"

    def user_id(self) -> str | None:
        if self.entry:
            return self.entry.cells().get("user_id", "").strip()[:_LONGEST_CELL] or None
        owner = owner_of(msgspec.json.encode(self.row).decode() if self.row else self.record.excerpt())
        return owner and owner[:_LONGEST_CELL]

    def message(self, topic: str) -> Message:
        """It is short enough for the quarantine to keep it whole."""
        subject = _COUNTED_AS[self.entry.reading.subject if self.entry else "ratings"]
        note = {"type": REJECTED, "user_id": self.user_id(), **(self._cells(self.entry) if self.entry else {})}
        note |= {"subject": subject, "reason": self.reason, "detail": f"{topic}, {self}"[:600]}
        text = self._text()
        while len(payload := msgspec.json.encode(note | {"record": text})) > MAX_QUARANTINED_BYTES and text:
            text = text[: len(text) * 3 // 4]
        return Message((self.user_id() or "").encode(), payload)

    def _text(self) -> str:
        """A row that is or may be a user's could hold a password, so only its keys are kept."""
        if self.entry and self.entry.reading.subject != "users":
            return msgspec.json.encode(self.entry.row).decode()
        row = self.entry.row if self.entry else self.row
        return f"keys: {', '.join(row)}" if row else self.record.excerpt()

    def _cells(self, entry: Entry) -> dict[str, object]:
        """As `quarantine export` looks for them."""
        cells = entry.cells()
        kept: dict[str, object] = {
            field: cells[field][:_LONGEST_CELL] for field in ("movie_id", "rating") if field in cells
        }
        stated = cells.get("timestamp") or cells.get("date") if entry.change.kind in ("own", "snapshot") else None
        kept["time_ms"] = stated[:50] if stated else entry.change.time_ms
        return kept | ({"rating": "delete"} if entry.is_deletion and entry.reading.subject == "ratings" else {})
