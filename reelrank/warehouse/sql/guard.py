"""Refuses ad hoc SQL that could change reelrank's tables or files, judging by Spark's parsed plan.

A kind of plan node that is not listed here is refused, and so is whatever a later Spark adds.
"""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from py4j.java_gateway import JavaObject, is_instance_of
from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession

from reelrank import hql
from reelrank.domain.errors import ReelrankError
from reelrank.warehouse.spark.conf import MANAGED_FOLDER
from reelrank.warehouse.spark.session import summary
from reelrank.warehouse.sql.results import Fetch


def _set(names: str) -> frozenset[str]:
    return frozenset(names.split())


# These change nothing beyond the session.
_READS = _set("""
    Aggregate AsOfJoin Distinct Except Filter Generate GlobalLimit Intersect Join LateralJoin LimitAll LocalLimit
    LocalRelation NearestByJoin Offset OneRowRelation Pivot Project RepartitionByExpression Sample Sort SubqueryAlias
    Union Unpivot UnresolvedBinBy UnresolvedHaving UnresolvedHint UnresolvedInlineTable UnresolvedQualify
    UnresolvedSubqueryColumnAliases UnresolvedTVFAliases UnresolvedTableValuedFunction UnresolvedWith
    WithWindowDefinition PipeOperator RelationTimeTravel

    CurrentNamespace$ UnresolvedFunctionName UnresolvedIdentifier UnresolvedNamespace UnresolvedRelation UnresolvedTable
    UnresolvedTableOrView UnresolvedView

    DescribeColumn DescribeFunction DescribeNamespace DescribeQueryCommand DescribeRelation DescribeRelationJsonCommand
    DescribeTablePartition ExplainCommand ListArchivesCommand ListFilesCommand ListJarsCommand ShowCatalogsCommand
    ShowCollationsCommand ShowColumns ShowCreateTable ShowCurrentNamespaceCommand ShowFunctions ShowNamespacesCommand
    ShowPartitions ShowPartitionsJsonCommand ShowProceduresCommand ShowTablePartition ShowTableProperties ShowTables
    ShowTablesExtended ShowTablesJsonCommand ShowViews

    CacheTable CacheTableAsSelect ClearCacheCommand CreateVariable CreateViewCommand DropVariable RefreshFunction
    RefreshResource RefreshTable ResetCommand SetCatalogAndNamespace SetCatalogCommand SetCommand SetNamespaceCommand
    SetPathCommand SetVariable UncacheTable
""")
# In each of these, the first field names what it changes.
_CREATE_TABLE = _set("CreateTable CreateTableAsSelect CreateTableLike")
_CHANGE_VIEW = _set("AlterViewAs AlterViewSchemaBinding CreateView DropView SetViewProperties UnsetViewProperties")
_CHANGE_TABLE = _set("""
    AddColumns AddPartitions AlterColumns AnalyzeColumn AnalyzeTable CommentOnTable DropColumns DropPartitions DropTable
    InsertIntoStatement RecoverPartitions RenameColumn RenamePartitions RenameTable RepairTable SetTableLocation
    SetTableProperties SetTableSerDeProperties TruncatePartition TruncateTable UnsetTableProperties
""")
_CHANGE_DATABASE = _set("CreateNamespace DropNamespace")
_WRITES = _CREATE_TABLE | _CHANGE_VIEW | _CHANGE_TABLE | _CHANGE_DATABASE | {"InsertIntoDir"}

_JAVA_CALLS = _set("java_method reflect try_reflect")
_FILE_FORMATS = _set("avro csv hive json orc parquet text xml")  # others, such as jdbc, write where no path shows
_LEAVES = _set("Literal LocalRelation UnresolvedAttribute")  # numerous, and they hold no plan
_PARSER_SETTINGS = (
    "spark.sql.ansi.doubleQuotedIdentifiers",
    "spark.sql.ansi.enabled",
    "spark.sql.parser.escapedStringLiterals",
    "spark.sql.variable.substitute",
)

_PLAN, _PRODUCT = "org.apache.spark.sql.catalyst.plans.logical.LogicalPlan", "scala.Product"
_ITERABLE = "scala.collection.Iterable"


class Refused(ReelrankError):
    def __init__(self, cause: str, remedy: str = "Write to a table or view of your own instead.") -> None:
        super().__init__(f"Refused: {cause}.\n{remedy}")


@contextmanager
def short_errors() -> Iterator[None]:
    try:
        yield
    except AnalysisException as error:
        raise ReelrankError(summary(error)) from None


def fetch_from(spark: SparkSession) -> Fetch:
    return short_errors()(lambda statement: spark.sql(statement).collect())


def parse_like_server(spark: SparkSession, fetch: Fetch) -> None:
    """Makes `spark` read a statement as the session behind `fetch` will."""
    fetch("SET spark.sql.variable.substitute=false")  # the server's variables are unknown here
    for name in _PARSER_SETTINGS:
        spark.conf.set(name, fetch(f"SET {name}")[0][1])


