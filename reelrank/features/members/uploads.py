"""A visitor's own export from IMDb, Letterboxd, Trakt, TMDB or Netflix, as events of theirs."""

import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import msgspec

from reelrank.data_prep.containers.parquet import is_parquet
from reelrank.data_prep.detect.data_files import DataFile, NotRecognised, sort_out
from reelrank.data_prep.options import ReadOptions
from reelrank.data_prep.sources.paths import Source, open_sources
from reelrank.data_prep.sources.workbooks import is_workbook
from reelrank.data_prep.validate.matching import Matcher
from reelrank.data_prep.validate.row_reader import FileReader, film_name
from reelrank.domain.errors import Reason, ReelrankError
from reelrank.domain.events import TYPES, Event, checked_event
from reelrank.domain.scale import Scale
from reelrank.domain.times import now_ms
from reelrank.features.members.upload_results import Unmatched
from reelrank.serving.catalogue.movie_fields import MovieFields

MAX_FILES = 100
MAX_UNPACKED_BYTES = 32_000_000
MAX_LINES = 50_000

_ADVICE_ON_FLAGS = re.compile(r"(?<=\.) (?:(?!\. ).)*--[a-z].*")
_OR_A_FLAG = re.compile(r" Or [^.]*--[a-z].*")  # after advice that a visitor can follow
_MAX_CELLS = 40 * MAX_LINES  # JSON is parsed whole, before its rows can be counted
_OF_USE = re.compile(r"rating|rated|diary|watch|wishlist|viewing|^history")  # a service's zip holds much else
_RATING = re.compile(r"[\d★½].{0,9}")  # and not a word for a watch or a list
_LONGEST_NAME = 200
_FAULTS_SHOWN = 20
_NO_FAULTS = {Reason.UNMATCHED_TITLE, Reason.AMBIGUOUS_TITLE, Reason.NO_RATING}

_matchers: WeakKeyDictionary[MovieFields, Matcher] = WeakKeyDictionary()


class UploadRefused(ReelrankError):
    """Its message is for the visitor."""


@dataclass
class Upload:
    events: list[Event] = field(default_factory=list)
    unmatched: dict[str, Unmatched] = field(default_factory=dict)  # by the film's name
    faults: list[str] = field(default_factory=list)  # the first few rows that could not be read
    fault_count: int = 0

    def date_after(self, void_ms: int) -> None:
        """What an erasure or a merge would void is dated just after it, since its owner has chosen to send it again."""
        void = sorted((event for event in self.events if event.time_ms <= void_ms), key=lambda event: event.time_ms)
        self.events = [event for event in self.events if event.time_ms > void_ms] + [
            msgspec.structs.replace(event, time_ms=void_ms + 1, received_ms=max(event.received_ms, void_ms + 1))
            for event in {(event.section, event.movie_id): event for event in void}.values()
        ]


def read_upload(content: bytes, name: str, user_id: str, scale: Scale, movies: MovieFields) -> Upload:
    """Stores nothing. Raises `UploadRefused`."""
    options, upload = ReadOptions(user=user_id), Upload()
    with tempfile.TemporaryDirectory(prefix="reelrank-") as folder:
        path = Path(folder, "upload.zip" if content.startswith(b"PK") else "upload")
        path.write_bytes(content)
        try:
            with open_sources([path]) as sources, ExitStack() as held:
                named = [replace(source, name=source.name.replace(str(path), name, 1)) for source in sources]
                for file in _exports_among(named, options, held):
                    _add(upload, FileReader(file, options, scale, now_ms(), _matcher(movies)))
        except ReelrankError as error:
            plain = _OR_A_FLAG.sub("", str(error).replace(str(path), name))
            raise UploadRefused(_ADVICE_ON_FLAGS.sub(" Upload the file just as it was exported.", plain)) from None
    return upload


