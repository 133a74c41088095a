"""A generation: one complete set of serving tables, and the facts that are fixed for its life."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal

import msgspec

from reelrank.domain.scale import Scale
from reelrank.domain.scores import Prior
from reelrank.domain.standing import Segmenting
from reelrank.domain.tally import Tally
from reelrank.domain.times import now_ms
from reelrank.domain.votes import Exclusion
from reelrank.eventlog.base import Offsets, Position, furthest
from reelrank.serving.schema.row_keys import key_prefix, number_part, row_key
from reelrank.serving.store.base import Store, Table

RankBy = Literal["weighted", "average"]

LAYOUT = 3  # raise it with any change to a key or a row: a batch then rebuilds the store

DESCRIPTION_KEY = b"ready"
PROGRESS_KEY = b"applied"
RETIRING_KEY = b"retiring"  # there from just before the pointer leaves the generation
_PACK_ENTRIES = 4000  # with the longest ids, a full pack still fits in a cell


class TableName(StrEnum):
    MOVIES = "movies"
    LINKS = "links"
    COUNTS = "counts"
    RANKINGS = "rankings"
    WEIGHTED = "weighted"
    INDEX = "index"
    TIMELINES = "timelines"
    BREAKDOWNS = "breakdowns"
    HISTORY = "history"
    QUARANTINE = "quarantine"
    STATE = "state"


class Outline(msgspec.Struct, frozen=True, kw_only=True):
    """What a generation of any layout records, which is all that a batch needs in order to replace it."""

    id: str
    layout: int = 0  # the first two recorded none
    archived: Position  # O: master data held the log up to here
    last_load: int  # and the loads up to this number


class Generation(Outline, frozen=True, kw_only=True):
    layout: int = LAYOUT
    built_ms: int
    scale: Scale
    prior: Prior
    shards: int
    first_day: int  # since 1970; votes are counted by day from this one on
    has_catalogue: bool  # without one, items are served under their ids
    has_generated_ratings: bool
    kinds: dict[str, str] = {}  # the genre that each kind of usage event stands for
    segmenting: Segmenting = Segmenting()
    refused_segments: dict[str, str] = {}  # the setting's other fields, and why votes are not counted by each
    has_exclusions: bool = False
    has_aliases: bool = False
    has_bans: bool = False
    erased_ms: int = 0  # its batch read no rows of the users who were erased up to then

    @property
    def asked_segments(self) -> set[str]:
        """The setting `segments`, as its batch had it."""
        return {*self.segmenting.fields, *self.refused_segments}


class Progress(msgspec.Struct, frozen=True):
    """How far the stream has taken a generation beyond its batch, in every shard."""

    offsets: Offsets
    applied_ms: int | None = None


class Head(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where one shard stands. While a step is under way it has that step's redo record, or the keys of its parts."""

    step: int = 0
    offsets: Offsets = {}  # of the records that it has counted, so that a replay does not count them again
    tally: Tally = msgspec.field(default_factory=Tally)
    erased_ms: int = 0  # the latest erasure that it has been told of
    has_bans: bool = False  # since the batch
    edited_step: int = 0  # the latest that changed a movie's fields
    writer: str = ""  # the host and process that began the step
    redo: bytes | list[bytes] | None = None
    changing: frozenset[str] | None = None  # the movies of the step under way, unless they are too many

    @property
    def finished_step(self) -> int:
        return self.step if self.redo is None else self.step - 1

    def may_be_changing(self, movie_ids: Sequence[str]) -> bool:
        return self.redo is not None and (self.changing is None or not self.changing.isdisjoint(movie_ids))


_HEAD = msgspec.msgpack.Decoder(Head)


def decode_head(stored: bytes | None) -> Head:
    return _HEAD.decode(stored) if stored else Head()


def _decode_progress(stored: bytes | None, generation: Outline) -> Progress:
    return msgspec.json.decode(stored, type=Progress) if stored else Progress(generation.archived.offsets)


def head_key(shard: int) -> bytes:
    return row_key("head", str(shard))


class Tables:
    """One generation's tables in a store."""

    def __init__(self, store: Store, generation: Generation) -> None:
        self.generation = generation
        self.store = store
        self._head_keys = [head_key(shard) for shard in range(generation.shards)]

    def __getitem__(self, name: TableName) -> Table:
        return self.store.table(self.generation.id, name)

    @cached_property
    def aliases(self) -> dict[str, str]:
        return read_aliases(self)

    def heads(self) -> list[Head]:
        return self.state()[1]

    def progress(self) -> Progress:
        return self.state()[0]

    def applied(self) -> Position:
        return Position(self.generation.archived.log_id, self.progress().offsets)

    def state(self) -> tuple[Progress, list[Head]]:
        """In one read."""
        stored = self[TableName.STATE].get_many([PROGRESS_KEY, *self._head_keys])
        progress = _decode_progress(stored.get(PROGRESS_KEY), self.generation)
        return progress, [decode_head(stored.get(key)) for key in self._head_keys]

    def news(self) -> tuple[list[Head], bool]:
        """The heads, and whether another generation may be live by now. It is all that most requests read."""
        stored = self[TableName.STATE].get_many([RETIRING_KEY, *self._head_keys])
        return [decode_head(stored.get(key)) for key in self._head_keys], RETIRING_KEY in stored

    def record_progress(self, offsets: Offsets) -> None:
        """Call once every shard has taken all that lies below them. They never go back."""

        def further(stored: bytes | None) -> bytes:
            known = _decode_progress(stored, self.generation).offsets
            return msgspec.json.encode(Progress(furthest(known, offsets), now_ms()))

        self[TableName.STATE].update(PROGRESS_KEY, further)


def applied_offsets(store: Store, generation: Outline) -> Offsets:
    """Every layout records them alike."""
    return _decode_progress(store.table(generation.id, TableName.STATE).get(PROGRESS_KEY), generation).offsets


def save_exclusions(tables: Tables, exclusions: Sequence[Exclusion]) -> None:
    tables[TableName.STATE].put(_packs("exclusions", exclusions))


def read_exclusions(tables: Tables) -> list[Exclusion]:
    return _unpacked(tables, "exclusions", list[Exclusion]) if tables.generation.has_exclusions else []


def save_aliases(tables: Tables, aliases: Mapping[str, str]) -> None:
    tables[TableName.STATE].put(_packs("aliases", list(aliases.items())))


def read_aliases(tables: Tables) -> dict[str, str]:
    """For each merged movie, the one whose counts its votes are in."""
    return dict(_unpacked(tables, "aliases", list[tuple[str, str]])) if tables.generation.has_aliases else {}


def _packs(name: str, entries: Sequence[object]) -> dict[bytes, bytes]:
    return {
        row_key(name, number_part(start)): msgspec.msgpack.encode(entries[start : start + _PACK_ENTRIES])
        for start in range(0, len(entries), _PACK_ENTRIES)
    }


def _unpacked(tables: Tables, name: str, kind: Any) -> list[Any]:
    packs = tables[TableName.STATE].scan(key_prefix(name))
    return [entry for _, pack in packs for entry in msgspec.msgpack.decode(pack, type=kind)]
