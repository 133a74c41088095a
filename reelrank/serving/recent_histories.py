"""Users' histories that a worker has read, kept until a step of the stream changes them."""

import zlib
from collections.abc import Collection, Mapping

from reelrank.serving.history import Layers
from reelrank.serving.keys import key_prefix, leading_parts

Sections = Mapping[str, Layers]

MOST_BYTES = 32 << 20

_GROUPS = 1 << 16
_BYTES_OF_A_USER, _BYTES_OF_A_LIVE_ROW = 1000, 150


def user_group(history_key: bytes) -> int:
    """Steps name their users by this. It tells of nobody in particular, so an erasure can leave it."""
    return zlib.crc32(leading_parts(history_key, 1)) % _GROUPS


class RecentHistories:
    """As of certain steps. Get it before reading what is to be added, so that those steps are in what was read."""

    def __init__(self, kept: dict[str, tuple[Sections, int, int]] | None = None) -> None:
        self._kept = kept or {}  # each with its group and its size
        self._bytes = sum(size for _, _, size in self._kept.values())

    def get(self, user_id: str) -> Sections | None:
        return found[0] if (found := self._kept.get(user_id)) else None

    def add(self, user_id: str, sections: Sections) -> None:
        size = _BYTES_OF_A_USER + sum(map(_size, sections.values()))
        if self._bytes + size > MOST_BYTES:
            self._kept, self._bytes = {}, 0
        self._kept[user_id] = sections, user_group(key_prefix(user_id)), size
        self._bytes += size

    def without(self, groups: Collection[int]) -> "RecentHistories":
        """For after the steps that changed those users."""
        return RecentHistories({user_id: one for user_id, one in self._kept.copy().items() if one[1] not in groups})


def _size(layers: Layers) -> int:
    packed = sum(pack.versions.nbytes + 2 * len(pack.movie_lines) for pack in layers.packs)
    return packed + _BYTES_OF_A_LIVE_ROW * len(layers.live)
