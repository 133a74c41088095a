"""Hands Spark the looked-up fields of users, a page at a time."""

import json
import logging
from collections.abc import Mapping

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from reelrank.batch.export.columns import LOOKUP_PREFIX
from reelrank.data_prep.enrichment.cache import LookupCache
from reelrank.warehouse.storage import Storage

logger = logging.getLogger(__name__)


def stage_profiles(
    spark: SparkSession, storage: Storage, folder: str, cache: LookupCache, aliases: Mapping[str, str]
) -> DataFrame:
    """`aliases` names each looked-up column for Spark, which would read a dot in a field's name as a path."""
    schema = pa.schema({"user_id": pa.string(), "position": pa.int64()} | dict.fromkeys(aliases.values(), pa.string()))
    fields = {alias: column.removeprefix(LOOKUP_PREFIX) for column, alias in aliases.items()}
    storage.write(folder, "all", "empty.orc", schema.empty_table())
    position, seen = 0, set[str]()
    for page in cache.found("user") if aliases else ():
        rows = [
            {"user_id": lookup.subject_id, "position": position + index}
            | {alias: _text(lookup.fields.get(field)) for alias, field in fields.items()}
            for index, lookup in enumerate(page)
        ]
        storage.write(folder, "all", f"{position}.orc", pa.Table.from_pylist(rows, schema))
        seen.update(field for field in fields.values() for lookup in page if field in lookup.fields)
        position += len(page)
    if absent := sorted({*fields.values()} - seen):
        logger.warning("No looked-up user has the field %s, so its column is empty.", " or ".join(absent))
    return spark.read.orc(f"{storage.uri}/{folder}/segment=all").select(*schema.names)


def _text(value: object) -> str | None:
    if isinstance(value, str):
        return value.strip()  # a spreadsheet would run a formula behind a tab
    return None if value is None else json.dumps(value, ensure_ascii=False)