class SqlGuard:
    """`spark` only parses. `fetch` asks the session that will run the statement. `database` holds our tables."""

    def __init__(self, spark: SparkSession, fetch: Fetch, database: str, home: Path, warehouse: str) -> None:
        self._spark, self._fetch, self._database = spark, fetch, database
        self._managed = _readings(str(home / "hive"))  # Spark keeps users' tables here, beside the metastore
        self._managed_in_warehouse = _readings(f"{warehouse}/{MANAGED_FOLDER}")  # or here, with a metastore service
        self._master_and_metastore = _readings(warehouse) | _readings(str(home / "hive" / "metastore"))
        self._ours = self._master_and_metastore.union(  # a folder of the home can be a link to another disk
            *(_readings(str(path)) for path in (home, *home.iterdir()))
        )
        self._classes: dict[tuple[str, str], bool] = {}

    def check(self, statement: str) -> None:
        self.check_plan(self._spark._jsparkSession.sessionState().sqlParser().parsePlan(statement), self._database)

    def check_plan(self, plan: Any, current_database: str) -> None:
        writes = []
        for kind, node in self._walk(plan):
            if kind.endswith("WithUnresolvedIdentifier") or kind == "UnresolvedInsert":
                raise Refused("a name that IDENTIFIER() computes cannot be checked", "Write the name out.")
            if kind == "UnresolvedFunction" and (name := node.nameParts().last().lower()) in _JAVA_CALLS:
                raise Refused(f"{name}() runs Java code, which could change reelrank's files", "Use SQL's functions.")
            if kind in _WRITES:
                writes.append((kind, node))
            elif kind not in _READS and self._is(kind, node, _PLAN):
                raise Refused(
                    f"{kind} is not known to leave reelrank's data alone",
                    "Use queries, and CREATE, INSERT, ALTER or DROP on tables and views of your own.",
                )
        if _kind(plan) != "ExplainCommand":
            for kind, node in writes:
                self._check_write(kind, node, current_database)

    def _check_write(self, kind: str, node: Any, current_database: str) -> None:
        if kind == "InsertIntoDir":
            self._check_storage(node)
            return
        target = node.productElement(0)
        parts = [part.lower() for part in _items(target.productElement(0))]
        if len(parts) > 1 and parts[0] == "spark_catalog":
            del parts[0]
        if kind in _CHANGE_DATABASE:
            self._check_database(kind, node, parts)
            return
        database, table = self._own_name(parts, current_database)
        if kind in _CHANGE_VIEW:
            return
        has_location = self._check_storage(node)
        if kind == "InsertIntoStatement":
            for key, value in target.options().items():
                self._check_option(key, value)
        if kind in _CHANGE_TABLE:
            self._check_existing(kind, f"`{database}`.`{table}`")
        if kind == "RenameTable":
            database, table = self._own_name([part.lower() for part in _items(node.newName())][-2:], database)
        if kind == "RenameTable" or (kind in _CREATE_TABLE and not has_location):
            self._check_location(f"{self._database_location(database)}/{table}", from_catalogue=True)

    def _own_name(self, parts: Sequence[str], database: str) -> tuple[str, str]:
        if len(parts) > 2 or not all(re.fullmatch(r"\w+", part, re.ASCII) for part in parts):
            raise Refused(f"{'.'.join(parts)} is not the name of a table in the metastore")
        database, table = [database, *parts][-2:]
        if database == self._database and table in hql.NAMES:
            raise Refused(
                f"{table} is one of reelrank's tables, which are read-only",
                "Change its rows with `reelrank ingest`, or copy it with CREATE TABLE mine AS SELECT.",
            )
        return database, table

    def _check_database(self, kind: str, node: Any, parts: Sequence[str]) -> None:
        if len(parts) > 1 or parts[0] == self._database or not re.fullmatch(r"\w+", parts[0], re.ASCII):
            raise Refused(f"{'.'.join(parts)} is not a database of your own", "Use another name.")
        if kind == "CreateNamespace":
            self._check_storage(node)
        elif node.cascade():
            raise Refused("CASCADE drops tables unchecked", "Drop each table, and then the database.")
        elif parts[0] in (row[0].lower() for row in self._fetch("SHOW DATABASES")):
            self._check_location(self._database_location(parts[0]), from_catalogue=True)

    def _check_existing(self, kind: str, name: str) -> None:
        """A user's table can lie over our files, if another client made it."""
        try:
            table = self._describe(name)
        except ReelrankError as error:
            if kind == "DropTable" and "TABLE_OR_VIEW_NOT_FOUND" in str(error):
                return
            raise  # Spark would go on to try the name as FORMAT.PATH
        if table.get("type") == "VIEW":
            if kind == "InsertIntoStatement":
                raise Refused(f"{name} is a view", "Insert into a table of your own instead.")
            return
        is_purged = "external.table.purge" in table.get("table_properties", {})
        if kind == "DropTable" and table.get("type") == "EXTERNAL" and not is_purged:
            return  # its files stay
        _check_format(table.get("provider", "hive"))
        self._check_location(table.get("location", ""), from_catalogue=True)
        if table.get("partition_provider") == "Catalog" and table.get("partition_columns"):
            for (partition,) in self._fetch(f"SHOW PARTITIONS {name}"):
                pairs = (map(unquote, pair.split("=", 1)) for pair in partition.split("/"))
                spec = ", ".join(f"`{key.replace('`', '``')}` = {hql.literal(value)}" for key, value in pairs)
                self._check_location(self._describe(f"{name} PARTITION ({spec})")["location"], from_catalogue=True)

    def _check_storage(self, write: Any) -> bool:
        """Checks the formats and locations that `write` gives. Returns whether it gives a location."""
        has_location = False
        for kind, node in self._walk(write, into=lambda kind, node: not self._is(kind, node, _PLAN)):
            if not self._is(kind, node, _PRODUCT):
                continue
            for index in range(node.productArity()):
                field, given = node.productElementName(index), node.productElement(index)
                if field == "provider":
                    for name in _items(given):
                        _check_format(name)
                elif field in ("location", "locationUri"):
                    for location in [given] if isinstance(given, str) else _items(given):
                        self._check_location(location if isinstance(location, str) else unquote(str(location)))
                        has_location = True
                elif field in ("options", "properties", "serdeProperties", "writeOptions"):
                    for pair in (each for kind, each in self._walk(given) if kind == "Tuple2"):
                        self._check_option(pair._1(), str(pair._2()))
        return has_location

    def _check_option(self, key: str, value: str) -> None:
        if key.lower() in ("path", "location"):
            self._check_location(value)

    def _check_location(self, location: str, *, from_catalogue: bool = False) -> None:
        paths = _readings(location)
        if not paths or (not from_catalogue and re.search(r"[*?\[{\\]", location)):
            raise Refused(f"the location {location!r} cannot be checked", "Give an absolute path, without wildcards.")
        for path in paths:
            if from_catalogue and not self._managed_in_warehouse.isdisjoint(path.parents):
                continue
            is_managed = from_catalogue and not self._managed.isdisjoint(path.parents)
            for ours in self._master_and_metastore if is_managed else self._ours:
                if path.is_relative_to(ours) or ours.is_relative_to(path):
                    raise Refused(
                        f"{location} overlaps reelrank's home or warehouse",
                        "Use a folder outside both, or a table of your own without a location.",
                    )

    def _describe(self, name: str) -> Any:
        return json.loads(self._fetch(f"DESCRIBE TABLE EXTENDED {name} AS JSON")[0][0])

    def _database_location(self, database: str) -> str:
        return next((row[1] for row in self._fetch(f"DESCRIBE DATABASE `{database}`") if row[0] == "Location"), "")

    def _walk(self, root: Any, into: Callable[[str, Any], bool] = lambda *_: True) -> Iterator[tuple[str, Any]]:
        """Follows every field, since a plan's `children` leave out subqueries, CTEs and the bodies of commands."""
        pending = [root]
        while pending:
            node = pending.pop()
            kind = _kind(node)
            if kind in _LEAVES or not (node is root or into(kind, node)):
                continue
            yield kind, node
            if self._is(kind, node, _ITERABLE):
                fields = list(_items(node))
            elif self._is(kind, node, _PRODUCT):
                fields = [node.productElement(index) for index in range(node.productArity())]
            else:
                continue
            pending += [field for field in fields if isinstance(field, JavaObject)]

    def _is(self, kind: str, node: Any, java_class: str) -> bool:
        if (kind, java_class) not in self._classes:
            self._classes[kind, java_class] = is_instance_of(self._spark.sparkContext._gateway, node, java_class)
        return self._classes[kind, java_class]


