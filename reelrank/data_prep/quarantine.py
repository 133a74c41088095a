"""Listing the rejected rows: those in master data, and those that the stream has met since the last batch."""

import logging
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import select

from reelrank.db.database import Database
from reelrank.db.tables import retried_rows
from reelrank.domain.errors import Unavailable
from reelrank.serving.directory import Directory
from reelrank.serving.generation import TableName, Tables
from reelrank.serving.redo import Quarantined
from reelrank.serving.store import Store
from reelrank.warehouse.manifest import Load, Manifest
from reelrank.warehouse.master import MasterData

logger = logging.getLogger(__name__)

ROW_ID_PATTERN = r"\bq-(?:log|[0-9a-f]{12})-[0-9]+-[0-9]+\b"  # in a form that no spreadsheet takes for a date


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
    manifest = master.manifest()
    with database.transaction() as connection:
        retried = set(connection.scalars(select(retried_rows.c.row_id)))
    loads = {load.number: load for load in manifest.loads}
    for load in manifest.loads:
        for name in load.files.get("quarantine", ()):
            for batch in master.storage.read("quarantine", load.segment, name).to_batches(max_chunksize=10_000):
                rows = (_of_load(loads[stored["load"]], stored) for stored in batch.to_pylist())
                yield from (row for row in rows if row.id not in retried)
    try:
        yield from (row for row in _streamed(store, manifest) if row.id not in retried)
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
    if live := Directory(store).live():
        archived = manifest.archived.get(live.archived.log_id, {})
        for _, value in Tables(store, live)[TableName.QUARANTINE].scan():
            record = msgspec.json.decode(value, type=Quarantined)
            if record.offset >= archived.get(record.partition, 0):
                yield _of_log(record, None)


def _of_log(record: Quarantined, load_id: str | None) -> QuarantinedRow:
    partition, offset = record.partition, record.offset
    origin = f"q-log-{partition}-{offset}", load_id, f"log partition {partition}", offset
    return QuarantinedRow(*origin, "ratings", record.reason, record.detail, record.raw, _event_cells(record.raw))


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
