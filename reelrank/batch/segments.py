"""Which segments a batch counts votes by."""

import logging

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.domain.standing import Segment, refusal
from reelrank.warehouse.spark.tables import HiveTables

logger = logging.getLogger(__name__)


def refuse_naming_fields(tables: HiveTables, fields: tuple[str, ...]) -> dict[str, str]:
    """Takes the fields whose values name people out of the table `segments`. Returns the reason for each."""
    if not fields:
        return {}
    segments, refused = _read(tables), {}
    for field in fields:
        users = segments.filter(pc.field("field") == field)["users"]
        if not len(users):
            logger.warning("No profile has the field %s yet, so it has no segments.", field)
        elif reason := refusal(field, len(users), pc.sum(users).as_py()):
            logger.warning("Votes are not counted by this field: %s.", reason)
            refused[field] = reason
    if refused:
        tables.replace("segments", segments.filter(~pc.field("field").isin(list(refused))))
    return refused


def numbered_segments(tables: HiveTables) -> dict[int, Segment]:
    """By `segment_id`, in order."""
    rows = _read(tables).sort_by("segment_id").to_pylist()
    return {row["segment_id"]: (row["field"], row["segment"]) for row in rows}


def _read(tables: HiveTables) -> pa.Table:
    return pa.concat_tables(map(tables.storage.read_orc, tables.storage.orc_files(tables.folders["segments"])))
