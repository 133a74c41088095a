"""Splitting ratings at a date into a batch part and a stream part, and one-hot encoding the genres."""

import json
import logging
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.detect.data_files import DataFile, open_data_files
from reelrank.data_prep.formats.base import WITHDRAWAL_WORD
from reelrank.data_prep.formats.imdb_akas import ImdbAkas
from reelrank.data_prep.formats.kaggle import KaggleCredits
from reelrank.data_prep.formats.movies import MovieFacts
from reelrank.data_prep.formats.ratings import Tags
from reelrank.data_prep.formats.users import UserLines, Users
from reelrank.data_prep.load.ingest import SUBJECTS
from reelrank.data_prep.options import DEFAULT_OPTIONS, ReadOptions
from reelrank.data_prep.parse.cells import by_distinct_value, formulas_escaped
from reelrank.data_prep.parse.headers import MAX_COLUMNS
from reelrank.data_prep.parse.movie_details import STATED
from reelrank.data_prep.sources.paths import Source
from reelrank.data_prep.validate.row_reader import FileReader, readers_on_one_scale
from reelrank.domain.attributes import kind_of
from reelrank.domain.errors import ReelrankError
from reelrank.domain.events import TYPE_CODES, EventType
from reelrank.domain.movies import by_path
from reelrank.domain.scale import Scale
from reelrank.domain.tally import Tally

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

logger = logging.getLogger(__name__)

BATCH_FILE = "ratings_batch_input.csv"
STREAM_FILE = "ratings_stream.csv"
GENRES_FILE = "movie_genres.csv"
REJECTED_FILE = "rejected_rows.csv"

NOT_PREPARED = Tags, KaggleCredits, ImdbAkas, MovieFacts, Users, UserLines

_OUTPUTS = (BATCH_FILE, STREAM_FILE, GENRES_FILE, REJECTED_FILE)
_SORTING: dict[str, Any] = {"memory_limit": "200MB", "threads": 1}  # beyond that, the rows go to disk
_EVENT_COLUMNS = ["user_id", "movie_id", "steps", "time_ms"]
_MOVIE_COLUMNS = {"movie_id": "movieId", "full_title": "title", "imdb_id": "imdbId", "tmdb_id": "tmdbId"} | {
    name: name for name in STATED
}


class CannotCarry(ReelrankError):
    def __init__(self, name: str, what: str) -> None:
        super().__init__(f"{name} has {what}, which the prepared files have no place for. Ingest it as it is.")


class PrepReport(NamedTuple):
    batch_rows: int
    stream_rows: int
    tallies: dict[str, Tally]  # for each of SUBJECTS
    skipped: list[str]
    skipped_lines: int
    scale: Scale  # the files that are written do not say it

    def summary(self) -> dict[str, object]:
        tallies = {subject: tally.summary() for subject, tally in self.tallies.items()}
        others = {"skipped": self.skipped, "skipped_lines": self.skipped_lines, "scale": str(self.scale)}
        return {"batch_rows": self.batch_rows, "stream_rows": self.stream_rows, **tallies, **others}