def _check_format(name: str) -> None:
    if name.lower() not in _FILE_FORMATS:
        raise Refused(f"where {name} writes cannot be checked", f"Use one of {', '.join(sorted(_FILE_FORMATS))}.")


def _readings(location: str) -> set[Path]:
    """Every path that Hadoop or a file system could take `location` for. There are none if it is relative."""
    uri = re.fullmatch(r"(?:([a-zA-Z][\w+.-]*):)?(?://([^/]*))?(/.*)?", location, re.DOTALL)
    if not uri or not (uri[2] or uri[3]):
        return set()
    # A name node goes by several names, or by none. A bucket has one.
    is_bucket = uri[1] and not re.search("file|hdfs|viewfs", uri[1].lower())
    path = (f"/{uri[2]}" if is_bucket else "") + (uri[3] or "/")
    # Hadoop drops `..` before it follows links, and the kernel after.
    spellings = {each for text in (path, unquote(path)) if "\0" not in text for each in (text, os.path.normpath(text))}
    return {Path(os.path.realpath(spelling).lower()) for spelling in spellings}


def _kind(node: Any) -> str:
    name: str = node.getClass().getName()
    return name.rpartition(".")[2]


def _items(collection: Any) -> Iterator[Any]:
    iterator = collection.iterator()
    while iterator.hasNext():
        yield iterator.next()
