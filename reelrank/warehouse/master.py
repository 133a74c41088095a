"""Where master data lives, and changes to its manifest."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from reelrank.domain.errors import ReelrankError
from reelrank.domain.scale import Scale
from reelrank.settings import Settings
from reelrank.system.files import JsonFile
from reelrank.system.home import Home
from reelrank.warehouse.manifest import Manifest

if TYPE_CHECKING:
    from reelrank.warehouse.storage import Storage


class MasterData:
    """The manifest is in the home. The files are there too, unless the `warehouse` setting names a URI."""

    def __init__(self, settings: Settings) -> None:
        self.home = Home(settings.home)
        self._settings = settings
        self._manifest = JsonFile(self.home.master / "manifest.json", Manifest, Manifest(buckets=settings.buckets))

    @cached_property
    def storage(self) -> "Storage":
        from reelrank.warehouse.storage import Storage  # Arrow is slow to import, and the web app needs none of it

        return Storage(self._settings.warehouse or str(self.home.master))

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