def _exports_among(sources: list[Source], options: ReadOptions, held: ExitStack) -> list[DataFile]:
    """Any other file could speak for other users, or change the catalogue."""
    sources = [source for source in sources if not source.is_clutter]
    if len(sources := [source for source in sources if _OF_USE.search(source.file_name)] or sources) > MAX_FILES:
        raise ReelrankError(f"The zip holds over {MAX_FILES:,} files. Upload its ratings.csv alone.")
    _refuse_if_large(sources := list(filter(_is_text, sources)))
    try:
        files = [file for file in sort_out(sources, options, held)[0] if file.format.is_personal]
    except NotRecognised:
        files = []
    if not files:
        raise ReelrankError(
            "That is not an export from IMDb, Letterboxd, Trakt, TMDB or Netflix. Upload the file that they gave you."
        )
    if sum(_count_lines(file.text.source) for file in files) > MAX_LINES:
        raise ReelrankError(f"The export has over {MAX_LINES:,} lines. Upload it a part at a time.")
    return files


def _is_text(source: Source) -> bool:
    """Parquet and workbooks can unpack to far more than a visitor may send."""
    return not (is_parquet(source) or is_workbook(source))


def _refuse_if_large(sources: list[Source]) -> None:
    room, cells = MAX_UNPACKED_BYTES, 0
    for source in sources:
        with source.open() as file:
            content = file.read(room + 1)
        if (room := room - len(content)) < 0:
            raise ReelrankError(f"It unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB. Upload its ratings.csv alone.")
        if (cells := cells + sum(map(content.count, b",[{"))) > _MAX_CELLS:
            raise ReelrankError(f"The export has over {_MAX_CELLS:,} cells. Upload it a part at a time.")


def _count_lines(source: Source) -> int:
    """A JSON array has one for each object by now."""
    with source.open() as file:
        content = file.read()
    return content.count(b"\n") + content.count(b"\r") - content.count(b"\r\n")


def _matcher(movies: MovieFields) -> Matcher:
    """A merged movie's title leads to the one that it went into."""
    if movies not in _matchers:
        final = ((movies.merged_into.get(movie.movie_id, movie.movie_id), movie) for movie in movies.movies)
        _matchers[movies] = Matcher(
            msgspec.structs.replace(movie, movie_id=key) for key, movie in final if key not in movies.hidden
        )
    return _matchers[movies]


def _add(upload: Upload, reader: FileReader) -> None:
    for accepted, rejected, _ in reader.batches(quiet=True):
        upload.events += _events(accepted.to_pylist(), reader.scale)
        faults = [row for row in rejected.to_pylist() if row["reason"] not in _NO_FAULTS]
        upload.fault_count += len(faults)
        for row in faults[: _FAULTS_SHOWN - len(upload.faults)]:
            upload.faults.append(f"Line {row['position']:,} of {reader.name.rpartition('/')[2]}: {row['detail']}")
        for row in rejected.to_pylist():
            if row["reason"] in (Reason.UNMATCHED_TITLE, Reason.AMBIGUOUS_TITLE):
                _add_unmatched(upload, json.loads(row["cells"]), row["reason"] == Reason.AMBIGUOUS_TITLE)


def _add_unmatched(upload: Upload, cells: dict[str, Any], is_ambiguous: bool) -> None:
    name = film_name(cells)[:_LONGEST_NAME]
    film = upload.unmatched.setdefault(name, Unmatched(name, is_ambiguous, None))
    if _RATING.fullmatch(rating := cells.get("rating") or ""):
        film.rating = rating


def _events(rows: list[dict[str, Any]], scale: Scale) -> Iterator[Event]:
    received_ms = now_ms()
    for row in rows:
        what = TYPES[row["type"]], row["user_id"], row["movie_id"]
        rating = None if row["steps"] is None else scale.ratings[row["steps"]]
        yield checked_event(*what, scale=scale, received_ms=received_ms, rating=rating, time_ms=row["time_ms"])
