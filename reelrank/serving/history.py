"""User history: per user and movie, the winning version in each section, such as their votes or their watches.

The batch layer packs a user's versions into a few rows, `user:::votes:::packed:::N`. The speed layer
lays single versions over them, `user:::votes:::live:::movie`, and only ever ones that win.
"""

import heapq
import struct
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Set
from itertools import groupby

import numpy as np

from reelrank.domain.events import Section
from reelrank.domain.votes import CODES, WITHDRAWN
from reelrank.serving.keys import key_parts, key_prefix, leading_parts, row_key
from reelrank.serving.store import Row, Table

Versions = dict[str, int]  # by movie id
Entry = tuple[str, Section, str]  # user id, section, movie id

DAMAGED_ROW = ValueError, struct.error  # what reading one raises
VERSION_BYTES = 8
PACK_ENTRIES = 10_000  # with the longest ids, a full pack still fits in a cell

_MOST_SEARCHED = 8

# A pack: this header (packs that the user has, entries in this one), the versions, then the ids, one a line.
_HEADER = struct.Struct("<II")
_VERSION = struct.Struct("<q")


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
    packed: Versions = {}
    live: Versions = {}
    for key, value in rows:
        _, _, layer, name = key_parts(key)
        if layer == "live":
            [live[name]] = _VERSION.unpack(value)
        else:
            packed.update(_unpack(value))
    return packed | live


def is_pack(key: bytes) -> bool:
    return key_parts(key)[2] == "packed"


def owner_prefix(user_id: str, section: Section) -> bytes:
    return key_prefix(user_id, section)


def read_versions(history: Table, user_id: str, section: Section) -> Versions:
    return merge_rows(history.scan(owner_prefix(user_id, section)))


def read_sections(history: Table, user_id: str) -> defaultdict[str, Versions]:
    """All of them, in one scan."""
    sections = groupby(history.scan(key_prefix(user_id)), lambda row: leading_parts(row[0], 2))
    return defaultdict(dict, {key_parts(owner)[1]: merge_rows(rows) for owner, rows in sections})


def read_newest(
    history: Table, user_id: str, section: Section, count: int, before: tuple[int, str] | None, left_out: Set[str]
) -> list[tuple[str, int]]:
    """Movie ids and versions, without removals. They are in falling order of time and then id, from below `before`."""
    rows = list(history.scan(owner_prefix(user_id, section)))
    live, packs = merge_rows(row for row in rows if not is_pack(row[0])), [pack for key, pack in rows if is_pack(key)]
    columns = [np.frombuffer(pack, "<i8", _HEADER.unpack_from(pack)[1], _HEADER.size) for pack in packs]
    # A long history is mostly older than any page of it, and those entries' ids are never read.
    times_ms = np.concatenate([np.empty(0, np.int64), *(own[own % CODES != WITHDRAWN] for own in columns)]) // CODES
    times_ms, enough = times_ms[times_ms < before[0]] if before else times_ms, count + len(live) + len(left_out)
    oldest = np.partition(times_ms, -enough)[-enough] * CODES if len(times_ms) > enough else 0
    newest = (before[0] + 1) * CODES if before else np.inf
    versions: Versions = {}
    for pack, own in zip(packs, columns, strict=True):
        if len(places := np.flatnonzero((own >= oldest) & (own < newest))):
            ids = pack[_HEADER.size + own.nbytes :].decode().split("\n")
            versions.update(zip(map(ids.__getitem__, places.tolist()), own[places].tolist(), strict=True))
    entries = (
        (version // CODES, movie_id, version)
        for movie_id, version in (versions | live).items()
        if version % CODES != WITHDRAWN and movie_id not in left_out
    )
    page = heapq.nlargest(count, (entry for entry in entries if entry[:2] < before) if before else entries)
    return [(movie_id, version) for _, movie_id, version in page]


def scan_users(history: Table) -> Iterator[tuple[bytes, Iterator[Row]]]:
    """The whole table, grouped by `owner_prefix`."""
    return groupby(history.scan(), lambda row: leading_parts(row[0], 2))


def current_versions(history: Table, entries: Collection[Entry]) -> dict[Entry, int]:
    """The versions of just these entries, in a few round trips however many users they span."""
    entry_of_key = {_live_key(entry): entry for entry in entries}
    found = {entry_of_key[key]: _VERSION.unpack(value)[0] for key, value in history.get_many(entry_of_key).items()}

    wanted: defaultdict[tuple[str, Section], list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry not in found:
            wanted[entry[:2]].append(entry)
    owners = {_pack_key(*owner, 0): owner for owner in wanted}
    while owners:
        further = {}
        for key, pack in history.get_many(owners).items():
            owner = owners[key]
            found.update(_look_up(pack, wanted[owner]))
            if (packs := _HEADER.unpack_from(pack)[0]) > 1 and key == _pack_key(*owner, 0):
                further.update({_pack_key(*owner, number): owner for number in range(1, packs)})
        owners = further
    return found


def _unpack(pack: bytes) -> Versions:
    _, entries = _HEADER.unpack_from(pack)
    versions = struct.unpack_from(f"<{entries}q", pack, _HEADER.size)
    return dict(zip(pack[_HEADER.size + entries * VERSION_BYTES :].decode().split("\n"), versions, strict=True))


def _look_up(pack: bytes, entries: list[Entry]) -> dict[Entry, int]:
    """For a few entries, searching the bytes is much quicker than unpacking them."""
    if len(entries) > _MOST_SEARCHED:
        versions = _unpack(pack)
        return {entry: versions[entry[2]] for entry in entries if entry[2] in versions}
    lines = b"\n%b\n" % pack[_HEADER.size + _HEADER.unpack_from(pack)[1] * VERSION_BYTES :]
    return {
        entry: _VERSION.unpack_from(pack, _HEADER.size + lines.count(b"\n", 0, place) * VERSION_BYTES)[0]
        for entry in entries
        if (place := lines.find(b"\n%b\n" % entry[2].encode())) >= 0
    }


def _pack_key(user_id: str, section: Section, number: int) -> bytes:
    return row_key(user_id, section, "packed", str(number))


def _live_key(entry: Entry) -> bytes:
    user_id, section, movie_id = entry
    return row_key(user_id, section, "live", movie_id)
