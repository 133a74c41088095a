"""Enrichment's side of master data: the ids that need looking up, and loading the movies that were found."""

import hashlib
import logging
from collections.abc import Iterator, Mapping
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.enrichment.cache import LookupCache
from reelrank.data_prep.enrichment.step import Subject
from reelrank.data_prep.parse.movie_details import DETAILS
from reelrank.data_prep.stored_catalogue import Stated, latest_movies, titled_movies
from reelrank.domain.errors import Unavailable
from reelrank.eventlog.base import EventLog
from reelrank.warehouse.master.edits import latest_edits
from reelrank.warehouse.master.loads import open_load
from reelrank.warehouse.master.master_data import MasterData
from reelrank.warehouse.master.schemas import CATALOGUE

logger = logging.getLogger(__name__)

_CHUNK_EVENTS = 50_000
_SCHEMA = pa.schema(field for field in CATALOGUE if field.name not in ("load", "source"))
_FIELDS = ["title", "other_titles", "year", "genres", *DETAILS]


def links_to_look_up(master: MasterData, link: str) -> dict[str, str]:
    """The IMDb or TMDB id of each movie that has one and lacks any detail, by movie id."""
    loads = master.manifest().loads
    movies = latest_movies(master.storage, loads, ["title", *DETAILS])
    links = {key: movie.get(link) for key, movie in movies.items()} | latest_edits(master.storage, loads, link)
    return {key: value for key, value in links.items() if value and {"title", *DETAILS} - movies.get(key, {}).keys()}


def candidate_ids(master: MasterData, log: EventLog, subject: Subject) -> Iterator[list[str]]:
    """Every user, or every movie without a title: a chunk of the log or a file at a time, the newest first."""
    manifest, column = master.manifest(), f"{subject}_id"
    titled = set(titled_movies(master.storage, manifest.loads) if subject == "movie" else ())
    try:
        logged = (event for event in manifest.unarchived_events(log) if not event.is_removal)
        while ids := {getattr(event, column) for event in islice(logged, _CHUNK_EVENTS)}:
            yield list(ids - titled)
    except Unavailable as error:
        logger.warning("Ids that are only in the log wait for the next run: %s", error)
    for events in master.storage.read_loads("events", manifest.loads[::-1], [column, "type"]):
        mentioned = events[column].filter(pc.equal(pc.bit_wise_and(events["type"], 1), 0))
        yield list(set(pc.unique(mentioned).to_pylist()) - titled)


def load_found_movies(master: MasterData, cache: LookupCache) -> int:
    """Loads the found fields that the catalogue lacks, and returns for how many movies.

    Nothing notes which were loaded, so a run that is killed at any point is made good by the next.
    """
    if not cache.version("movie")[0]:
        return 0
    with open_load(master, "lookups") as writer:
        rows = list(_new_rows(cache, latest_movies(master.storage, writer.manifest.loads, _FIELDS)))
        if rows:
            writer.begin_source("lookups", hashlib.sha256(repr(rows).encode()).hexdigest())
            numbered = [row | {"position": position} for position, row in enumerate(rows, start=1)]
            writer.add_catalogue("movies", pa.Table.from_pylist(numbered, _SCHEMA))
            writer.commit(writer.write(), None)
    return len({row["movie_id"] for row in rows})


def _new_rows(cache: LookupCache, known: Mapping[str, Stated]) -> Iterator[dict[str, object]]:
    for page in cache.found("movie"):
        for lookup in page:
            stated = known.get(lookup.subject_id, {})
            if new := {
                name: value for name, value in lookup.fields.items() if value is not None and name not in stated
            }:
                yield new | {"movie_id": lookup.subject_id, "looked_up": True}
