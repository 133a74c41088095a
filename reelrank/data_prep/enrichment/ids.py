"""The ids that events mention, and the movies that the catalogue knows already."""

import logging
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import pyarrow.compute as pc

from reelrank.data_prep.enrichment.step import Subject
from reelrank.domain.errors import Unavailable
from reelrank.domain.events import EventType
from reelrank.eventlog.base import EventLog
from reelrank.warehouse.manifest import Load
from reelrank.warehouse.master import MasterData
from reelrank.warehouse.schemas import TYPE_CODES

logger = logging.getLogger(__name__)

_CHUNK_EVENTS = 50_000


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
