"""Which generations a store holds, and the one pointer that says which is live."""

import re
import time
from functools import lru_cache

import msgspec

from reelrank.domain.times import now_ms
from reelrank.serving.generation import DESCRIPTION_KEY, Generation, TableName
from reelrank.serving.store import NoSuchTable, Store, Table

_CONTROL_NAMESPACE = "control"
_POINTER_KEY = b"live"
_WRITER_KEY = b"writer"
_REQUEST_SECONDS = 1
_GENERATION_ID = re.compile(r"g[0-9]{1,20}")


class _Pointer(msgspec.Struct, frozen=True):
    live: Generation
    retired_ms: dict[str, int]  # earlier generations that a cursor may still be walking


@lru_cache(maxsize=2)
def _decode_pointer(stored: bytes) -> _Pointer:
    return msgspec.json.decode(stored, type=_Pointer)


class Directory:
    def __init__(self, store: Store) -> None:
        self._store = store

    def live(self) -> Generation | None:
        """Read afresh each time: a reader that lagged behind another would show counts going down."""
        pointer = self._pointer()
        return pointer.live if pointer else None

    def find(self, generation_id: str) -> Generation | None:
        if not _GENERATION_ID.fullmatch(generation_id):
            return None
        stored = self._read(generation_id, DESCRIPTION_KEY)
        return msgspec.json.decode(stored, type=Generation) if stored else None

    def create_generation(self) -> str:
        """Empty tables under a new id. It comes from the clock, so even a deleted store repeats none."""
        generation_id = f"g{max([now_ms(), *(int(known[1:]) + 1 for known in self._generation_ids())])}"
        self._store.create(generation_id, list(TableName))
        return generation_id

    def mark_ready(self, generation: Generation) -> None:
        self._store.table(generation.id, TableName.STATE).put({DESCRIPTION_KEY: msgspec.json.encode(generation)})

    def point_to(self, generation: Generation) -> None:
        retired_ms = {}
        if pointer := self._pointer():
            present = self._generation_ids()
            retired_ms = {known: since for known, since in pointer.retired_ms.items() if known in present}
            retired_ms[pointer.live.id] = now_ms()
        self._control().put({_POINTER_KEY: msgspec.json.encode(_Pointer(generation, retired_ms))})

    def drop_retired(self, grace_seconds: float) -> None:
        if (pointer := self._pointer()) and pointer.retired_ms:
            for generation_id in self._generation_ids() & pointer.retired_ms.keys():
                if now_ms() - pointer.retired_ms[generation_id] >= grace_seconds * 1000:
                    self._store.drop(generation_id)

    def drop_built_before(self, time_ms: int) -> None:
        """Retired generations go without their grace if they may hold a user who was erased then."""
        if pointer := self._pointer():
            stale = [known for known in self._generation_ids() & pointer.retired_ms.keys() if int(known[1:]) <= time_ms]
            if stale:
                time.sleep(_REQUEST_SECONDS)  # for requests that read the pointer just before it moved
            for generation_id in stale:
                self._store.drop(generation_id)

    def drop_abandoned(self) -> None:
        """Drop what failed rebuilds left. Only the holder of the batch lock knows that none is under way."""
        pointer = self._pointer()
        for generation_id in self._generation_ids() - ({pointer.live.id, *pointer.retired_ms} if pointer else set()):
            self._store.drop(generation_id)

    def writer(self) -> str | None:
        stored = self._read(_CONTROL_NAMESPACE, _WRITER_KEY)
        return stored.decode() if stored else None

    def set_writer(self, writer: str) -> None:
        self._control().put({_WRITER_KEY: writer.encode()})

    def _generation_ids(self) -> set[str]:
        return set(filter(_GENERATION_ID.fullmatch, self._store.namespaces()))

    def _pointer(self) -> _Pointer | None:
        stored = self._read(_CONTROL_NAMESPACE, _POINTER_KEY)
        return _decode_pointer(stored) if stored else None

    def _read(self, namespace: str, key: bytes) -> bytes | None:
        try:
            return self._store.table(namespace, TableName.STATE).get(key)
        except NoSuchTable:
            return None

    def _control(self) -> Table:
        self._store.create(_CONTROL_NAMESPACE, [TableName.STATE])
        return self._store.table(_CONTROL_NAMESPACE, TableName.STATE)
