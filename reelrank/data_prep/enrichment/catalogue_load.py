"""Puts the movies that were found into master data."""

import hashlib
from collections.abc import Iterator

import pyarrow as pa

from reelrank.data_prep.enrichment.cache import LookupCache
from reelrank.data_prep.enrichment.ids import KnownMovies, known_movies
from reelrank.warehouse.loads import open_load
from reelrank.warehouse.master import MasterData
from reelrank.warehouse.schemas import CATALOGUE

_SCHEMA = pa.schema(field for field in CATALOGUE if field.name not in ("load", "source"))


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