def prep(
    paths: Sequence[Path | Source], split_ms: int, out: Path, options: ReadOptions = DEFAULT_OPTIONS
) -> PrepReport:
    """Writes into `out`, where a run that fails changes no file. Rejected rows, if any, go to REJECTED_FILE."""
    import duckdb  # here, so that `ingest` need not wait for it

    with open_data_files(paths, options) as (files, skipped):
        # `out` may lie within the input, and the last run's files are not more ratings.
        outputs = {(out / name).resolve() for name in _OUTPUTS}
        earlier = [file.text.name for file in files if Path(file.text.name).resolve() in outputs]
        skipped += (earlier := earlier + [file.text.name for file in files if _is_left_to_ingest(file)])
        readers, scale = readers_on_one_scale([file for file in files if file.text.name not in earlier], options, None)
        if not scale:
            raise ReelrankError(f"Found no ratings to split in {', '.join(map(str, paths))}.")
        out.mkdir(parents=True, exist_ok=True)
        with (
            tempfile.TemporaryDirectory(dir=out, prefix=".prep-") as folder,
            duckdb.connect(config=_SORTING | {"temp_directory": folder}) as sorter,
        ):
            draft = _Draft(Path(folder), sorter, split_ms, scale)
            for reader in readers:
                logger.info("Reading %s from %s", reader.subject, reader.name)
                draft.add(reader)
            draft.finish()
            (out / REJECTED_FILE).unlink(missing_ok=True)
            for path in Path(folder).glob("*.csv"):
                path.replace(out / path.name)
    written, skipped_lines = draft.written, sum(reader.skipped_lines for reader in readers)
    return PrepReport(written[BATCH_FILE], written[STREAM_FILE], draft.tallies, skipped, skipped_lines, scale)


class _Draft:
    def __init__(self, folder: Path, sorter: "DuckDBPyConnection", split_ms: int, scale: Scale) -> None:
        self.tallies = dict.fromkeys(SUBJECTS, Tally())
        self.written: Counter[str] = Counter()
        self._folder = folder
        self._split_ms = split_ms
        self._ratings = pa.array(map(str, scale.ratings))
        self._sorter = sorter
        sorter.execute("CREATE TABLE stream (user_id TEXT, movie_id TEXT, steps TINYINT, time_ms BIGINT)")
        self._catalogue: list[pd.DataFrame] = []
        for name in BATCH_FILE, STREAM_FILE:
            self._append(name, pd.DataFrame(columns=["userId", "movieId", "rating", "timestamp"]))

    def add(self, reader: FileReader) -> None:
        for accepted, rejected, duplicates in reader.batches():
            if what := _not_carried(accepted):
                raise CannotCarry(reader.name, what)
            reasons = Counter(rejected["reason"].to_pylist())
            self.tallies[reader.subject] += Tally(len(accepted), duplicates, reasons)
            if len(rejected):
                self._append_rejects(reader.name, rejected)
            if reader.subject != "ratings":
                self._catalogue.append(_as_frame(accepted))
            elif accepted["time_ms"].null_count:
                raise ReelrankError(f"{reader.name} has no timestamp or date column to split by. Ingest it as it is.")
            else:
                is_early = pc.less(accepted["time_ms"], self._split_ms)
                self._append_ratings(BATCH_FILE, accepted.filter(is_early))
                later = accepted.select(_EVENT_COLUMNS).filter(pc.invert(is_early))
                self._sorter.from_arrow(later).insert_into("stream")
        if titles := reader.titles.catalogue_rows():
            self._catalogue.insert(0, _as_frame(titles))  # so that any catalogue overrides them

    def finish(self) -> None:
        for events in self._sorter.sql("FROM stream ORDER BY time_ms, rowid").to_arrow_reader(200_000):
            self._append_ratings(STREAM_FILE, pa.table(events))
        self._append(GENRES_FILE, _one_hot(self._catalogue))

    def _append_ratings(self, name: str, events: pa.Table) -> None:
        ratings = {
            "userId": by_distinct_value(events["user_id"].combine_chunks(), formulas_escaped),
            "movieId": by_distinct_value(events["movie_id"].combine_chunks(), formulas_escaped),
            "rating": self._ratings.take(events["steps"]).fill_null(WITHDRAWAL_WORD),
            "timestamp": _epoch_seconds(events["time_ms"]),
        }
        self._append(name, pa.table(ratings).to_pandas())

    def _append_rejects(self, source: str, rejected: pa.Table) -> None:
        rows = {
            "file": formulas_escaped(pa.repeat(source, len(rejected))),
            "line": rejected["position"],
            "reason": rejected["reason"],
            "detail": rejected["detail"],
            "text": formulas_escaped(rejected["raw"]),
        }
        self._append(REJECTED_FILE, pa.table(rows).to_pandas())

    def _append(self, name: str, rows: pd.DataFrame) -> None:
        rows.to_csv(self._folder / name, mode="a", header=name not in self.written, index=False, lineterminator="\n")
        self.written[name] += len(rows)


