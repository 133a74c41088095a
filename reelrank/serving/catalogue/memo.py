"""Results that are kept for as long as there is room."""

from collections.abc import Hashable
from typing import TypeVar

T = TypeVar("T")


class Memo(dict[Hashable, T]):
    """When it is full, it starts again. Its `room` is in entries, or in bytes if each is kept with its size."""

    def __init__(self, room: int) -> None:
        self._room, self._used = room, 0

    def keep(self, key: Hashable, value: T, size: int = 1) -> T:
        if key not in self:
            self._used += size
        if self._used > self._room:
            self.clear()
            self._used = size
        self[key] = value
        return value
