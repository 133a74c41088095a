"""What only all of a catalogue's rows together can tell: each attribute's kind, and whether there are too many."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import pyarrow as pa

from reelrank.data_prep.parse.attribute_cells import attribute_in, has_value, kind_of_column
from reelrank.data_prep.parse.cells import cleaned
from reelrank.data_prep.stored_catalogue import Stated, latest_movies
from reelrank.domain.attributes import MAX_SITE_ATTRIBUTES, Kind, kind_of
from reelrank.domain.errors import ReelrankError
from reelrank.domain.movies import KEYED_FIELDS
from reelrank.warehouse.master.manifest import Load
from reelrank.warehouse.master.storage import Storage


def attribute_kinds(batches: Iterable[pa.Table], chosen: Mapping[str, Kind], held: Iterable[Stated]) -> dict[str, Kind]:
    """By field. A file with fewer values than the movies `held` have follows their kind, if its cells can."""
    columns: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for rows in batches:
        if not (fields := [field for field in rows.column_names if field.startswith("attributes.")]):
            return {}
        for field in fields:
            cells = cleaned(rows[field].filter(rows["fault"].is_null())).drop_null()
            columns[field].update(filter(has_value, cells.to_pylist()))
    held_kinds: defaultdict[str, Counter[Kind]] = defaultdict(Counter)
    for movie in held if columns else ():
        for name, value in movie.get("attributes", {}).items():
            held_kinds[f"attributes.{name}"][kind_of(value)] += 1
    return {field: chosen.get(field) or _kind(cells, held_kinds[field]) for field, cells in columns.items()}


def _kind(cells: Counter[str], held: Counter[Kind]) -> Kind:
    for kind, count in held.most_common(1):
        if count > cells.total() and all(attribute_in(one, kind) is not None for one in cells if has_value(one, kind)):
            return kind
    return kind_of_column(cells)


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
