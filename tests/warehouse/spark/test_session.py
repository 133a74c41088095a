from contextlib import suppress

import psutil

from tests.support.processes import is_alive, running
from tests.support.waiting import wait_until


def test_a_job_that_is_stopped_while_spark_starts_leaves_no_jvm(settings):
    with running(settings, "stream") as stream:

        def family_with_a_jvm():
            with suppress(psutil.Error):
                family = stream.family()
                return any("org.apache.spark.deploy.SparkSubmit" in each.cmdline() for each in family) and family

        family = wait_until(family_with_a_jvm, "Spark's launcher")
        stream.process.terminate()
        wait_until(lambda: not any(map(is_alive, family)), "every process to end", 30)
