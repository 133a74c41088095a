"""The files that a list of paths stands for, folders and archives opened."""

import codecs
import hashlib
import io
import os
import re
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePath
from typing import IO, cast
from urllib.parse import unquote

from reelrank.data_prep.sources.archives import (
    ARCHIVE_SUFFIXES,
    SMALL_BYTES,
    BlockStream,
    Opener,
    archive_members,
    open_unpacked,
    unpacked_limit,
)
from reelrank.domain.errors import ReelrankError

_PAPERWORK = ("readme", "license", "licence")
_HIDDEN = (".", "__MACOSX", "~$")
_OF_SPARK = ("_SUCCESS", "_temporary", "_metadata", "_common_metadata", "_spark_metadata", "_started", "_committed")
_PARTITION = re.compile(r"(\w+)=(.*)")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Source:
    name: str
    opener: Opener
    inner_path: PurePath | None = None  # within the folder or archive that the user named
    limit: int = SMALL_BYTES  # of what it may unpack to
    encoding: str | None = None  # of a table that was converted to text, whatever the user says of other files
    partition: Mapping[str, str] = field(default_factory=dict, hash=False)  # columns that its folders give

    def __str__(self) -> str:
        return self.name

    @property
    def file_name(self) -> str:
        """As formats know it: in lower case, and without `.gz`."""
        return self.name.rpartition("/")[2].lower().removesuffix(".gz")

    @property
    def is_clutter(self) -> bool:
        """Known by name alone, because a README may well quote a table's header."""
        return self.inner_path is not None and (
            self.file_name.startswith(_PAPERWORK)
            or any(part.startswith(_HIDDEN + _OF_SPARK) for part in self.inner_path.parts)
        )

    def open(self) -> AbstractContextManager[IO[bytes]]:
        return open_unpacked(self.name, self.opener, self.limit)

    def partitioned(self) -> "Source":
        """Hive's folders around it, such as `date=2024-02-01/`, are columns. A year, a month and a day are one date."""
        values: dict[str, str] = {}
        for folder in reversed(PurePath(self.name).parent.parts):
            if not (match := _PARTITION.fullmatch(folder)):
                break
            values = {match[1]: "" if match[2] == _NULL_PARTITION else unquote(match[2])} | values
        if {"year", "month"} <= values.keys():
            parts = values.pop("year"), values.pop("month"), values.pop("day", "1")
            values["date"] = "-".join(part.zfill(2) for part in parts)
        elif re.fullmatch(r"\d{4}-\d\d", values.get("month", "")):
            values["month"] += "-01"
        return replace(self, partition=values)

    def converted(self, tables: Mapping[str, Path]) -> list["Source"]:
        """Its tables, now files of text. One alone stands for the whole, and several are like the files of a folder."""
        whole = replace(self, encoding="utf-8")
        if len(tables) == 1:
            return [replace(whole, opener=_opener(path)) for path in tables.values()]
        return [
            replace(whole, name=f"{self.name}/{name}", opener=_opener(path), inner_path=PurePath(name))
            for name, path in tables.items()
        ]

    @cached_property
    def digest(self) -> str:
        """Of the content and the partition, so a gzipped file has that of its plain twin."""
        with self.open() as file:
            digest = hashlib.file_digest(cast(io.BufferedReader, file), "sha256")
        digest.update("/".join(map("=".join, self.partition.items())).encode())
        return digest.hexdigest()


@contextmanager
def open_sources(paths: Iterable[Path | Source]) -> Iterator[list[Source]]:
    """In the order given, and by name within a folder or an archive."""
    with ExitStack() as archives:
        yield [source for path in paths for source in _sources_at(path, archives)]


def joined(parts: Sequence[Source]) -> Source:
    """UTF-8 files of one folder, end to end, under a name such as `training_set/mv_00*`.

    Each file of a load has a fixed cost of some milliseconds, which adds up over thousands of small ones.
    """
    shared = os.path.commonprefix([part.name for part in parts])  # noqa: RUF071 - letters, not folders, are wanted
    return Source(f"{shared}*", lambda: io.BufferedReader(BlockStream(_blocks(parts))))


def _blocks(parts: Sequence[Source]) -> Generator[bytes, None, None]:
    for part in parts:
        last = b"\n"
        with part.open() as file:
            while block := file.read(1 << 20).removeprefix(codecs.BOM_UTF8):
                yield (last := block)
        if not last.endswith(b"\n"):
            yield b"\n"


def _opener(path: Path) -> Opener:
    return lambda: path.open("rb")


def _sources_at(path: Path | Source, archives: ExitStack) -> Iterator[Source]:
    if isinstance(path, Source):
        yield path
    elif path.is_dir():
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
    source = Source(name, _opener(path), inner_path, unpacked_limit(path.stat().st_size))
    if not name.lower().endswith(ARCHIVE_SUFFIXES) or source.is_clutter:
        yield source
        return
    members = archive_members(name, path, archives)
    total = sum(member.size for member in members) or 1
    for member in members:
        share = source.limit * member.size // total  # so that gzipped members cannot multiply the archive's limit
        yield Source(f"{name}/{PurePath(member.path)}", member.opener, PurePath(member.path), share)
