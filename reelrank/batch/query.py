"""Ad hoc SQL over the Hive tables, as the last batch left them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from pyspark.sql import SparkSession

from reelrank.runtime import Runtime
from reelrank.system.network import needing_extra, parse_address
from reelrank.warehouse.master import MasterData
from reelrank.warehouse.metastore import update_metastore
from reelrank.warehouse.results import Fetch, NoTables, Result
from reelrank.warehouse.spark import spark_session
from reelrank.warehouse.sql_guard import SqlGuard, fetch_from, parse_like_server, short_errors


@contextmanager
def run_query(runtime: Runtime, query: str) -> Iterator[Result]:
    settings, master = runtime.settings, runtime.master
    if settings.hiveserver:
        address = parse_address("hiveserver", settings.hiveserver, "hive", 10000)
        with needing_extra("hive"):
            from reelrank.warehouse.hiveserver import query_hiveserver
        with query_hiveserver(address, settings.prefix, query, partial(_check_for_server, runtime, query)) as result:
            yield result
    else:
        with runtime.master.batch_lock(), runtime.spark("sql") as spark:
            update_metastore(spark, master, settings.prefix)
            yield query_on_spark(spark, master, settings.prefix, query)


def query_on_spark(spark: SparkSession, master: MasterData, database: str, query: str) -> Result:
    if not spark.catalog.databaseExists(database):
        raise NoTables
    spark.catalog.setCurrentDatabase(database)
    with short_errors():
        SqlGuard(spark, fetch_from(spark), database, master.home.root, master.location).check(query)
        frame = spark.sql(query)
    return Result(frame.columns, frame.toLocalIterator())


def _check_for_server(runtime: Runtime, query: str, fetch: Fetch) -> None:
    """HiveServer2 has no way to parse a statement without acting on it, so a small local Spark does."""
    parser = runtime.spark_setup.with_settings(spark_master="local[1]", spark_memory="512m", spark_conf={})
    with spark_session(parser, "parse") as spark, short_errors():
        parse_like_server(spark, fetch)
        SqlGuard(spark, fetch, runtime.master.hive_database, runtime.home.root, runtime.master.location).check(query)
