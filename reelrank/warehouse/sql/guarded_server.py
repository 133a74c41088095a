"""Spark's HiveServer2 with the SQL guard in its parser, so that clients such as beeline are checked too.

spark-submit runs this file, with the site's database, its home and its warehouse as arguments.
"""

import sys
from pathlib import Path
from typing import Any, ClassVar

from pyspark.java_gateway import ensure_callback_server_started
from pyspark.sql import SparkSession

from reelrank.domain.errors import ReelrankError
from reelrank.warehouse.sql.guard import SqlGuard, fetch_from

# Only Java can extend Spark's parser. Janino, which Spark ships, compiles this without a JDK.
_PARSERS = """
import org.apache.spark.sql.catalyst.parser.*;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;

public class Parsers extends scala.runtime.AbstractFunction2 {
    private java.util.function.BiFunction refusals;

    public void ask(java.util.function.BiFunction given) { refusals = given; }

    public Object apply(final Object session, Object usual) {
        final java.util.function.BiFunction asked = refusals;
        return new org.apache.spark.sql.execution.SparkSqlParser() {
            public LogicalPlan parsePlanWithParameters(String text, ParameterContext parameters) {
                LogicalPlan plan = super.parsePlanWithParameters(text, parameters);
                Object refusal = asked.apply(session, plan);
                if (refusal != null) throw new IllegalArgumentException(refusal.toString());
                return plan;
            }
        };
    }
}
"""


class _Refusals:
    class Java:
        implements: ClassVar = ["java.util.function.BiFunction"]

    def __init__(self, spark: SparkSession, database: str, home: Path, warehouse: str) -> None:
        self._context, self._site = spark.sparkContext, (database, home, warehouse)

    def apply(self, client_session: Any, plan: Any) -> str | None:
        session = SparkSession(self._context, client_session)
        try:
            SqlGuard(session, fetch_from(session), *self._site).check_plan(plan, session.catalog.currentDatabase())
        except ReelrankError as refusal:
            return " ".join(str(refusal).split())
        return None


if __name__ == "__main__":
    spark: Any = SparkSession.builder.getOrCreate()
    ensure_callback_server_started(spark.sparkContext._gateway)  # type: ignore[no-untyped-call]
    compiler = spark._jvm.org.codehaus.janino.SimpleCompiler()
    compiler.cook(_PARSERS)
    parsers = compiler.getClassLoader().loadClass("Parsers").newInstance()
    parsers.ask(_Refusals(spark, sys.argv[1], Path(sys.argv[2]), sys.argv[3]))
    spark._jsparkSession.extensions().injectParser(parsers)
    server = spark._jvm.org.apache.spark.sql.hive.thriftserver.HiveThriftServer2
    server.startWithSparkSession(spark._jsparkSession, True)
    spark._jvm.Thread.currentThread().join()  # until the JVM ends
