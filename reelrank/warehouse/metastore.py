"""Brings the embedded metastore up to date when `sql` needs it, which spares every batch the start of Derby."""

from pathlib import Path

import msgspec
from pyspark.sql import SparkSession

from reelrank import hql
from reelrank.system.files import write_atomically
from reelrank.warehouse import tables
from reelrank.warehouse.manifest import Load
from reelrank.warehouse.master import MasterData


class ComputedTables(msgspec.Struct, frozen=True):
    """All that it takes to define a batch's tables again, over the files that it left."""

    buckets: int
    loads: list[Load]
    parameters: hql.Parameters


def leave_for_metastore(master: MasterData, computed: ComputedTables | None) -> None:
    """None while a batch is replacing their files."""
    write_atomically(_note(master), msgspec.json.encode(computed))


def update_metastore(spark: SparkSession, master: MasterData, database: str) -> None:
    """Call under the batch lock."""
    if not (note := _note(master)).exists():
        return
    tables.use_without_tables(spark, database)
    if computed := msgspec.json.Decoder(ComputedTables | None).decode(note.read_bytes()):
        tables.define_master_tables(spark, master.storage, computed.buckets, computed.loads)
        for name in *hql.COPIED, *hql.DERIVED:
            location = tables.location(master.storage, tables.DERIVED_FOLDER, name)
            spark.sql(hql.over_existing_files(name, computed.parameters | location))
    note.unlink()


def _note(master: MasterData) -> Path:
    return master.home.hive / "pending.json"
