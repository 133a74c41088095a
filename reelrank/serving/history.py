"""User history: per user and movie, the winning mark of their votes, and of their watches.

The batch layer packs a user's marks into a few rows, `user:::votes:::packed:::N`. The speed layer
lays single marks over them, `user:::votes:::live:::movie`, and only ever ones that win.
"""

import struct
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import groupby
from typing import Literal

from reelrank.serving.keys import key_parts, key_prefix, leading_parts, row_key
from reelrank.serving.store import Row, Table

Section = Literal["votes", "watches"]
Marks = dict[str, int]  # by movie id
Entry = tuple[str, Section, str]  # user id, section, movie id

SECTIONS: tuple[Section, ...] = ("votes", "watches")
DAMAGED_ROW = ValueError, struct.error  # what reading one raises
MARK_BYTES = 8
PACK_ENTRIES = 10_000  # with the longest ids, a full pack still fits in a cell

_MOST_SEARCHED = 8

# A pack: this header (packs that the user has, entries in this one), the marks, then the ids, one a line.
_HEADER = struct.Struct("<II")
_MARK = struct.Struct("<q")


def packed_rows(user_id: str, section: Section, movie_lines: bytes, marks: bytes) -> Iterator[Row]:
    """`movie_lines` is the ids joined by newlines, and `marks` their little-endian 64-bit marks."""
    entries = len(marks) // MARK_BYTES
    if entries <= PACK_ENTRIES:
        yield _pack_key(user_id, section, 0), _HEADER.pack(1, entries) + marks + movie_lines
        return
    ids, starts = movie_lines.split(b"\n"), range(0, entries, PACK_ENTRIES)
    for number, start in enumerate(starts):
        part = ids[start : start + PACK_ENTRIES]
        part_marks = marks[start * MARK_BYTES : (start + PACK_ENTRIES) * MARK_BYTES]
        yield _pack_key(user_id, section, number), _HEADER.pack(len(starts), len(part)) + part_marks + b"\n".join(part)


def live_row(entry: Entry, mark: int) -> Row:
    return _live_key(entry), _MARK.pack(mark)


def merge_rows(rows: Iterable[Row]) -> Marks:
    """The marks in one user's rows of one section."""
    packed: Marks = {}
    live: Marks = {}
    for key, value in rows:
        _, _, layer, name = key_parts(key)
        if layer == "live":
            [live[name]] = _MARK.unpack(value)
        else:
            packed.update(_unpack(value))
    return packed | live


def is_pack(key: bytes) -> bool:
    return key_parts(key)[2] == "packed"


def owner_prefix(user_id: str, section: Section) -> bytes:
    return key_prefix(user_id, section)


def read_marks(history: Table, user_id: str, section: Section) -> Marks:
    return merge_rows(history.scan(owner_prefix(user_id, section)))


def scan_users(history: Table) -> Iterator[tuple[bytes, Iterator[Row]]]:
    """The whole table, grouped by `owner_prefix`."""
    return groupby(history.scan(), lambda row: leading_parts(row[0], 2))


def current_marks(history: Table, entries: Collection[Entry]) -> dict[Entry, int]:
    """The marks of just these entries, in a few round trips however many users they span."""
    entry_of_key = {_live_key(entry): entry for entry in entries}
    found = {entry_of_key[key]: _MARK.unpack(value)[0] for key, value in history.get_many(entry_of_key).items()}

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


def _unpack(pack: bytes) -> Marks:
    _, entries = _HEADER.unpack_from(pack)
    marks = struct.unpack_from(f"<{entries}q", pack, _HEADER.size)
    return dict(zip(pack[_HEADER.size + entries * MARK_BYTES :].decode().split("\n"), marks, strict=True))


def _look_up(pack: bytes, entries: list[Entry]) -> dict[Entry, int]:
    """For a few entries, searching the bytes is much quicker than unpacking them."""
    if len(entries) > _MOST_SEARCHED:
        marks = _unpack(pack)
        return {entry: marks[entry[2]] for entry in entries if entry[2] in marks}
    lines = b"\n%b\n" % pack[_HEADER.size + _HEADER.unpack_from(pack)[1] * MARK_BYTES :]
    return {
        entry: _MARK.unpack_from(pack, _HEADER.size + lines.count(b"\n", 0, place) * MARK_BYTES)[0]
        for entry in entries
        if (place := lines.find(b"\n%b\n" % entry[2].encode())) >= 0
    }


def _pack_key(user_id: str, section: Section, number: int) -> bytes:
    return row_key(user_id, section, "packed", str(number))


def _live_key(entry: Entry) -> bytes:
    user_id, section, movie_id = entry
    return row_key(user_id, section, "live", movie_id)
