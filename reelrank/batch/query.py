"""Ad hoc SQL over the Hive tables, as the last batch left them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from reelrank.batch.rebuild import batch_lock
from reelrank.domain.errors import ReelrankError
from reelrank.domain.home import Home
from reelrank.domain.settings import Settings
from reelrank.warehouse.spark import spark_session, summary

NO_TABLES = "There are no Hive tables yet. Run `reelrank batch`."


class Result(NamedTuple):
    columns: list[str]
    rows: Iterator[Sequence[object]]  # fetched as they are read


@contextmanager
def run_query(settings: Settings, query: str) -> Iterator[Result]:
    with batch_lock(Home(settings.home)), spark_session(settings, "sql", metastore=True) as spark:
        yield query_on_spark(spark, settings.prefix, query)


def query_on_spark(spark: SparkSession, database: str, query: str) -> Result:
    if not spark.catalog.databaseExists(database):
        raise ReelrankError(NO_TABLES)
    spark.catalog.setCurrentDatabase(database)
    try:
        frame = spark.sql(query)
    except AnalysisException as error:
        raise ReelrankError(summary(error)) from None
    return Result(frame.columns, frame.toLocalIterator())
