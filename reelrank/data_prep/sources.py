"""The files that a list of paths stands for, folders and zips opened."""

import hashlib
import lzma
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO

from reelrank.domain.errors import ReelrankError

MAX_ZIP_FILES = 100_000
MAX_ZIP_RATIO = 100  # real ratings pack about four to one
SMALL_ZIP_BYTES = 16 << 20  # unpacked; up to here any ratio is harmless

_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError)
_ENCRYPTED = 0x1
_PAPERWORK = ("readme", "license", "licence")


@dataclass(frozen=True)
class Source:
    name: str
    opener: Callable[[], IO[bytes]]
    inner_path: PurePath | None = None  # within the folder or zip that the user named

    @property
    def is_clutter(self) -> bool:
        """Known by name alone, because a README may well quote a table's header."""
        return self.inner_path is not None and (
            self.inner_path.name.lower().startswith(_PAPERWORK)
            or any(part.startswith((".", "__MACOSX", "~$")) for part in self.inner_path.parts)
        )

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self.opener() as file:
                yield file
        except _ZIP_FAULTS as error:
            raise ReelrankError(f"Cannot unpack {self.name}: {error}. Get a fresh copy, or unzip it first.") from None
        except OSError as error:
            raise ReelrankError(f"Cannot read {self.name}: {error.strerror or error}.") from None

    def digest(self) -> str:
        digest = hashlib.sha256()
        with self.open() as file:
            while block := file.read(1 << 20):
                digest.update(block)
        return digest.hexdigest()


@contextmanager
def open_sources(paths: Iterable[Path]) -> Iterator[list[Source]]:
    """In the order given, and by name within a folder or a zip."""
    with ExitStack() as archives:
        yield [source for path in paths for source in _sources_at(path, archives)]


def _sources_at(path: Path, archives: ExitStack) -> Iterator[Source]:
    if path.is_dir():
        for file in sorted(filter(Path.is_file, path.rglob("*"))):
            yield from _file_or_members(file, file.relative_to(path), archives)
    elif path.is_file():
        yield from _file_or_members(path, None, archives)
    elif path.exists():
        raise ReelrankError(f"{path} is a pipe or a device, which can be read only once. Save it to a file first.")
    else:
        raise ReelrankError(f"There is no file or folder {path}.")


def _file_or_members(path: Path, inner_path: PurePath | None, archives: ExitStack) -> Iterator[Source]:
    name = os.fsencode(path).decode(errors="backslashreplace")  # it is stored, so it must be valid Unicode
    source = Source(name, lambda: path.open("rb"), inner_path)
    if path.suffix.lower() != ".zip" or source.is_clutter:
        yield source
        return
    try:
        archive = archives.enter_context(zipfile.ZipFile(path))
    except _ZIP_FAULTS as error:
        raise ReelrankError(f"{name} is not a whole zip file ({error}). Get a fresh copy.") from None
    members = sorted((member for member in archive.infolist() if not member.is_dir()), key=lambda one: one.filename)
    _check_zip(name, path.stat().st_size, members)
    for member in members:
        yield Source(f"{name}/{member.filename}", partial(archive.open, member), PurePath(member.filename))


def _check_zip(name: str, packed_bytes: int, members: list[zipfile.ZipInfo]) -> None:
    # The stated sizes can be trusted: zipfile never returns more than a member states.
    unpacked_bytes = sum(member.file_size for member in members)
    if unpacked_bytes > max(SMALL_ZIP_BYTES, MAX_ZIP_RATIO * packed_bytes):
        problem = f"unpacks to over {MAX_ZIP_RATIO} times its size, as a zip bomb does"
    elif len(members) > MAX_ZIP_FILES:
        problem = f"holds over {MAX_ZIP_FILES:,} files"
    elif any(member.flag_bits & _ENCRYPTED for member in members):
        problem = "needs a password"
    else:
        return
    raise ReelrankError(f"{name} {problem}. If you trust it, unzip it and name the folder.")
