"""The rejected rows of master data and the stream: listing them, and a CSV in which to correct and retry them."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
from pyarrow import csv
from sqlalchemy import insert, select

from reelrank.data_prep.formats.base import OTHER
from reelrank.data_prep.formats.movies import GENRE
from reelrank.data_prep.load.ingest import IngestReport
from reelrank.data_prep.load.recorded_ingest import recorded_ingest
from reelrank.data_prep.options import ReadOptions
from reelrank.data_prep.parse.cells import formulas_escaped
from reelrank.data_prep.parse.dates import parse_times
from reelrank.db.database import Database
from reelrank.db.tables import retried_rows
from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.domain.events import REJECTED, rejected_subject
from reelrank.domain.times import format_timestamp
from reelrank.runtime import Runtime
from reelrank.serving.schema.generation import TableName, Tables
from reelrank.serving.schema.generation_pointer import Generations
from reelrank.serving.store.base import Store
from reelrank.serving.write.redo import Quarantined
from reelrank.warehouse.master.manifest import Load, Manifest
from reelrank.warehouse.master.master_data import MasterData
from reelrank.warehouse.master.schemas import PROFILE_FIELDS

logger = logging.getLogger(__name__)

ROW_ID_PATTERN = r"\bq-(?:log|[0-9a-f]{12})-[0-9]+-[0-9]+\b"  # in a form that no spreadsheet takes for a date
# Whatever format a row came in, it goes out in the columns of the plain format of its subject.
COLUMNS = {
    "ratings": ("user_id", "movie_id", "rating", "timestamp", "kind", "show"),
    "movies": ("movie_id", "title", "genres"),
    "tags": ("user_id", "movie_id", "tag", "timestamp"),
    "links": ("movie_id", "imdb_id", "tmdb_id"),
    "users": ("user_id", *PROFILE_FIELDS),
}

_NOTES = "quarantine_id", "problem", "original"
_CHUNK_ROWS = 10_000
_YEAR_10000_MS = 253_402_300_800_000


class QuarantinedRow(NamedTuple):
    id: str
    load: str | None  # None until a batch has archived it
    source: str  # a file's name, or a partition of the log
    position: int  # its line, or its offset
    subject: str
    reason: str
    detail: str
    raw: str
    cells: dict[str, str | None]


def quarantined_rows(master: MasterData, database: Database, store: Store) -> Iterator[QuarantinedRow]:
    """Oldest load first, without the rows that have been ingested again."""
    retried = {row.row_id for row in database.query(select(retried_rows))}
    return (row for row in _without_repeats(_stored_rows(master, store)) if row.id not in retried)


def _without_repeats(rows: Iterable[QuarantinedRow]) -> Iterator[QuarantinedRow]:
    """A relay that reads a record again reports it again, in the same words."""
    reported = set()
    for row in rows:
        if row.cells.get("type") == REJECTED and row.id.startswith("q-log-"):
            if hash(row.raw) in reported:
                continue
            reported.add(hash(row.raw))
        yield row


def _stored_rows(master: MasterData, store: Store) -> Iterator[QuarantinedRow]:
    manifest = master.manifest()
    loads = {load.number: load for load in manifest.loads}
    for part in master.storage.read_loads("quarantine", manifest.loads):
        for batch in part.to_batches(max_chunksize=_CHUNK_ROWS):
            yield from (_of_load(loads[stored["load"]], stored) for stored in batch.to_pylist())
    try:
        yield from _streamed(store, manifest)
    except Unavailable as error:
        logger.warning("Events quarantined since the last batch are left out. %s", error)


def _of_load(load: Load, row: dict[str, Any]) -> QuarantinedRow:
    if load.origin == "log":
        record = Quarantined(row["source"], row["position"], row["reason"], row["detail"], row["raw"])
        return _of_log(record, load.id)
    return QuarantinedRow(
        id=f"q-{load.id}-{row['source']}-{row['position']}",
        load=load.id,
        source=load.sources[row["source"]].name if row["source"] < len(load.sources) else f"partition {row['source']}",
        cells=msgspec.json.decode(row["cells"] or "{}"),
        **{name: row[name] for name in ("position", "subject", "reason", "detail", "raw")},
    )


def _streamed(store: Store, manifest: Manifest) -> Iterator[QuarantinedRow]:
    if live := Generations(store).readable():
        archived = manifest.archived.get(live.archived.log_id, {})
        for _, value in Tables(store, live)[TableName.QUARANTINE].scan():
            record = msgspec.json.decode(value, type=Quarantined)
            if record.offset >= archived.get(record.partition, 0):
                yield _of_log(record, None)


def _of_log(record: Quarantined, load_id: str | None) -> QuarantinedRow:
    partition, offset = record.partition, record.offset
    origin = f"q-log-{partition}-{offset}", load_id, f"log partition {partition}", offset
    subject = rejected_subject(record.raw.encode())
    return QuarantinedRow(*origin, subject, record.reason, record.detail, record.raw, _event_cells(record.raw))


def _event_cells(raw: str) -> dict[str, str | None]:
    """As much of a malformed event as can be made out, in the words of a ratings file."""
    try:
        event = msgspec.json.decode(raw, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError):
        return {}
    event["rating"] = {"withdrawal": "delete", "watch": "watch"}.get(str(event.get("type")), event.get("rating"))
    time_ms = event.get("time_ms", event.get("received_ms"))
    event["timestamp"] = f"{time_ms // 1000}.{time_ms % 1000:03d}" if isinstance(time_ms, int) else time_ms
    return {name: str(value) for name, value in event.items() if value is not None}


def export_rows(rows: Iterable[QuarantinedRow], subject: str, path: Path) -> int:
    """Returns how many were written."""
    wanted = (row for row in rows if subject == ("ratings" if row.subject in ("watches", "lists") else row.subject))
    lines: Iterator[dict[str, str | None]] = map(_line, wanted)
    columns = list(COLUMNS[subject])
    if subject in ("movies", "users"):  # they have columns of the site's own, which a retried row must not lose
        held = list(lines)
        lines, columns = iter(held), columns + [name for line in held for name, text in line.items() if text]
    names = ["quarantine_id", *dict.fromkeys(name for name in columns if name not in _NOTES), "problem", "original"]
    schema, count = pa.schema(dict.fromkeys(formulas_escaped(pa.array(names)).to_pylist(), pa.string())), 0
    with path.open("xb") as file, csv.CSVWriter(file, schema) as writer:
        while chunk := list(islice(lines, _CHUNK_ROWS)):
            table = pa.Table.from_pylist(chunk, pa.schema(dict.fromkeys(names, pa.string())))
            writer.write(pa.table([formulas_escaped(column.combine_chunks()) for column in table.columns], schema))
            count += len(chunk)
    return count


def retry_rows(runtime: Runtime, path: Path, options: ReadOptions) -> IngestReport:
    """Its rows leave the list. Those that are still bad come back on it as rows of the new load."""
    if options.rescale:
        raise ReelrankError("An export's ratings are on the site's scale already. Leave out --scale and --rescale.")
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
    cells = {name.removeprefix(OTHER): text for name, text in row.cells.items() if not name.startswith(GENRE)}
    cells["timestamp"] = cells.get("timestamp") or _date_as_timestamp(cells.get("date"))
    notes = {"quarantine_id": row.id, "problem": f"{row.source}, {row.position}: {row.detail}", "original": row.raw}
    return {name: text and " ".join(text.splitlines()) for name, text in (cells | notes).items()}


def _date_as_timestamp(date: str | None) -> str | None:
    """A number means days under the heading `date`, but would mean seconds under `timestamp`."""
    if date and re.fullmatch(r"\s*[0-9]+([.,][0-9]*)?\s*", date):
        [time_ms] = parse_times(pa.array([date]), lambda: "dmy", numbers_are_days=True).to_pylist()
        return None if time_ms is None or not 0 <= time_ms < _YEAR_10000_MS else format_timestamp(time_ms)
    return date
