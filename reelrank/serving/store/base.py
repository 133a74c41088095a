"""What the rest of reelrank knows of a serving store.

It promises only what HBase can keep: byte keys in order, scans both ways, and writes that are
atomic for one row. A call that writes several rows may fail with any of them written.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

Row = tuple[bytes, bytes]

MAX_VALUE_BYTES = 8 << 20  # an HBase cell holds 10 MiB, key included
MAX_PAGE_ROWS = 2000
_MOST_THREADS = 8


class NoSuchTable(LookupError):
    """The table's namespace was never created, or has been dropped."""


class Stamp(NamedTuple):
    """Which step of which shard a write belongs to. It never undoes a write of a later step, however late it comes.

    A write without a stamp, as a batch makes, counts as step 0. No step may put and delete the same key.
    """

    shard: int
    step: int


class Table(ABC):
    @abstractmethod
    def get_many(self, keys: Collection[bytes]) -> dict[bytes, bytes]:
        """Missing keys are left out."""

    @abstractmethod
    def put(self, rows: Mapping[bytes, bytes], stamp: Stamp | None = None) -> None: ...

    @abstractmethod
    def delete(self, keys: Collection[bytes], stamp: Stamp | None = None) -> None: ...

    @abstractmethod
    def swap(self, key: bytes, expected: bytes | None, value: bytes) -> bool:
        """Compare-and-swap, where None is an absent row. Nothing else may write a row that is swapped.

        If the store's reply was lost, and the row has been replaced since, it is False although it took effect.
        """

    @abstractmethod
    def page(self, prefix: bytes, after: bytes | None, reverse: bool, limit: int) -> list[Row]:
        """The first `limit` rows of `scan`."""

    def get(self, key: bytes) -> bytes | None:
        return self.get_many([key]).get(key)

    def update(self, key: bytes, change: Callable[[bytes | None], bytes]) -> None:
        """By `swap`, so `change` must be safe to apply twice."""
        stored = self.get(key)
        while (changed := change(stored)) != stored and not self.swap(key, stored, changed):
            stored = self.get(key)

    def scan(
        self, prefix: bytes = b"", *, after: bytes | None = None, reverse: bool = False, expected: int = MAX_PAGE_ROWS
    ) -> Iterator[Row]:
        """The rows whose keys start with `prefix`, from just past `after`.

        It fetches `expected` rows and then ever larger pages, and holds no connection in between.
        """
        limit = min(expected, MAX_PAGE_ROWS)
        while True:
            rows = self.page(prefix, after, reverse, limit)
            yield from rows
            if len(rows) < limit:
                return
            after, limit = rows[-1][0], min(limit * 2, MAX_PAGE_ROWS)


class Store(ABC):
    """Tables are created and dropped in named groups, called namespaces. Their names are `[a-z0-9]+`.

    Safe to share between threads, and to pickle for an executor. It connects on first use, and
    raises `Unavailable` when it cannot.
    """

    is_remote: bool  # whether other hosts and other homes can reach it

    @abstractmethod
    def create(self, namespace: str, tables: Sequence[str], with_large_rows: Collection[str] = ()) -> None:
        """Does nothing if the namespace exists. `with_large_rows` names those whose values run to kilobytes."""

    @abstractmethod
    def drop(self, namespace: str) -> None:
        """Does nothing if the namespace is gone."""

    @abstractmethod
    def namespaces(self) -> set[str]: ...

    @abstractmethod
    def table(self, namespace: str, name: str) -> Table: ...

    @abstractmethod
    def close(self) -> None: ...


def side_by_side(store: Store, calls: Sequence[Callable[[], Any]]) -> list[Any]:
    """Their results, in order. They run at once if they mostly wait for a server, and all have ended if one raises."""
    if len(calls) < 2 or not store.is_remote:
        return [call() for call in calls]
    with ThreadPoolExecutor(_MOST_THREADS) as pool:
        return list(pool.map(lambda call: call(), calls))


def prefix_end(prefix: bytes) -> bytes:
    """A key above all that start with `prefix`. Keys are UTF-8, which never holds this byte."""
    return prefix + b"\xff"
