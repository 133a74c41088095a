"""Format 1's generations, with one shard and fewer fields, and the redo record that its writer left when killed."""

import msgspec
from msgspec.structs import replace

from reelrank.domain.movies import Movie, MovieState
from reelrank.serving.generation import Generation, Head, Progress, TableName, Tables
from reelrank.serving.planning import as_ranked
from reelrank.serving.redo import Redo
from reelrank.serving.rows import MOVIE, read_movies

_KEY = b"redo"  # it holds the record, or else the number of its parts, whose keys begin so
_MOVIE_FIELDS = Movie.__struct_fields__.index("tmdb_id")


class _Outcome(msgspec.Struct):
    progress: Progress
    new_items: list[str] = []


def is_of_format_1(generation: Generation) -> bool:
    return generation.first_step != 1


def with_its_fields_only(row: bytes) -> bytes | None:
    """A row of the table `movies`, or None for a movie without a title, which format 1 left out."""
    movie = MOVIE.decode(row)
    return msgspec.json.encode(Movie(*msgspec.structs.astuple(movie)[:_MOVIE_FIELDS])) if movie.title else None


def unfinished_step(tables: Tables, head: Head) -> tuple[Head, Redo] | None:
    """That record, as the first step of a shard that has taken none."""
    if not is_of_format_1(tables.generation) or _KEY not in (rows := dict(tables[TableName.STATE].scan(_KEY))):
        return None
    content, *parts = rows.values()
    if isinstance(count := msgspec.msgpack.decode(content), int):
        if len(parts) < count:  # it was never begun on, or is wholly applied
            return None
        content = b"".join(parts)
    outcome, record = (msgspec.msgpack.decode(content, type=_Outcome), msgspec.msgpack.decode(content, type=Redo))
    after, items = outcome.progress, {item: MovieState(item, title=item) for item in outcome.new_items}
    movies = read_movies(tables, record.recounts) | items
    recounts = {key: replace(recount, movie=as_ranked(movies.get(key))) for key, recount in record.recounts.items()}
    record = replace(record, recounts=recounts, movies=list(items.values()), deletions={TableName.STATE: list(rows)})
    return replace(head, offsets=after.offsets, tally=after.tally - tables.progress().tally), record
