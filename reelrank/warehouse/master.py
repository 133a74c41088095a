"""Where master data lives, and changes to its manifest."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from reelrank.domain.errors import ReelrankError
from reelrank.domain.files import write_atomically
from reelrank.domain.home import Home
from reelrank.domain.scale import Scale
from reelrank.domain.settings import Settings
from reelrank.warehouse.manifest import Manifest

if TYPE_CHECKING:
    from reelrank.warehouse.storage import Storage


class MasterData:
    """The manifest is in the home. The files are there too, unless the `warehouse` setting names a URI."""

    def __init__(self, settings: Settings) -> None:
        self.home = Home(settings.home)
        self._settings = settings
        self._path = self.home.master / "manifest.json"
        self._cached: tuple[tuple[int, int], Manifest] | None = None

    @cached_property
    def storage(self) -> "Storage":
        from reelrank.warehouse.storage import Storage  # Arrow is slow to import, and the web app needs none of it

        return Storage(self._settings.warehouse or str(self.home.master))

    def manifest(self) -> Manifest:
        """Cheap enough to call on every request."""
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return Manifest(buckets=self._settings.buckets)
        version = status.st_ino, status.st_ctime_ns
        if self._cached is None or self._cached[0] != version:
            try:
                self._cached = version, msgspec.json.decode(self._path.read_bytes(), type=Manifest)
            except msgspec.DecodeError as error:
                raise ReelrankError(f"{self._path} is damaged ({error}). Restore it from a backup.") from None
        return self._cached[1]

    def update(self, change: Callable[[Manifest], Manifest]) -> Manifest:
        with self.home.lock("manifest"):
            self._cached = None
            manifest = change(self.manifest())
            write_atomically(self._path, msgspec.json.format(msgspec.json.encode(manifest), indent=1))
            self._cached = None
        return manifest

    def settle_scale(self, scale: Scale) -> None:
        """Make `scale` the home's if it has none. Call this before sending ratings to the log."""
        if self.manifest().scale != scale:
            self.update(lambda manifest: with_scale(manifest, scale))


def with_scale(manifest: Manifest, scale: Scale) -> Manifest:
    if manifest.scale not in (None, scale):
        raise ReelrankError(f"This home's rating scale is {manifest.scale}, and these ratings are on {scale}.")
    return replace(manifest, scale=scale)
