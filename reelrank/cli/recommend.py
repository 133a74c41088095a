import csv
import logging
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO

import click
import pyarrow as pa
from threadpoolctl import threadpool_limits

from reelrank.console import current_settings, json_option, print_json
from reelrank.data_prep.cells import formulas_escaped
from reelrank.domain.ids import clean_user_id
from reelrank.experiments.assignment import Assignments
from reelrank.recommend.recommender import Recommendations, Recommender
from reelrank.recommend.registry import Registry
from reelrank.recommend.shelf import Filter
from reelrank.serving.connect import open_store
from reelrank.serving.queries import Queries
from reelrank.serving.rows import ALL_GENRES

logger = logging.getLogger(__name__)

_COLUMNS = "user_id", "rank", "movie_id", "title", "score"
_USERS_PER_WRITE = 1000
_YEAR = click.IntRange(0, 9999)

Made = tuple[str, Recommendations]


@click.command()
@click.argument("users", nargs=-1)
@click.option("--all", "everyone", is_flag=True, help="For every user who has rated or watched anything.")
@click.option("-n", "count", type=click.IntRange(1, 1000), default=20, show_default=True, help="Movies for each user.")
@click.option("--genre", default=ALL_GENRES, help="Only movies of this genre.")
@click.option("--year-from", type=_YEAR, help="Only movies of this year or later.")
@click.option("--year-to", type=_YEAR, help="Only movies of this year or earlier.")
@click.option("--model", "label", metavar="LABEL", help="This version, instead of the one that the site would use.")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="A file instead of standard output.")
@json_option
def recommend(
    users: tuple[str, ...],
    everyone: bool,
    count: int,
    genre: str,
    year_from: int | None,
    year_to: int | None,
    label: str | None,
    out: Path | None,
    as_json: bool,
) -> None:
    """Write the lists that the site would serve to USERS, as CSV: user_id,rank,movie_id,title,score."""
    if everyone == bool(users):
        raise click.UsageError("Give some user ids or --all, and not both.")
    if everyone and as_json and not out:
        raise click.UsageError("With --all, --json gives only a summary, so the lists need --out.")
    settings, wanted, models = current_settings(read_only=True), Filter(genre, year_from, year_to), Counter[str]()
    chosen = [clean_user_id(user_id) for user_id in users]
    if label:
        Registry(settings).find(label)
    with closing(open_store(settings)) as store, threadpool_limits(1, "blas"):
        view = (queries := Queries(store)).live()
        recommender, assignments = Recommender(settings, queries), Assignments(settings)

        def lists() -> Iterator[Made]:
            for user_id in chosen or view.all_users():
                arm = assignments.arm_for(user_id)
                made = recommender.recommend(user_id, count, wanted, label=label or (arm.model if arm else None))
                models[made.model] += 1
                if models.total() % 20_000 == 0:
                    logger.info("%s users so far", f"{models.total():,}")
                yield user_id, made

        if out:
            _write_file(out, lists())
        elif not as_json:
            _write_csv(sys.stdout, lists())
        rows = {} if out or not as_json else {"results": _table(lists()).to_pylist()}
    logger.info("Lists by model: %s", ", ".join(f"{model} {made:,}" for model, made in models.items()) or "none")
    if as_json:
        print_json({"users": models.total(), "models": models, "out": out, **rows})


def _write_file(path: Path, lists: Iterator[Made]) -> None:
    """It appears whole or not at all, unless it is a pipe, a device or a link."""
    if path.is_symlink() or (path.exists() and not path.is_file()):
        with path.open("w", encoding="utf-8", newline="") as file:
            _write_csv(file, lists)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".") as folder:
        with (draft := Path(folder, "lists.csv")).open("w", encoding="utf-8", newline="") as file:
            _write_csv(file, lists)
        draft.replace(path)


def _write_csv(file: TextIO, lists: Iterator[Made]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(_COLUMNS)
    while some := list(islice(lists, _USERS_PER_WRITE)):
        columns = (column.combine_chunks() for column in _table(some).columns)
        safe = (formulas_escaped(column) if pa.types.is_string(column.type) else column for column in columns)
        writer.writerows(zip(*(column.to_pylist() for column in safe), strict=True))


def _table(lists: Iterable[Made]) -> pa.Table:
    rows = [
        (user_id, rank, pick.movie_id, made.shelf.title(pick.movie_id), round(pick.score, 6))
        for user_id, made in lists
        for rank, pick in enumerate(made.picks, 1)
    ]
    return pa.table(dict(zip(_COLUMNS, zip(*rows, strict=True), strict=False)))
