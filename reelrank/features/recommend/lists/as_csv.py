"""Lists of recommendations as CSV."""

import csv
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import TextIO

import pyarrow as pa

from reelrank.data_prep.parse.cells import formulas_escaped
from reelrank.features.recommend.lists.recommender import Recommendations
from reelrank.system.files import replacing

_COLUMNS = "user_id", "rank", "movie_id", "title", "score"
_USERS_PER_WRITE = 1000

UserList = tuple[str, Recommendations]


def write_file(path: Path, lists: Iterator[UserList]) -> None:
    """It appears whole or not at all, unless it is a pipe, a device or a link."""
    writing = nullcontext if path.is_symlink() or (path.exists() and not path.is_file()) else replacing
    with writing(path) as target, target.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, lists)


def write_csv(file: TextIO, lists: Iterator[UserList]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_COLUMNS)
    while some := list(islice(lists, _USERS_PER_WRITE)):
        columns = (column.combine_chunks() for column in as_table(some).columns)
        safe = (formulas_escaped(column) if pa.types.is_string(column.type) else column for column in columns)
        writer.writerows(zip(*(column.to_pylist() for column in safe), strict=True))


def as_table(lists: Iterable[UserList]) -> pa.Table:
    rows = [
        (user_id, rank, pick.movie_id, made.catalogue.movie(pick.movie_id).title, round(pick.score, 6))
        for user_id, made in lists
        for rank, pick in enumerate(made.picks, 1)
    ]
    return pa.table(dict(zip(_COLUMNS, zip(*rows, strict=True), strict=False)))
