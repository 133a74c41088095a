"""What has been worked out already, by all that it was worked out from."""

from collections.abc import Hashable
from typing import TypeVar

T = TypeVar("T")


class Memo(dict[Hashable, T]):
    """When it is full, it starts again."""

    def __init__(self, most: int) -> None:
        self._most = most

    def keep(self, key: Hashable, value: T) -> T:
        if len(self) >= self._most:
            self.clear()
        self[key] = value
        return value
