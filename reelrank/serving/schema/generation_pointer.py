"""Which generations a store holds, and the one pointer that says which is live. It moves by compare-and-swap."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, lru_cache
from typing import Any

import msgspec
from msgspec.structs import replace

from reelrank.domain.errors import Superseded, Unavailable
from reelrank.domain.times import now_ms
from reelrank.serving.schema.generation import DESCRIPTION_KEY, LAYOUT, RETIRING_KEY, Generation, Outline, TableName
from reelrank.serving.store.base import NoSuchTable, Store

CONTROL_NAMESPACE = "control"
_POINTER_KEY = b"live"
_SITE_KEY = b"writer"  # its last word is the site's id
_REQUEST_SECONDS = 1
_GENERATION_ID = re.compile(r"g[0-9]{1,20}")


Description = dict[str, Any]  # a generation of any layout, as it is stored


class OutdatedStore(Unavailable):
    def __init__(self) -> None:
        super().__init__(
            "store",
            "The store is being rebuilt after an upgrade. If reelrank is not running, run `reelrank batch`.",
        )


class Pointer(msgspec.Struct, frozen=True, dict=True):
    live: Description | None = None
    retired_ms: dict[str, int] = {}  # earlier generations that a cursor may still be walking
    staging: str | None = None  # the one generation that may go live: the last batch to begin names its own
    next: Description | None = None  # that generation, once the stream is to write to it too

    @property
    def is_outdated(self) -> bool:
        return self.live is not None and self.live.get("layout") != LAYOUT

    @cached_property
    def generations(self) -> list[Generation]:
        """The one that is about to go live, if there is one, and then the live one. Raises `OutdatedStore`."""
        if self.is_outdated:
            raise OutdatedStore
        return list(filter(None, map(_readable, (self.next, self.live)))) if self.live else []

    def generation_ids(self) -> set[str]:
        return {*self.retired_ms, *filter(None, [self.live["id"] if self.live else None, self.staging])}


def _readable(description: Description | None) -> Generation | None:
    if description is None or description.get("layout") != LAYOUT:
        return None
    return msgspec.convert(description, Generation, str_keys=True)


@lru_cache(maxsize=2)
def _decode_pointer(stored: bytes | None) -> Pointer:
    return msgspec.json.decode(stored, type=Pointer) if stored else Pointer()


class Generations:
    def __init__(self, store: Store) -> None:
        self._store = store

    def pointer(self) -> Pointer:
        """Read afresh each time: a reader that lagged behind another would show counts going down."""
        return _decode_pointer(self.read_control(_POINTER_KEY))

    def live(self) -> Generation | None:
        """Raises `OutdatedStore`."""
        generations = self.pointer().generations
        return generations[-1] if generations else None

    def readable(self) -> Generation | None:
        """The live one, unless it is of another release's layout."""
        return _readable(self.pointer().live)

    def needs_rebuild(self) -> bool:
        """Whether the live generation is of another release's layout. It is then neither read nor written."""
        return self.pointer().is_outdated

    def outline(self) -> Outline | None:
        """Of the live generation, whatever its layout."""
        return msgspec.convert(live, Outline, str_keys=True) if (live := self.pointer().live) else None

    def find(self, generation_id: str) -> Generation | None:
        if not _GENERATION_ID.fullmatch(generation_id):
            return None
        stored = self._read(generation_id, DESCRIPTION_KEY)
        return _readable(msgspec.json.decode(stored)) if stored else None

    def create_generation(self) -> str:
        """Empty tables under a new id. It comes from the clock, so even a deleted store repeats none."""
        known = self._generation_ids() | self.pointer().generation_ids()
        generation_id = f"g{max([now_ms(), *(int(each[1:]) + 1 for each in known)])}"
        self._change(lambda pointer: replace(pointer, staging=generation_id, next=None))
        with_large_rows = TableName.HISTORY, TableName.TIMELINES, TableName.BREAKDOWNS
        self._store.create(generation_id, list(TableName), with_large_rows)
        return generation_id

    def mark_ready(self, generation: Generation) -> None:
        self._store.table(generation.id, TableName.STATE).put({DESCRIPTION_KEY: msgspec.json.encode(generation)})

    def announce(self, generation: Generation) -> None:
        self._change(
            lambda pointer: replace(
                _still_staging(pointer, generation), next=msgspec.to_builtins(generation, str_keys=True)
            )
        )

    def point_to(self, generation: Generation) -> None:
        present = self._generation_ids()

        def moved(pointer: Pointer) -> Pointer:
            if pointer.live and pointer.live["id"] == generation.id:
                return pointer
            earlier = _still_staging(pointer, generation).live
            if earlier and not pointer.is_outdated:
                with suppress(NoSuchTable):
                    self._store.table(earlier["id"], TableName.STATE).put({RETIRING_KEY: generation.id.encode()})
            retired_ms = {known: since for known, since in pointer.retired_ms.items() if known in present}
            retired_ms |= {earlier["id"]: now_ms()} if earlier else {}
            # No cursor can walk those of another layout, so they get no grace.
            return Pointer(
                msgspec.to_builtins(generation, str_keys=True),
                dict.fromkeys(retired_ms, 0) if pointer.is_outdated else retired_ms,
            )

        self._change(moved)

    def abandon_staging(self) -> None:
        if self.pointer().staging:
            self._change(lambda pointer: replace(pointer, staging=None, next=None))

    def drop_retired(self, grace_seconds: float) -> None:
        if retired_ms := self.pointer().retired_ms:
            for generation_id in self._generation_ids() & retired_ms.keys():
                if now_ms() - retired_ms[generation_id] >= grace_seconds * 1000:
                    self._store.drop(generation_id)

    def drop_unaware_of_erasure(self, erased_ms: int) -> None:
        """Retired generations go without their grace if they may hold a user who was erased then."""
        retired = filter(None, map(self.find, self.pointer().retired_ms))
        if stale := [generation.id for generation in retired if generation.erased_ms < erased_ms]:
            time.sleep(_REQUEST_SECONDS)  # for requests that read the pointer just before it moved
        for generation_id in stale:
            self._store.drop(generation_id)

    def drop_abandoned(self) -> None:
        """Drop what failed rebuilds left. They are listed first, since a batch names its own before it makes it."""
        for generation_id in self._generation_ids() - self.pointer().generation_ids():
            self._store.drop(generation_id)

    def site_id(self) -> str | None:
        stored = self.read_control(_SITE_KEY)
        return stored.decode().rpartition(" ")[2] if stored else None

    def set_site_id(self, site_id: str) -> None:
        self.update_control(_SITE_KEY, lambda _: f"site {site_id}".encode())

    def read_control(self, key: bytes) -> bytes | None:
        """A row that belongs to no generation."""
        return self._read(CONTROL_NAMESPACE, key)

    def update_control(self, key: bytes, change: Callable[[bytes | None], bytes]) -> None:
        control = self._store.table(CONTROL_NAMESPACE, TableName.STATE)
        try:
            control.update(key, change)
        except NoSuchTable:
            self._store.create(CONTROL_NAMESPACE, [TableName.STATE])
            control.update(key, change)

    def _change(self, change: Callable[[Pointer], Pointer]) -> None:
        self.update_control(_POINTER_KEY, lambda stored: msgspec.json.encode(change(_decode_pointer(stored))))

    def _generation_ids(self) -> set[str]:
        return set(filter(_GENERATION_ID.fullmatch, self._store.namespaces()))

    def _read(self, namespace: str, key: bytes) -> bytes | None:
        try:
            return self._store.table(namespace, TableName.STATE).get(key)
        except NoSuchTable:
            return None


def _still_staging(pointer: Pointer, generation: Generation) -> Pointer:
    if pointer.staging != generation.id:
        raise Superseded("the next generation")
    return pointer
