"""The rows of a user: for each movie the winning version in each section, such as votes or watches.

The batch layer packs a user's versions into a few rows, `user:::votes:::packed:::N`. The speed layer
lays single versions over them, `user:::votes:::live:::movie`, and only ever ones that win.
"""

import heapq
import struct
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from reelrank.domain.events import Section
from reelrank.domain.votes import CODES, are_present
from reelrank.serving.schema.row_keys import key_parts, key_prefix, leading_parts, row_key
from reelrank.serving.store.base import Row, Table

Versions = dict[str, int]  # by movie id
Entry = tuple[str, Section, str]  # user id, section, movie id

DAMAGED_ROW = ValueError, struct.error  # what reading one raises
VERSION_BYTES = 8
PACK_ENTRIES = 10_000  # with the longest ids, a full pack still fits in a cell

_MOST_SEARCHED = 8
_PACKS_A_READ = 800  # those of all the users of a large step would fill the memory

# A pack: this header (packs that the user has, entries in this one), the versions, then the ids, one a line.
_HEADER = struct.Struct("<II")
_VERSION = struct.Struct("<q")


class Pack(NamedTuple):
    versions: NDArray[np.int64]
    movie_lines: bytes

    @classmethod
    def read(cls, value: bytes) -> Self:
        versions = np.frombuffer(value, "<i8", _HEADER.unpack_from(value)[1], _HEADER.size)
        return cls(versions, value[_HEADER.size + versions.nbytes :])

    def movie_ids(self) -> list[str]:
        return self.movie_lines.decode().split("\n")

    def unpacked(self) -> Versions:
        return dict(zip(self.movie_ids(), self.versions.tolist(), strict=True))


class Layers(NamedTuple):
    """One user's rows of one section. The packs' ids are left unread, since that is what a long history costs."""

    packs: Sequence[Pack] = ()
    live: Mapping[str, int] = {}

    @classmethod
    def of(cls, rows: Iterable[Row]) -> Self:
        packs, live = [], dict[str, int]()
        for key, value in rows:
            _, _, layer, name = key_parts(key)
            if layer == "live":
                [live[name]] = _VERSION.unpack(value)
            else:
                packs.append(Pack.read(value))
        return cls(packs, live)

    def merged(self) -> Versions:
        versions: Versions = {}
        for layer in *map(Pack.unpacked, self.packs), self.live:
            versions.update(layer)
        return versions

    def version(self, movie_id: str) -> int | None:
        if movie_id in self.live:
            return self.live[movie_id]
        for versions, movie_lines in self.packs:
            if (line := _line_of(movie_id, movie_lines)) is not None:
                return int(versions[line])
        return None

    def memory_bytes(self) -> int:
        """Roughly."""
        return sum(pack.versions.nbytes + 2 * len(pack.movie_lines) for pack in self.packs) + 150 * len(self.live)


def packed_rows(user_id: str, section: Section, movie_lines: bytes, versions: bytes) -> Iterator[Row]:
    """`movie_lines` is the ids joined by newlines, and `versions` their little-endian 64-bit versions."""
    entries = len(versions) // VERSION_BYTES
    if entries <= PACK_ENTRIES:
        yield _pack_key(user_id, section, 0), _HEADER.pack(1, entries) + versions + movie_lines
        return
    ids, starts = movie_lines.split(b"\n"), range(0, entries, PACK_ENTRIES)
    for number, start in enumerate(starts):
        part = ids[start : start + PACK_ENTRIES]
        part_versions = versions[start * VERSION_BYTES : (start + PACK_ENTRIES) * VERSION_BYTES]
        yield (
            _pack_key(user_id, section, number),
            _HEADER.pack(len(starts), len(part)) + part_versions + b"\n".join(part),
        )


def live_row(entry: Entry, version: int) -> Row:
    return _live_key(entry), _VERSION.pack(version)


def merge_rows(rows: Iterable[Row]) -> Versions:
    """The versions in one user's rows of one section."""
    return Layers.of(rows).merged()


def is_pack(key: bytes) -> bool:
    return key_parts(key)[2] == "packed"


def owner_prefix(user_id: str, section: Section) -> bytes:
    return key_prefix(user_id, section)


def read_versions(history: Table, user_id: str, section: Section) -> Versions:
    return merge_rows(history.scan(owner_prefix(user_id, section)))


def read_sections(history: Table, user_id: str) -> defaultdict[str, Layers]:
    """All of them, in one scan."""
    sections = groupby(history.scan(key_prefix(user_id)), lambda row: leading_parts(row[0], 2))
    return defaultdict(Layers, {key_parts(owner)[1]: Layers.of(rows) for owner, rows in sections})


