"""The titles that a table of ratings has beside its movie ids. They name the movies that no catalogue has."""

from collections.abc import Container
from typing import Any

import pyarrow as pa

from reelrank.data_prep.parse.cells import trimmed
from reelrank.data_prep.parse.rows import with_columns
from reelrank.data_prep.validate.check_catalogue import CatalogueChecker
from reelrank.data_prep.validate.checks import clean_ids

_FIELDS = ("title", "year", "genres")


class RatedTitles:
    def __init__(self) -> None:
        self._movies: dict[str, dict[str, Any]] = {}

    def __bool__(self) -> bool:
        return bool(self._movies)

    def add(self, rows: pa.Table) -> None:
        """What differs between a movie's rows is about the vote, like a review's title, and is left out."""
        fields = [field for field in _FIELDS if field in rows.column_names]
        rows = rows.filter(rows["fault"].is_null())
        cells = {field: trimmed(rows[field].combine_chunks()) for field in fields}
        said = pa.table(
            cells | {"movie_id": clean_ids(rows["movie_id"].combine_chunks()), "position": rows["position"]}
        )
        for row in said.group_by(["movie_id", *fields], use_threads=False).aggregate([("position", "min")]).to_pylist():
            if row["movie_id"] and row["title"]:
                first = self._movies.setdefault(row["movie_id"], row | {"position": row["position_min"]})
                first.update({field: "" for field in fields if first[field] != row[field]})

    def catalogue_rows(self, known: Container[str] = ()) -> pa.Table | None:
        """As `CatalogueChecker` gives them, for the movies that are not `known`."""
        if not (new := [row for movie_id, row in self._movies.items() if row["title"] and movie_id not in known]):
            return None
        rows = with_columns(pa.Table.from_pylist(new), raw="", fault=pa.nulls(len(new), pa.string()))
        return CatalogueChecker("movies", lambda: "dmy")(rows).accepted
