"""Where master data lives, and changes to its manifest."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from reelrank.domain.errors import ReelrankError
from reelrank.domain.scale import Scale
from reelrank.system.files import JsonFile
from reelrank.system.home import Home
from reelrank.warehouse.manifest import Manifest

if TYPE_CHECKING:
    from reelrank.warehouse.storage import Storage


_OWNER_FILE = "_owner"


class MasterData:
    """The manifest is in the home. The files are there too, unless the `warehouse` setting names a URI."""

    def __init__(self, home: Home, location: str | None, buckets: int, database: str) -> None:
        self.home = home
        self.database = database  # the name of its Hive database
        self.location = location if location and "://" in location else str(Path(location or home.master).resolve())
        self._manifest = JsonFile(home.master / "manifest.json", Manifest, Manifest(buckets=buckets))

    @cached_property
    def storage(self) -> "Storage":
        from reelrank.warehouse.storage import Storage  # Arrow is slow to import, and the web app needs none of it

        return Storage(self.location)

    def claim(self, *, take_over: bool = False) -> None:
        """Raises unless the warehouse is this home's, or can become so: it is empty, or the manifest names files of it.

        Only one manifest says which files count, so a home with another would take them for leftovers and delete them.
        """
        storage, manifest = self.storage, self.manifest()
        if (owner := storage.read_text(_OWNER_FILE)) == self.home.id:
            return
        stored = storage.segments()
        if stored and stored.isdisjoint([*manifest.discarded, *(load.segment for load in manifest.loads)]):
            remedy = "Run this command from there, or give this home a REELRANK_WAREHOUSE of its own."
        elif owner and not take_over:
            remedy = "Run this command from there. If this home replaces it, run `reelrank batch --take-over` once."
        else:
            storage.write_text(_OWNER_FILE, self.home.id)
            return
        raise ReelrankError(f"The warehouse {storage.uri} belongs to another home, so nothing was changed.\n{remedy}")

    def manifest(self) -> Manifest:
        return self._manifest.read()

    def update(self, change: Callable[[Manifest], Manifest]) -> Manifest:
        with self.home.lock("manifest"):
            manifest = change(self._manifest.read(afresh=True))
            self._manifest.write(manifest)
        return manifest

    def settle_scale(self, scale: Scale) -> None:
        """Make `scale` the home's if it has none. Call this before sending ratings to the log."""
        if self.manifest().scale != scale:
            self.update(lambda manifest: with_scale(manifest, scale))


def with_scale(manifest: Manifest, scale: Scale) -> Manifest:
    if manifest.scale not in (None, scale):
        raise ReelrankError(f"This home's rating scale is {manifest.scale}, and these ratings are on {scale}.")
    return replace(manifest, scale=scale)
