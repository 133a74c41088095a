"""The limits on attributes and titles that only all the catalogue's files together can break."""

from collections.abc import Sequence

from reelrank.data_prep.stored_catalogue import latest_movies
from reelrank.domain.attributes import MAX_SITE_ATTRIBUTES
from reelrank.domain.errors import ReelrankError
from reelrank.domain.movies import KEYED_FIELDS
from reelrank.warehouse.master.manifest import Load
from reelrank.warehouse.master.storage import Storage


def refuse_too_many_keys(storage: Storage, earlier: Sequence[Load], load: Load) -> None:
    parts = storage.read_loads("catalogue", [load], list(KEYED_FIELDS))
    if all(column.null_count == len(column) for part in parts for column in part.columns):
        return
    movies = latest_movies(storage, [*earlier, load], KEYED_FIELDS)
    remedy = "Name fewer with --column, or take an earlier load back with `reelrank loads undo`."
    for movie_id, movie in movies.items():
        for name, most in KEYED_FIELDS.items():
            if len(movie.get(name, ())) > most:
                raise ReelrankError(f"This would give the movie {movie_id} over {most} {name}. {remedy}")
    if len({name for movie in movies.values() for name in movie.get("attributes", ())}) > MAX_SITE_ATTRIBUTES:
        raise ReelrankError(f"This would give the catalogue over {MAX_SITE_ATTRIBUTES} attributes. {remedy}")
