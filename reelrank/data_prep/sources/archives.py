"""Opening gzipped files, zips and tars, within limits that stop a bomb."""

import gzip
import io
import lzma
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from reelrank.domain.errors import ReelrankError

MAX_ARCHIVE_FILES = 100_000
MAX_RATIO = 100  # real ratings pack about four to one
SMALL_BYTES = 16 << 20  # unpacked; up to here any ratio is harmless
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz")

_FAULTS = (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError)
_GZIP_MAGIC = b"\x1f\x8b"
_ENCRYPTED = 0x1
_BOMB = f"unpacks to over {MAX_RATIO} times its size, as a zip bomb does"
_TOO_MANY = f"holds over {MAX_ARCHIVE_FILES:,} files"

Opener = Callable[[], AbstractContextManager[IO[bytes]]]


class Member(NamedTuple):
    path: str
    size: int
    opener: Opener


class BlockStream(io.RawIOBase):
    """Blocks of bytes, none of them empty, as a file."""

    def __init__(self, blocks: Generator[bytes, None, None]) -> None:
        self._blocks = blocks
        self._left = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._left = self._left or memoryview(next(self._blocks, b""))
        count = min(len(buffer), len(self._left))
        buffer[:count], self._left = self._left[:count], self._left[count:]
        return count

    def close(self) -> None:
        self._blocks.close()
        super().close()


def unpacked_limit(packed_bytes: int) -> int:
    return max(SMALL_BYTES, MAX_RATIO * packed_bytes)


@contextmanager
def open_unpacked(name: str, opener: Opener, limit: int) -> Iterator[IO[bytes]]:
    """The file's content. Gzip is known by its signature, as browsers unpack a download and keep its name."""
    with _explained(name), opener() as file:
        is_gzipped = cast(io.BufferedReader, file).peek(len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC)
        yield io.BufferedReader(BlockStream(_gunzipped(name, file, limit))) if is_gzipped else file


def archive_members(name: str, path: Path, held: ExitStack) -> list[Member]:
    """By name. They can be opened for as long as `held` is."""
    limit = unpacked_limit(path.stat().st_size)
    with _explained(name):
        is_zip = path.suffix.lower() == ".zip"
        members = _zip_members(name, path, held) if is_zip else _tar_members(name, path, limit, held)
    if len(members) > MAX_ARCHIVE_FILES:
        raise _refusal(name, _TOO_MANY)
    # The stated sizes can be trusted: neither library returns more than a member states.
    if sum(member.size for member in members) > limit:
        raise _refusal(name, _BOMB)
    return sorted(members, key=lambda member: member.path)


def _refusal(name: str, problem: str) -> ReelrankError:
    return ReelrankError(f"{name} {problem}. If you trust it, unpack it and name what comes out.")


def _gunzipped(name: str, packed: IO[bytes], limit: int) -> Generator[bytes, None, None]:
    """Gzip states no size that can be trusted, so this counts what comes out."""
    with gzip.GzipFile(fileobj=packed, mode="rb") as file:
        while block := file.read1(1 << 16):
            if (limit := limit - len(block)) < 0:
                raise _refusal(name, _BOMB)
            yield block


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (*_FAULTS, NotImplementedError) as error:
        raise ReelrankError(f"Cannot unpack {name}: {error}. Get a fresh copy, or unpack it first.") from None
    except OSError as error:
        raise ReelrankError(f"Cannot read {name}: {error.strerror or error}.") from None


def _zip_members(name: str, path: Path, held: ExitStack) -> list[Member]:
    try:
        archive = held.enter_context(zipfile.ZipFile(path))
    except _FAULTS as error:
        raise ReelrankError(f"{name} is not a whole zip file ({error}). Get a fresh copy.") from None
    files = [member for member in archive.infolist() if not member.is_dir()]
    if any(file.flag_bits & _ENCRYPTED for file in files):
        raise _refusal(name, "needs a password")
    return [Member(file.filename, file.file_size, partial(archive.open, file)) for file in files]


def _tar_members(name: str, path: Path, limit: int, held: ExitStack) -> list[Member]:
    with open_unpacked(name, lambda: path.open("rb"), limit) as content:
        if not content.seekable():  # going back in a gzip stream means unpacking it again from the start
            path = Path(held.enter_context(tempfile.TemporaryDirectory(prefix="reelrank-"))) / "unpacked.tar"
            with path.open("wb") as copy:
                shutil.copyfileobj(content, copy)
    members = []
    with tarfile.open(path, "r:", errors="backslashreplace") as archive:
        for count, member in enumerate(archive):
            if count == MAX_ARCHIVE_FILES:
                raise _refusal(name, _TOO_MANY)
            if member.isfile():
                members.append(Member(member.name, member.size, partial(_open_tar_member, path, member)))
    return members


@contextmanager
def _open_tar_member(path: Path, member: tarfile.TarInfo) -> Iterator[IO[bytes]]:
    """With a handle of its own, because two threads may be reading one archive."""
    with tarfile.open(path, "r:") as archive:
        yield cast(IO[bytes], archive.extractfile(member))