def _is_left_to_ingest(file: DataFile) -> bool:
    if is_left := isinstance(file.format, NOT_PREPARED):
        logger.info("Skipped %s: it needs no preparing, so ingest it as it is", file.text.name)
    return is_left


def _not_carried(rows: pa.Table) -> str | None:
    if "steps" in rows.column_names and pc.any(pc.greater_equal(rows["type"], TYPE_CODES[EventType.WATCH])).as_py():
        return "watches or a watchlist"
    for column in "kind", "show":
        if column in rows.column_names and rows[column].null_count < len(rows):
            return f"{column}s"
    return "rows without a movie id" if rows["movie_id"].null_count else None


def _as_frame(movies: pa.Table) -> pd.DataFrame:
    texts = {name: _as_text(movies[name]) for name in _MOVIE_COLUMNS}
    frame: pd.DataFrame = pa.table(texts | {"genres": movies["genres"]}).to_pandas()
    keyed = (
        by_path({"titles": dict(row["titles"] or ()), "attributes": json.loads(row["attributes"] or "{}")})
        for row in movies.select(["titles", "attributes"]).to_pylist()
    )
    return frame.join(pd.DataFrame(keyed, dtype=object))


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """A list ends in a bar, so that a comma in its only name is not taken for a separator."""
    if not pa.types.is_list(column.type):
        return column.cast(pa.string())
    return pc.binary_join_element_wise(pc.binary_join(column, "|"), "", "|")


def _epoch_seconds(times_ms: pa.ChunkedArray) -> pa.ChunkedArray:
    """With a fraction only where there is one."""
    seconds = pc.divide(times_ms, 1000)
    fractions = pc.subtract(times_ms, pc.multiply(seconds, 1000))
    if not pc.max(fractions).as_py():
        return seconds
    whole = seconds.cast(pa.string())
    exact = pc.binary_join_element_wise(whole, pc.utf8_lpad(fractions.cast(pa.string()), 3, "0"), ".")
    return pc.if_else(pc.equal(fractions, 0), whole, exact)


def _one_hot(catalogue: list[pd.DataFrame]) -> pd.DataFrame:
    if not catalogue:
        return pd.DataFrame(columns=["movieId", "title"])
    movies = pd.concat(catalogue).groupby("movie_id", sort=False).last().reset_index()  # the latest of each field
    columns = {
        heading: movies[name]
        for name, heading in _MOVIE_COLUMNS.items()
        if name in ("movie_id", "full_title") or movies[name].notna().any()
    } | dict(_keyed_column(name, movies[name]) for name in movies.columns if "." in name)
    genres = movies["genres"].explode()
    if genres.nunique() > (most := MAX_COLUMNS - len(columns)):
        raise CannotCarry("The catalogue", f"over {most} genres")
    flags = pd.get_dummies(genres, dtype="int8").groupby(level=0).max()
    flags.columns = formulas_escaped(pa.array(list(flags.columns), pa.string())).to_pylist()
    texts = {heading: formulas_escaped(pa.array(cells, pa.string())).to_pandas() for heading, cells in columns.items()}
    return pd.concat([pd.DataFrame(texts), flags], axis="columns")


def _keyed_column(path: str, values: "pd.Series[Any]") -> tuple[str, "pd.Series[Any]"]:
    """An attribute's heading has its kind, since the cells alone cannot tell the text 12 from the number."""
    kinds = set(map(kind_of, values.dropna()))
    heading = f"{path}:{kinds.pop()}" if path.startswith("attributes.") and len(kinds) == 1 else path
    return heading, values.map(
        lambda one: one if isinstance(one, str) else json.dumps(one, ensure_ascii=False), na_action="ignore"
    )