def read_newest(
    history: Table, user_id: str, section: Section, count: int, before: tuple[int, str] | None, left_out: Set[str]
) -> list[tuple[str, int]]:
    """Movie ids and versions, without removals. They are in falling order of time and then id, from below `before`."""
    packs, live = Layers.of(history.scan(owner_prefix(user_id, section)))
    # A long history is mostly older than any page of it, and those entries' ids are never read.
    times_ms = np.concatenate([np.empty(0, np.int64), *(own[are_present(own)] for own, _ in packs)]) // CODES
    times_ms, enough = times_ms[times_ms < before[0]] if before else times_ms, count + len(live) + len(left_out)
    oldest = np.partition(times_ms, -enough)[-enough] * CODES if len(times_ms) > enough else 0
    newest = (before[0] + 1) * CODES if before else np.inf
    versions: Versions = {}
    for pack in packs:
        if len(places := np.flatnonzero((pack.versions >= oldest) & (pack.versions < newest))):
            ids = map(pack.movie_ids().__getitem__, places.tolist())
            versions.update(zip(ids, pack.versions[places].tolist(), strict=True))
    return newest_of({**versions, **live}, count, before, left_out)


def newest_of(
    versions: Versions, count: int, before: tuple[int, str] | None, left_out: Set[str]
) -> list[tuple[str, int]]:
    entries = (
        (version // CODES, movie_id, version)
        for movie_id, version in versions.items()
        if are_present(version) and movie_id not in left_out
    )
    page = heapq.nlargest(count, (entry for entry in entries if entry[:2] < before) if before else entries)
    return [(movie_id, version) for _, movie_id, version in page]


def scan_users(history: Table) -> Iterator[tuple[bytes, Iterator[Row]]]:
    """The whole table, grouped by `owner_prefix`."""
    return groupby(history.scan(), lambda row: leading_parts(row[0], 2))


def current_versions(history: Table, entries: Collection[Entry]) -> dict[Entry, int]:
    """The versions of just these entries, in a few round trips however many users they span."""
    by_owner: defaultdict[tuple[str, Section], list[Entry]] = defaultdict(list)
    for entry in entries:
        by_owner[entry[:2]].append(entry)
    owners, found = sorted(by_owner), dict[Entry, int]()
    for start in range(0, len(owners), _PACKS_A_READ):
        found |= _read_entries(history, {owner: by_owner[owner] for owner in owners[start : start + _PACKS_A_READ]})
    return found


def _read_entries(history: Table, wanted: Mapping[tuple[str, Section], list[Entry]]) -> dict[Entry, int]:
    """Live rows and packs in one call, since few entries have a live row."""
    entry_of_key = {_live_key(entry): entry for own in wanted.values() for entry in own}
    owners = {_pack_key(*owner, 0): owner for owner in wanted}
    packed: dict[Entry, int] = {}
    live: dict[Entry, int] = {}
    keys = [*entry_of_key, *owners]
    while keys:
        stored, keys = history.get_many(keys), []
        for key, value in stored.items():
            if (owner := owners.get(key)) is None:
                [live[entry_of_key[key]]] = _VERSION.unpack(value)
                continue
            packed.update(_look_up(value, wanted[owner]))
            if (packs := _HEADER.unpack_from(value)[0]) > 1 and key == _pack_key(*owner, 0):
                further = {_pack_key(*owner, number): owner for number in range(1, packs)}
                owners |= further
                keys += further
    return packed | live


def _look_up(value: bytes, entries: list[Entry]) -> Iterator[tuple[Entry, int]]:
    """In a pack. For a few entries, searching its bytes is much quicker than unpacking them."""
    if len(entries) > _MOST_SEARCHED:
        versions = Pack.read(value).unpacked()
        yield from ((entry, versions[entry[2]]) for entry in entries if entry[2] in versions)
        return
    movie_lines = value[_HEADER.size + _HEADER.unpack_from(value)[1] * VERSION_BYTES :]
    for entry in entries:
        if (line := _line_of(entry[2], movie_lines)) is not None:
            yield entry, _VERSION.unpack_from(value, _HEADER.size + line * VERSION_BYTES)[0]


def _line_of(movie_id: str, movie_lines: bytes) -> int | None:
    place = (lines := b"\n%b\n" % movie_lines).find(b"\n%b\n" % movie_id.encode())
    return lines.count(b"\n", 0, place) if place >= 0 else None


def _pack_key(user_id: str, section: Section, number: int) -> bytes:
    return row_key(user_id, section, "packed", str(number))


def _live_key(entry: Entry) -> bytes:
    user_id, section, movie_id = entry
    return row_key(user_id, section, "live", movie_id)
