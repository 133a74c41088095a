"""Models, exports and the like: entries of a folder in the home, of which a warehouse outside it has the originals.

There, `.NAME.json` lists the checksums of an entry's files, and is written last. The home's copy has one too, which
tells it from an entry that was never published.
"""

import hashlib
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import msgspec

from reelrank.domain.errors import Unavailable
from reelrank.system.files import file_lock, sync_to_disk, write_atomically

if TYPE_CHECKING:
    from reelrank.warehouse.master.storage import Storage

_Checksums = dict[str, str]  # by path within the folder


class SharedFolder:
    """An entry is a file or a folder. Without a warehouse, there is only the home's."""

    def __init__(self, local: Path, warehouse: Callable[[], "Storage"] | None = None) -> None:
        self.local = local
        self._warehouse = warehouse

    def entries(self) -> dict[str, int]:
        """Their names, each with the time when it was put there."""
        if self._warehouse is None:
            return {path.name: round(path.lstat().st_ctime * 1000) for path in self.local.glob("[!.]*")}
        listed = self._warehouse().entries(self.local.name)
        return {name[1:].removesuffix(".json"): time_ms for name, time_ms in listed.items() if name.startswith(".")}

    def publish(self, name: str) -> None:
        """Make the home's entry the site's."""
        if self._warehouse:
            storage, checksums = self._warehouse(), self._local_checksums(name)
            for path, _ in checksums.items() - (self._published(storage, name) or {}).items():
                with (self.local / path).open("rb") as file:
                    storage.upload(file, f"{self.local.name}/{path}")
            storage.write_text(f"{self.local.name}/{_list_of(name)}", msgspec.json.encode(checksums).decode())
            write_atomically(self.local / _list_of(name), msgspec.json.encode(checksums))

    def fetch(self, name: str) -> Path:
        """The home's copy, made or mended if need be. It does not exist if there is no such entry."""
        if self._warehouse:
            with file_lock(self.local / ".lock"):
                try:
                    self._download(self._warehouse(), name)
                except (OSError, msgspec.DecodeError) as error:
                    if not (self.local / name).exists():
                        raise Unavailable("warehouse", f"Cannot fetch {self.local.name}/{name}: {error}") from error
        return self.local / name

    def delete(self, name: str) -> None:
        if self._warehouse:
            storage = self._warehouse()
            checksums = self._published(storage, name) or {}
            storage.delete_file(f"{self.local.name}/{_list_of(name)}")
            (storage.delete_file if name in checksums else storage.delete_folder)(f"{self.local.name}/{name}")
        self._delete_copy(name)

    def clear(self) -> None:
        """With whatever a killed job left half written."""
        if self._warehouse:
            self._warehouse().delete_folder(self.local.name)
        shutil.rmtree(self.local, ignore_errors=True)

    def synchronise(self) -> None:
        """Publish the entries that only this home has ever had, and drop its copies of those that were deleted."""
        if self._warehouse and (copies := {path.name for path in self.local.glob("[!.]*")}):
            were_published = {name for name in copies if (self.local / _list_of(name)).exists()}
            for name in copies - self.entries().keys():
                self._delete_copy(name) if name in were_published else self.publish(name)

    def _download(self, storage: "Storage", name: str) -> None:
        if (checksums := self._published(storage, name)) is None or checksums == self._local_checksums(name):
            return
        with TemporaryDirectory(dir=self.local, prefix=".") as draft:
            for path, checksum in checksums.items():
                (copy := Path(draft, path)).parent.mkdir(parents=True, exist_ok=True)
                with copy.open("wb") as file:
                    storage.download(f"{self.local.name}/{path}", file)
                if _checksum(copy) != checksum:
                    raise OSError(f"{path} is damaged in the warehouse")
                sync_to_disk(copy)
            self._delete_copy(name)
            write_atomically(self.local / _list_of(name), msgspec.json.encode(checksums))
            Path(draft, name).rename(self.local / name)

    def _delete_copy(self, name: str) -> None:
        """It is moved away first, so that no half of it is ever seen."""
        with suppress(FileNotFoundError), TemporaryDirectory(dir=self.local, prefix=".") as discarded:
            (self.local / name).rename(Path(discarded, name))
        (self.local / _list_of(name)).unlink(missing_ok=True)

    def _published(self, storage: "Storage", name: str) -> _Checksums | None:
        if (text := storage.read_text(f"{self.local.name}/{_list_of(name)}")) is None:
            return None
        checksums = msgspec.json.decode(text, type=_Checksums)
        if any(Path(path).parts[:1] != (name,) or ".." in Path(path).parts for path in checksums):
            raise OSError(f"the warehouse lists files outside {name}")
        return checksums

    def _local_checksums(self, name: str) -> _Checksums:
        paths = self.local / name, *(self.local / name).rglob("*")
        return {path.relative_to(self.local).as_posix(): _checksum(path) for path in paths if path.is_file()}


def _list_of(name: str) -> str:
    return f".{name}.json"


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
