"""Quarantined rows out to a CSV that a person can correct, and that file back into master data."""

import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import pyarrow as pa
from pyarrow import csv
from sqlalchemy import insert, select

from reelrank.data_prep.cells import formulas_escaped
from reelrank.data_prep.dates import parse_times
from reelrank.data_prep.ingest import IngestReport
from reelrank.data_prep.options import ReadOptions
from reelrank.data_prep.quarantine import ROW_ID_PATTERN, QuarantinedRow
from reelrank.data_prep.recorded_ingest import recorded_ingest
from reelrank.db.tables import retried_rows
from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import format_timestamp
from reelrank.runtime import Runtime

# Whatever format a row came in, it goes out in the columns of the plain format of its subject.
COLUMNS = {
    "ratings": ("user_id", "movie_id", "rating", "timestamp", "kind", "show"),
    "movies": ("movie_id", "title", "genres"),
    "links": ("movie_id", "imdb_id", "tmdb_id"),
}

_CHUNK_ROWS = 10_000
_YEAR_10000_MS = 253_402_300_800_000


def export_rows(rows: Iterable[QuarantinedRow], subject: str, path: Path) -> int:
    """Returns how many were written."""
    wanted = (row for row in rows if row.subject == subject or (row.subject, subject) == ("watches", "ratings"))
    schema = pa.schema({name: pa.string() for name in ("quarantine_id", *COLUMNS[subject], "problem", "original")})
    count = 0
    with path.open("xb") as file, csv.CSVWriter(file, schema) as writer:
        while chunk := list(islice(wanted, _CHUNK_ROWS)):
            table = pa.Table.from_pylist(list(map(_line, chunk)), schema)
            writer.write(pa.table([formulas_escaped(column.combine_chunks()) for column in table.columns], schema))
            count += len(chunk)
    return count


def retry_rows(runtime: Runtime, path: Path, options: ReadOptions) -> IngestReport:
    """Its rows leave the list. Those that are still bad come back on it as rows of the new load."""
    with path.open(encoding=options.encoding or "utf-8", errors="replace") as file:
        row_ids = {row_id for line in file for row_id in re.findall(ROW_ID_PATTERN, line)}
    if not row_ids:
        raise ReelrankError(f"{path} has no quarantine_id. Start from `reelrank quarantine export`, or use `ingest`.")
    report = recorded_ingest(runtime, [path], options)
    with runtime.database.transaction() as connection:
        if new := row_ids.difference(connection.scalars(select(retried_rows.c.row_id))):
            connection.execute(insert(retried_rows), [{"row_id": row, "load_id": report.load or ""} for row in new])
    return report


def _line(row: QuarantinedRow) -> dict[str, str | None]:
    cells = row.cells | {"timestamp": row.cells.get("timestamp") or _date_as_timestamp(row.cells.get("date"))}
    notes = {"quarantine_id": row.id, "problem": f"{row.source}, {row.position}: {row.detail}", "original": row.raw}
    return {name: text and " ".join(text.splitlines()) for name, text in (cells | notes).items()}


def _date_as_timestamp(date: str | None) -> str | None:
    """A number means days under the heading `date`, but would mean seconds under `timestamp`."""
    if date and re.fullmatch(r"\s*[0-9]+([.,][0-9]*)?\s*", date):
        [time_ms] = parse_times(pa.array([date]), lambda: "dmy", numbers_are_days=True).to_pylist()
        return None if time_ms is None or not 0 <= time_ms < _YEAR_10000_MS else format_timestamp(time_ms)
    return date
