"""The Spark job of an export. Executors leave rows in the warehouse, and the driver streams them into files."""

import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
from pyarrow import dataset
from pyspark.sql import DataFrame, SparkSession

from reelrank.data_prep.enrichment.cache import LookupCache
from reelrank.domain.votes import Exclusion
from reelrank.features.export import frames
from reelrank.features.export.layout import (
    ITEM_FIELDS,
    LOOKUP_PREFIX,
    ExportedFile,
    describe,
    is_looked_up,
    item_columns,
    kind_folders,
    user_columns,
)
from reelrank.features.export.settings import ExportSettings
from reelrank.features.export.writers import write_parts, write_table
from reelrank.warehouse.master.manifest import Manifest
from reelrank.warehouse.master.master_data import MasterData
from reelrank.warehouse.master.storage import Storage
from reelrank.warehouse.spark.tables import define_snapshot

logger = logging.getLogger(__name__)

_USAGE_COLUMNS = ("user_id", "item_id", "time", "type", "rating", "show")
_RATING_COLUMNS = ("user_id", "item_id", "rating", "time")
_TIME_COLUMNS = ("time", "first_time", "last_time")


class Inputs(NamedTuple):
    """All that an export is made from."""

    settings: ExportSettings
    kinds: Mapping[str, str]
    master: MasterData
    manifest: Manifest
    exclusions: Sequence[Exclusion]
    cache: LookupCache


def write_contents(spark: SparkSession, inputs: Inputs, draft: Path) -> list[ExportedFile]:
    """Call under the export lock."""
    settings, storage = inputs.settings, inputs.master.storage
    aliases = {name: f"field_{index}" for index, name in enumerate(user_columns(settings)) if is_looked_up(name)}
    layouts = {
        "users": ("users", user_columns(settings)),
        "items": ("items", item_columns(settings)),
        "catalogue": ("items", ["item_id", *ITEM_FIELDS]),
        "usage": ("usage", list(_USAGE_COLUMNS)),
        "ratings": ("usage", list(_RATING_COLUMNS)),
    }
    files = []
    with storage.scratch("export") as staging:
        kinds = {folder: kind for kind, folder in _stage(spark, inputs, staging, aliases).items()}
        for table, (source, columns) in layouts.items():
            for folder, rows in storage.partitions(f"{staging}/{source}").items():
                (draft / folder).mkdir(exist_ok=True)
                stem = draft / folder / table
                schema, batches = _selected(rows, {name: aliases.get(name, name) for name in columns})
                if table in ("users", "items"):
                    counts = write_table(stem.with_suffix(f".{settings.export_format}"), schema, batches)
                elif table == "ratings":
                    rated = (batch.filter(batch["rating"].is_valid()) for batch in batches)
                    counts = write_table(stem.with_suffix(".parquet"), schema, rated)
                else:
                    counts = write_parts(stem, schema, batches, settings.export_part_bytes)
                files += [describe(path, table, kinds.get(folder), count) for path, count in counts.items()]
    return sorted(files, key=lambda file: file.path)


def _stage(spark: SparkSession, inputs: Inputs, staging: str, aliases: Mapping[str, str]) -> dict[str, str]:
    """Returns the folder of each kind."""
    settings, kinds, master, manifest, exclusions, cache = inputs
    storage = master.storage
    scratch = f"{storage.uri}/{staging}"

    def save(name: str, rows: DataFrame) -> None:
        rows.write.partitionBy("folder").parquet(f"{scratch}/{name}")

    _, scale, has_catalogue = define_snapshot(spark, master, staging, manifest, exclusions=exclusions, kinds=kinds)
    folders = kind_folders(kinds, frames.unnamed_kinds(spark.table("events"), kinds))
    usage = frames.usage(spark.table("marked_events"), scale, folders)
    save("usage", usage)
    used = spark.read.schema(usage.schema).parquet(f"{scratch}/usage")

    profiles = stage_profiles(spark, storage, f"{staging}/profiles", cache, aliases)
    users = frames.users(used, user_columns(settings), profiles)
    save("users", users.select("folder", *(aliases.get(name, name) for name in user_columns(settings))))
    items = frames.items(used, item_columns(settings), spark.table("movies"), has_catalogue=has_catalogue)
    save("items", items.select("folder", *dict.fromkeys([*item_columns(settings), *ITEM_FIELDS])))
    return folders


def _selected(rows: dataset.Dataset, sources: Mapping[str, str]) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """`sources` gives the staged column for each of the file's."""
    schema = pa.schema(
        (name, pa.timestamp("ms", "UTC") if name in _TIME_COLUMNS else rows.schema.field(source).type)
        for name, source in sources.items()
    )
    # A file at a time: a scan of the whole dataset reads ahead of a slow consumer.
    batches = (
        batch.rename_columns(schema.names).cast(schema)
        for file in rows.get_fragments()
        for batch in file.to_batches(columns=list(sources.values()), batch_readahead=1, use_threads=False)
    )
    return schema, batches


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
