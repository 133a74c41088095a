"""Where a generation keeps a redo record until it has been applied."""

import msgspec

from reelrank.serving.keys import number_part, row_key
from reelrank.serving.redo import Redo
from reelrank.serving.store import MAX_VALUE_BYTES, Table

_KEY = b"redo"
_CONTENT = msgspec.msgpack.Decoder(Redo | int)


class RedoSlot:
    """A record that is too large for one cell goes into parts, and the slot then holds their number.

    That number is written first and deleted last, so no part outlives it. If a part is missing, then the record was
    either never begun on or is wholly applied.
    """

    def __init__(self, state: Table) -> None:
        self._state = state
        self._part_keys: list[bytes] = []

    def save(self, record: Redo) -> None:
        content = msgspec.msgpack.encode(record)
        if len(content) <= MAX_VALUE_BYTES:
            self._state.put({_KEY: content})
            return
        parts = [content[start : start + MAX_VALUE_BYTES] for start in range(0, len(content), MAX_VALUE_BYTES)]
        self._part_keys = _part_keys(len(parts))
        self._state.put({_KEY: msgspec.msgpack.encode(len(parts))})
        self._state.put(dict(zip(self._part_keys, parts, strict=True)))

    def leftover(self) -> Redo | None:
        """What a crashed writer may have applied in part."""
        if (stored := self._state.get(_KEY)) is None:
            return None
        content: Redo | int = _CONTENT.decode(stored)
        if isinstance(content, Redo):
            return content
        self._part_keys = _part_keys(content)
        if len(parts := self._state.get_many(self._part_keys)) == content:
            return msgspec.msgpack.decode(b"".join(parts[key] for key in self._part_keys), type=Redo)
        self.clear()
        return None

    def clear(self) -> None:
        self._state.delete(self._part_keys)
        self._state.delete([_KEY])
        self._part_keys = []


def _part_keys(count: int) -> list[bytes]:
    return [row_key(_KEY.decode(), number_part(number)) for number in range(count)]
