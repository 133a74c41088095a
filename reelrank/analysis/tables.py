"""Reads the tables of hql/ without a JVM: Arrow reads the ORC files, and DuckDB runs the views as they are written."""

from collections.abc import Sequence

import duckdb
import pyarrow as pa
import sqlglot
from pyarrow.dataset import Dataset
from sqlglot import exp

from reelrank import hql
from reelrank.warehouse.master.manifest import Load
from reelrank.warehouse.master.storage import Storage
from reelrank.warehouse.spark.computed import ComputedTables
from reelrank.warehouse.sql.results import NoTables

_AS_IN_SPARK = {pa.timestamp("us"): pa.timestamp("ms", "UTC"), pa.decimal128(38): pa.int64()}  # the last is a sum


def read_table(name: str, storage: Storage, computed: ComputedTables | None, loads: Sequence[Load]) -> pa.Table:
    """Before the first batch there is only master data, which is then that of `loads`."""
    if computed is None:
        if name not in hql.MASTER_TABLES:
            raise NoTables
        return storage.master_table(name, loads).to_table()
    if not hql.is_view(name):
        return _files(name, storage, computed).to_table()
    with duckdb.connect() as engine:
        engine.execute("CREATE MACRO timestamp_millis(ms) AS epoch_ms(ms)")  # sqlglot does not translate it
        _define(engine, name, storage, computed, set())
        rows = engine.table(name).to_arrow_table()
    return rows.cast(pa.schema(field.with_type(_AS_IN_SPARK.get(field.type, field.type)) for field in rows.schema))


def _files(name: str, storage: Storage, computed: ComputedTables) -> Dataset:
    if name in hql.MASTER_TABLES:
        return storage.master_table(name, computed.loads)
    return storage.computed_table(computed.folders[name])


def _define(
    engine: duckdb.DuckDBPyConnection, name: str, storage: Storage, computed: ComputedTables, defined: set[str]
) -> None:
    """After all that it reads."""
    defined.add(name)
    if not hql.is_view(name):
        engine.register(name, _files(name, storage, computed))
        return
    view = sqlglot.parse_one(hql.definition(name, computed.parameters), read="spark")
    for source in view.find_all(exp.Table):
        if source.name in hql.NAMES and source.name not in defined:
            _define(engine, source.name, storage, computed, defined)
    engine.execute(view.sql("duckdb", identify=True, unsupported_level=sqlglot.ErrorLevel.IGNORE))  # Spark's hints
