"""Which kind each of a file's columns of attributes is read as."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import pyarrow as pa

from reelrank.data_prep.parse.attribute_cells import attribute_in, has_value, kind_of_column
from reelrank.data_prep.parse.cells import cleaned
from reelrank.data_prep.stored_catalogue import Stated
from reelrank.domain.attributes import Kind, kind_of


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
