"""Spark work that runs beside other work of the same session. Planning a query keeps only one core busy."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

from pyspark.sql import SparkSession

_CANCEL_SECONDS = 0.2


@contextmanager
def in_background(spark: SparkSession, name: str, work: Callable[[], object]) -> Iterator[None]:
    """The block ends once `work` has. If the block fails, `work` is cancelled."""

    def run() -> None:
        spark.sparkContext.setLocalProperty("spark.scheduler.pool", name)
        spark.sparkContext.addJobTag(name)
        work()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run)
        try:
            yield
            running.result()
        finally:
            while not running.done():  # it may be between two jobs
                spark.sparkContext.cancelJobsWithTag(name)
                wait([running], _CANCEL_SECONDS)
