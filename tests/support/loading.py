"""Puts movies and votes straight into master data."""

import json
import uuid

import msgspec
import pyarrow as pa

from reelrank.domain.movies import Movie
from reelrank.domain.scale import HALF_STARS
from reelrank.warehouse.master.loads import open_load
from reelrank.warehouse.master.schemas import CATALOGUE


def load(master, movies=(), votes=(), scale=HALF_STARS):
    with open_load(master, "files") as writer:
        writer.begin_source("made by a test", uuid.uuid4().hex)
        if movies:
            stated = pa.schema(field for field in CATALOGUE if field.name in Movie.__struct_fields__)
            writer.add_catalogue("movies", _numbered(pa.Table.from_pylist(list(map(_as_stated, movies)), stated)))
        if votes:
            events = [
                {
                    "user_id": user,
                    "movie_id": movie,
                    "type": int(rating is None),
                    "steps": None if rating is None else scale.steps(rating),
                    "time_ms": time_ms,
                }
                for user, movie, rating, time_ms in votes
            ]
            writer.add_events(_numbered(pa.Table.from_pylist(events)))
        writer.commit(writer.write(), scale if votes else None)


def _as_stated(movie):
    stated = msgspec.to_builtins(movie)  # without the defaults
    return stated | {"attributes": json.dumps(movie.attributes) if movie.attributes else None}


def _numbered(rows):
    return rows.append_column("position", pa.array(range(1, len(rows) + 1)))
