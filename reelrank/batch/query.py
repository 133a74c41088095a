"""Ad hoc SQL over the Hive tables, as the last batch left them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from reelrank.runtime import Runtime
from reelrank.system.network import needing_extra, parse_address
from reelrank.warehouse.master.master_data import MasterData
from reelrank.warehouse.spark.metastore import update_metastore
from reelrank.warehouse.spark.session import spark_session
from reelrank.warehouse.sql.guard import SqlGuard, fetch_from, parse_like_server, short_errors
from reelrank.warehouse.sql.results import Fetch, NoTables, Result


@contextmanager
def run_query(runtime: Runtime, query: str) -> Iterator[Result]:
    settings = runtime.settings
    if settings.hiveserver:
        address = parse_address("hiveserver", settings.hiveserver, "hive", 10000)
        with needing_extra("hive"):
            from reelrank.warehouse.sql.hiveserver import query_hiveserver
        with query_hiveserver(address, settings.prefix, query, partial(_check_for_server, runtime, query)) as result:
            yield result
    else:
        with _session(runtime) as spark:
            yield query_on_spark(spark, runtime.master, settings.prefix, query)


def query_as_arrow(runtime: Runtime, query: str) -> pa.Table:
    if runtime.settings.hiveserver:
        with run_query(runtime, query) as (names, rows):
            columns = list(zip(*rows, strict=True)) or [()] * len(names)
            return pa.table(list(map(pa.array, columns)), names=names)
    with _session(runtime) as spark:
        return _checked_frame(spark, runtime.master, runtime.settings.prefix, query).toArrow()


def query_on_spark(spark: SparkSession, master: MasterData, database: str, query: str) -> Result:
    frame = _checked_frame(spark, master, database, query)
    return Result(frame.columns, frame.toLocalIterator())


@contextmanager
def _session(runtime: Runtime) -> Iterator[SparkSession]:
    with runtime.master.batch_lock(), runtime.spark("sql") as spark:
        update_metastore(spark, runtime.master, runtime.settings.prefix)
        yield spark


def _checked_frame(spark: SparkSession, master: MasterData, database: str, query: str) -> DataFrame:
    if not spark.catalog.databaseExists(database):
        raise NoTables
    spark.catalog.setCurrentDatabase(database)
    with short_errors():
        SqlGuard(spark, fetch_from(spark), database, master.home.root, master.location).check(query)
        return spark.sql(query)


def _check_for_server(runtime: Runtime, query: str, fetch: Fetch) -> None:
    """HiveServer2 has no way to parse a statement without acting on it, so a small local Spark does."""
    parser = runtime.spark_setup.with_settings(spark_master="local[1]", spark_memory="512m", spark_conf={})
    with spark_session(parser, "parse") as spark, short_errors():
        parse_like_server(spark, fetch)
        SqlGuard(spark, fetch, runtime.master.hive_database, runtime.home.root, runtime.master.location).check(query)
