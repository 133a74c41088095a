"""Ad hoc SQL over the Hive tables, as the last batch left them."""

from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from reelrank.domain.errors import ReelrankError
from reelrank.domain.home import Home
from reelrank.domain.remote import needing_extra, parse_address
from reelrank.domain.settings import EMBEDDED, Settings
from reelrank.warehouse.master import MasterData
from reelrank.warehouse.metastore import update_metastore
from reelrank.warehouse.results import NoTables, Result
from reelrank.warehouse.spark import spark_session, summary


@contextmanager
def run_query(settings: Settings, query: str) -> Iterator[Result]:
    if settings.hiveserver:
        address = parse_address("hiveserver", settings.hiveserver, "hive", 10000)
        with needing_extra("hive"):
            from reelrank.warehouse.hiveserver import query_hiveserver
        with query_hiveserver(address, settings.prefix, query) as result:
            yield result
    else:
        with Home(settings.home).batch_lock(), spark_session(settings, "sql") as spark:
            if settings.metastore == EMBEDDED:
                update_metastore(spark, MasterData(settings), settings.prefix)
            yield query_on_spark(spark, settings.prefix, query)


def query_on_spark(spark: SparkSession, database: str, query: str) -> Result:
    if not spark.catalog.databaseExists(database):
        raise NoTables
    spark.catalog.setCurrentDatabase(database)
    try:
        frame = spark.sql(query)
    except AnalysisException as error:
        raise ReelrankError(summary(error)) from None
    return Result(frame.columns, frame.toLocalIterator())
