"""Where master data lives, its manifest, and the locks that its readers and writers take."""

from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from reelrank.db.database import Database
from reelrank.db.documents import Document
from reelrank.db.job_kinds import PURGE
from reelrank.db.job_queue import JobQueue
from reelrank.domain.erasure import ErasedUsers
from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.domain.scale import Scale
from reelrank.settings import WarehouseSettings
from reelrank.system.home import Home
from reelrank.warehouse.master.manifest import Manifest
from reelrank.warehouse.master.shared_folder import SharedFolder
from reelrank.warehouse.master.user_merges import UserMerges

if TYPE_CHECKING:
    from reelrank.warehouse.master.storage import Storage


class MasterData:
    """The manifest is in the database. The files are in the home, unless the `warehouse` setting names a place."""

    def __init__(
        self, home: Home, database: Database, settings: WarehouseSettings, hive_database: str, table: str | None = None
    ) -> None:
        self.home, self.database, self.hive_database = home, database, hive_database
        self.settings, place = settings, settings.warehouse
        self.location = place if place and "://" in place else str(Path(place or home.master).resolve())
        self.erased = Document(database, "erased", ErasedUsers, ErasedUsers())
        self.merges = UserMerges(database)
        self.table, self._prefix = table, f"{table}-" if table else ""
        self.manifest_document = Document(database, f"{self._prefix}manifest", Manifest, Manifest(settings.buckets))

    def own_table(self, table: str) -> "MasterData":
        """A feature's table in the same warehouse. It has its own manifest and loads, and shares the other locks."""
        return MasterData(self.home, self.database, self.settings, self.hive_database, table)

    @cached_property
    def storage(self) -> "Storage":
        from reelrank.warehouse.master.storage import Storage  # Arrow is slow to import, and seldom needed on the web

        return Storage(self.location, self.settings)

    def shared_folder(self, name: str) -> SharedFolder:
        """A folder of the home, whose entries are kept in the warehouse too if that lies outside it."""
        return SharedFolder(self.home.root / name, (lambda: self.storage) if self.settings.warehouse else None)

    def batch_lock(self) -> AbstractContextManager[object]:
        """Held by whatever rebuilds, audits, opens the metastore or removes master data."""
        return self.database.lock("batch", waiting="Waiting for another batch, audit or query to finish")

    def load_lock(self) -> AbstractContextManager[object]:
        return self.database.lock(f"{self._prefix}load", waiting="Waiting for another load to finish")

    def reader_lock(self) -> AbstractContextManager[object]:
        """Shared by the jobs that read stored files without the batch lock. None is deleted while it is held."""
        return self.database.lock("readers", shared=True, waiting="Waiting for files to be rewritten")

    @contextmanager
    def rewrite_lock(self) -> Iterator[None]:
        """Held to delete or rewrite stored files, which no job may be reading."""
        with self.batch_lock(), self.no_readers():
            yield

    def no_readers(self) -> AbstractContextManager[object]:
        """The rest of `rewrite_lock`, for a job that has the batch lock."""
        return self.database.lock("readers", waiting="Waiting for the jobs that read master data")

    def merge_lock(self) -> AbstractContextManager[object]:
        """Keeps a merge from copying the rows of a load that is being undone."""
        return self.database.lock("merges", waiting="Waiting for a merge of users, or for a load to be undone")

    def unpurged_users(self) -> dict[str, int]:
        """The erased users whose rows are still in the files, and when each was erased."""
        user_ids = [user_id for job in JobQueue(self.database).pending(PURGE) for user_id in job.arguments]
        return self.erased.read().among(user_ids)

    def manifest(self) -> Manifest:
        manifest = self.manifest_document.read()
        return manifest if manifest.last_load else replace(manifest, buckets=self.settings.buckets)

    def update(self, change: Callable[[Manifest], Manifest]) -> Manifest:
        """`change` may run more than once. To change the loads, hold a `Draft`."""
        return self.manifest_document.update(change)

    def known_scale(self) -> Scale | None:
        """For a request, which should not fail with the database."""
        return self.manifest_document.read_or_recall().scale

    def void_until(self, user_ids: Collection[str]) -> dict[str, int]:
        """For a request. Of those who were erased or merged away, the time up to which their events no longer count."""
        erased, merged = self.erased.read_or_recall().among(user_ids), dict[str, int]()
        with suppress(Unavailable):
            merged = self.merges.merged_until(user_ids)
        return {user_id: max(erased.get(user_id, 0), merged.get(user_id, 0)) for user_id in erased | merged}

    def settle_scale(self, scale: Scale) -> None:
        """Make `scale` the home's if it has none. Call this before sending ratings to the log."""
        if self.manifest().scale != scale:
            self.update(lambda manifest: with_scale(manifest, scale))


def with_scale(manifest: Manifest, scale: Scale) -> Manifest:
    if manifest.scale not in (None, scale):
        raise ReelrankError(f"This home's rating scale is {manifest.scale}, and these ratings are on {scale}.")
    return replace(manifest, scale=scale)
