"""The Spark job of an export. Executors leave rows in the warehouse, and the driver streams them into files."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pyarrow as pa
from pyarrow import dataset
from pyspark.sql import DataFrame, SparkSession

from reelrank.batch.export import frames
from reelrank.batch.export.columns import ITEM_FIELDS, is_looked_up, item_columns, user_columns
from reelrank.batch.export.kinds import kind_folders
from reelrank.batch.export.manifest import ExportedFile, describe
from reelrank.batch.export.profiles import stage_profiles
from reelrank.batch.export.writers import write_csv, write_parquet, write_parts
from reelrank.data_prep.enrichment.cache import LookupCache
from reelrank.domain.settings import Settings
from reelrank.warehouse.manifest import Manifest
from reelrank.warehouse.snapshot import define_snapshot
from reelrank.warehouse.storage import Storage

_SCRATCH_FOLDER = "export"
_USAGE_COLUMNS = ("user_id", "item_id", "time", "type", "rating", "show")
_TIME_COLUMNS = ("time", "first_time", "last_time")


def write_contents(
    spark: SparkSession, settings: Settings, storage: Storage, manifest: Manifest, cache: LookupCache, draft: Path
) -> list[ExportedFile]:
    """Call under the export lock."""
    aliases = {name: f"field_{index}" for index, name in enumerate(user_columns(settings)) if is_looked_up(name)}
    layouts = {
        "users": ("users", user_columns(settings)),
        "items": ("items", item_columns(settings)),
        "catalogue": ("items", ["item_id", *ITEM_FIELDS]),
        "usage": ("usage", list(_USAGE_COLUMNS)),
    }
    write_table = write_csv if settings.export_format == "csv" else write_parquet
    files = []
    storage.delete_folder(_SCRATCH_FOLDER)
    try:
        kinds = {folder: kind for kind, folder in _stage(spark, settings, storage, manifest, cache, aliases).items()}
        for table, (source, columns) in layouts.items():
            for folder, rows in storage.partitions(f"{_SCRATCH_FOLDER}/{source}").items():
                (draft / folder).mkdir(exist_ok=True)
                stem = draft / folder / table
                schema, batches = _selected(rows, {name: aliases.get(name, name) for name in columns})
                if table in ("users", "items"):
                    counts = write_table(stem.with_suffix(f".{settings.export_format}"), schema, batches)
                else:
                    counts = write_parts(stem, schema, batches, settings.export_part_bytes)
                files += [describe(path, table, kinds.get(folder), count) for path, count in counts.items()]
    finally:
        storage.delete_folder(_SCRATCH_FOLDER)
    return sorted(files, key=lambda file: file.path)


def _stage(
    spark: SparkSession,
    settings: Settings,
    storage: Storage,
    manifest: Manifest,
    cache: LookupCache,
    aliases: Mapping[str, str],
) -> dict[str, str]:
    """Returns the folder of each kind."""
    scratch = f"{storage.uri}/{_SCRATCH_FOLDER}"

    def save(name: str, rows: DataFrame) -> None:
        rows.write.partitionBy("folder").parquet(f"{scratch}/{name}")

    _, scale, has_catalogue = define_snapshot(spark, settings, _SCRATCH_FOLDER, manifest)
    events = spark.table("events")
    folders = kind_folders(settings.kinds, frames.unnamed_kinds(events, settings.kinds))
    usage = frames.usage(events, scale, folders)
    save("usage", usage)
    used = spark.read.schema(usage.schema).parquet(f"{scratch}/usage")

    profiles = stage_profiles(spark, storage, f"{_SCRATCH_FOLDER}/profiles", cache, aliases)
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
