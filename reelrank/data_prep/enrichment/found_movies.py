"""Enrichment's side of master data: the ids that need looking up, and loading the movies that were found."""

import hashlib
import logging
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.check_catalogue import MAX_GENRES
from reelrank.data_prep.enrichment.cache import LookupCache
from reelrank.data_prep.enrichment.step import InvalidAnswer, Subject
from reelrank.domain.errors import Unavailable
from reelrank.domain.events import EventType
from reelrank.domain.ids import MAX_ID_LENGTH, parse_imdb_id
from reelrank.domain.titles import MAX_TITLE_LENGTH, parse_title
from reelrank.eventlog.base import EventLog
from reelrank.warehouse.loads import open_load
from reelrank.warehouse.manifest import Load
from reelrank.warehouse.master import MasterData
from reelrank.warehouse.schemas import CATALOGUE, TYPE_CODES

logger = logging.getLogger(__name__)

_CHUNK_EVENTS = 50_000
_SCHEMA = pa.schema(field for field in CATALOGUE if field.name not in ("load", "source"))
_MAX_OVERVIEW_LENGTH = 5000
_YEAR = re.compile(r"(?<![0-9.])(?:18|19|20|21)[0-9]{2}(?![0-9])|(?<=\.)(?:19|20)[0-9]{2}$")
_MINUTES = re.compile(r"([1-9][0-9]{0,4})(?:\.[0-9]*)?(?: ?min\w*)?")


class KnownMovies(NamedTuple):
    titled: set[str]
    imdb_ids: dict[str, str]  # by movie id


def known_movies(master: MasterData, loads: Sequence[Load]) -> KnownMovies:
    titled, titled_by_link, imdb_ids = set(), set(), {}
    for load in loads:
        for name in load.files.get("catalogue", ()):
            rows = master.storage.read("catalogue", load.segment, name, ["movie_id", "imdb_id", "title"])
            columns = rows["movie_id"], rows["imdb_id"], rows["title"].is_valid()
            for movie_id, imdb_id, has_title in zip(*(column.to_pylist() for column in columns), strict=True):
                if movie_id and imdb_id:
                    imdb_ids[movie_id] = imdb_id
                if has_title and movie_id:
                    titled.add(movie_id)
                elif has_title:
                    titled_by_link.add(imdb_id)
    return KnownMovies(titled | {movie for movie, link in imdb_ids.items() if link in titled_by_link}, imdb_ids)


def candidate_ids(master: MasterData, log: EventLog, subject: Subject) -> Iterator[list[str]]:
    """Every user, or every movie without a title: a chunk of the log or a file at a time, the newest first."""
    manifest, column = master.manifest(), f"{subject}_id"
    titled = known_movies(master, manifest.loads).titled if subject == "movie" else set()
    try:
        logged = (event for event in manifest.unarchived_events(log) if event.type is not EventType.WITHDRAWAL)
        while ids := {getattr(event, column) for event in islice(logged, _CHUNK_EVENTS)}:
            yield list(ids - titled)
    except Unavailable as error:
        logger.warning("Ids that are only in the log wait for the next run: %s", error)
    for load in reversed(manifest.loads):
        for name in load.files.get("events", ()):
            events = master.storage.read("events", load.segment, name, [column, "type"])
            mentioned = events[column].filter(pc.not_equal(events["type"], TYPE_CODES[EventType.WITHDRAWAL]))
            yield list(set(pc.unique(mentioned).to_pylist()) - titled)


def load_found_movies(master: MasterData, cache: LookupCache) -> int:
    """Loads each found movie that still has no title, and returns how many.

    Nothing notes which were loaded, so a run that is killed at any point is made good by the next.
    """
    if not cache.version("movie")[0]:
        return 0
    with open_load(master, "lookups") as writer:
        rows = list(_new_rows(cache, known_movies(master, writer.manifest.loads)))
        if rows:
            writer.begin_source("lookups", hashlib.sha256(repr(rows).encode()).hexdigest())
            numbered = [row | {"position": position} for position, row in enumerate(rows, start=1)]
            writer.add_catalogue("movies", pa.Table.from_pylist(numbered, _SCHEMA))
            writer.commit(writer.write(), None)
    return len({row["movie_id"] for row in rows})


def _new_rows(cache: LookupCache, known: KnownMovies) -> Iterator[dict[str, object]]:
    for page in cache.found("movie"):
        for lookup in page:
            if lookup.subject_id not in known.titled:
                row = lookup.fields | {"movie_id": lookup.subject_id, "looked_up": True}
                yield row | {"imdb_id": None} if lookup.subject_id in known.imdb_ids else row  # a file's link stands


def catalogue_fields(answer: dict[Any, Any]) -> dict[str, Any]:
    said = {str(name).lower(): value for name, value in answer.items()}
    if not 0 < len(text := _text(said.get("title"))) <= MAX_TITLE_LENGTH:
        raise InvalidAnswer(f"the answer has no title of up to {MAX_TITLE_LENGTH} characters")
    title = parse_title(text)
    minutes = _MINUTES.fullmatch(_text(said.get("runtime")))
    return {
        "title": title.title,
        "other_titles": list(title.other_titles),
        "year": _year(said.get("year")) or _year(said.get("release_date")) or title.year,
        "genres": _genres(said.get("genres")) or None,
        "imdb_id": parse_imdb_id(_text(said.get("imdb_id"))),
        "overview": _text(said.get("overview"))[:_MAX_OVERVIEW_LENGTH] or None,
        "runtime": int(minutes[1]) if minutes else None,
    }


def _text(value: object) -> str:
    """A number counts, for a title such as 1917."""
    if isinstance(value, bool) or not isinstance(value, str | int | float) or value != value:  # NaN
        return ""
    text = " ".join(re.sub(r"[\x00-\x1f\x7f]", " ", str(value)).split())
    return "" if text == "N/A" else text


def _year(value: object) -> int | None:
    return int(match[0]) if (match := _YEAR.search(_text(value))) else None


def _genres(value: object) -> list[str]:
    entries = value if isinstance(value, list | tuple) else re.split("[|,;]", _text(value))
    named = (entry.get("name") if isinstance(entry, dict) else entry for entry in entries)
    names = {_text(name) for name in named if isinstance(name, str)}
    return sorted(name for name in names if 0 < len(name) <= MAX_ID_LENGTH)[:MAX_GENRES]
