"""Puts movies and votes straight into master data."""

import uuid

import msgspec
import pyarrow as pa

from reelrank.domain.scale import HALF_STARS
from reelrank.warehouse.master.loads import open_load


def load(master, movies=(), votes=(), scale=HALF_STARS):
    with open_load(master, "files") as writer:
        writer.begin_source("made by a test", uuid.uuid4().hex)
        if movies:
            rows = pa.Table.from_pylist([_as_stated(movie) for movie in movies])
            writer.add_catalogue(
                "movies", _numbered(rows.drop_columns(["shares_imdb_id", "user_tags", "hidden", "merged_into"]))
            )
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
    return {name: value or None for name, value in msgspec.structs.asdict(movie).items()}


def _numbered(rows):
    return rows.append_column("position", pa.array(range(1, len(rows) + 1)))
