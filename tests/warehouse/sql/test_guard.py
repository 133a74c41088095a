import random

import pytest

from reelrank.app import load_settings, open_runtime
from reelrank.batch.query import query_on_spark
from reelrank.domain.errors import ReelrankError
from reelrank.warehouse.spark import tables
from reelrank.warehouse.sql.guard import Refused, SqlGuard
from tests.support.films import MOVIES, random_votes
from tests.support.loading import load
from tests.support.sql import OVERWRITE_EVENTS, master_files

OURS, OVERLAPS, UNKNOWN, UNCHECKED = "one of reelrank's tables", "overlaps", "is not known", "cannot be checked"

REFUSED = {
    OURS: [
        OVERWRITE_EVENTS,
        "INSERT INTO `Spark_Catalog`.GUARDED.`Events` SELECT * FROM events",
        "/* SELECT */ WITH e AS (SELECT * FROM events) INSERT OVERWRITE events SELECT * FROM e",
        "FROM events INSERT INTO mine SELECT 1, 'a' INSERT OVERWRITE events SELECT *",
        "INSERT INTO IDENTIFIER('events') SELECT * FROM events",
        "TRUNCATE TABLE events",
        "DROP TABLE IF EXISTS events PURGE",
        "DROP VIEW rankings",
        "CREATE OR REPLACE VIEW rankings AS SELECT 1",
        "ALTER VIEW rankings AS SELECT 1",
        "CREATE TABLE movies (n INT) USING ORC",
        "ALTER TABLE events DROP PARTITION (segment = 'x')",
        "ALTER TABLE events SET TBLPROPERTIES ('EXTERNAL' = 'FALSE')",
        "ALTER TABLE events RENAME TO other",
        "ALTER TABLE mine RENAME TO movies",
        "ALTER VIEW my_view RENAME TO guarded.rankings",
    ],
    OVERLAPS: [
        "INSERT OVERWRITE DIRECTORY '{home}/master/events' USING ORC SELECT 1",
        "INSERT OVERWRITE LOCAL DIRECTORY '{home}' SELECT 1",
        "INSERT OVERWRITE DIRECTORY USING ORC OPTIONS (PATH '{home}/log') SELECT 1",
        "INSERT OVERWRITE DIRECTORY '{folder}' USING ORC SELECT 1",
        "INSERT OVERWRITE DIRECTORY '{folder}/other/../home/master' USING ORC SELECT 1",
        "INSERT OVERWRITE DIRECTORY 'file://{folder}/link/events' USING ORC SELECT 1",
        "INSERT OVERWRITE DIRECTORY 'FILE:{folder}/HOME' USING ORC SELECT 1",
        "INSERT OVERWRITE DIRECTORY 'file:{folder}/%68ome' USING ORC SELECT 1",
        "INSERT OVERWRITE DIRECTORY '{folder}/disk' USING ORC SELECT 1",
        "CREATE TABLE t USING ORC LOCATION '{home}/master' AS SELECT 1",
        "CREATE TABLE t (n INT) USING ORC OPTIONS (Path '{home}/master')",
        "CREATE TABLE t (n INT) ROW FORMAT SERDE 'x' WITH SERDEPROPERTIES ('path' = '{home}/master')",
        "CREATE TABLE t LIKE events LOCATION '{home}/master/events'",
        "CREATE TABLE in_hive.metastore (n INT) USING ORC",
        "CREATE TABLE in_master.events (n INT) USING ORC",
        "CREATE DATABASE d LOCATION '{home}'",
        "DROP DATABASE in_master",
        "ALTER TABLE mine SET LOCATION '{home}/master'",
        "ALTER TABLE mine SET SERDEPROPERTIES ('path' = '{home}/master')",
        "ALTER TABLE mine ADD PARTITION (p = 'a') LOCATION '{home}/master/events'",
        "INSERT OVERWRITE mine WITH (path = '{home}/master') SELECT 1, 'a'",
        "INSERT OVERWRITE over_ours SELECT 1",
        "INSERT OVERWRITE partly_ours SELECT 1, 'a/b'",
        "DROP TABLE partly_ours",
    ],
    UNCHECKED: [
        "INSERT INTO IDENTIFIER('eve' || 'nts') SELECT * FROM events",
        "SELECT IDENTIFIER('ref' || 'lect')('java.lang.Math', 'random')",
        "CREATE TABLE t (n INT) USING ORC LOCATION '../master'",
        "CREATE TABLE t (n INT) USING ORC LOCATION '{folder}/h*'",
        "CREATE TABLE t USING jdbc",
    ],
    UNKNOWN: [
        "LOAD DATA INPATH '{home}/master/events' INTO TABLE mine",
        "EXECUTE IMMEDIATE 'DROP TABLE events'",
        "EXPLAIN EXECUTE IMMEDIATE 'DROP TABLE events'",
        "BEGIN DROP TABLE events; END",
        "SELECT (SELECT TRANSFORM (1) USING 'cat' AS n)",
        "ADD JAR '{folder}/a.jar'",
        "CREATE FUNCTION f AS 'F' USING JAR '{folder}/a.jar'",
        "ALTER DATABASE guarded SET LOCATION '{home}'",
        "DELETE FROM events",
    ],
    "runs Java code": [
        "SELECT Reflect('java.lang.Math', 'random')",
        "VALUES (java_method('java.lang.Math', 'random'))",
        "CREATE VIEW v AS WITH r AS (SELECT try_reflect('java.lang.Math', 'random')) SELECT * FROM r",
    ],
    "is a view": ["INSERT OVERWRITE my_view SELECT * FROM events", "INSERT INTO global_temp.shared SELECT 1"],
    "not the name of a table": ["INSERT OVERWRITE orc.`{home}/master/events` SELECT 1"],
    "not a database of your own": ["DROP DATABASE Guarded CASCADE"],
    "CASCADE": ["DROP DATABASE in_hive CASCADE"],
}

# Each is run in turn.
ALLOWED = [
    "SELECT DISTINCT user_id FROM events JOIN catalogue USING (movie_id) WHERE steps >= (SELECT 0) ORDER BY 1 LIMIT 2",
    "WITH e AS (SELECT /*+ COALESCE(1) */ type FROM events) SELECT type FROM e GROUP BY ALL HAVING count(*) > 0",
    "SELECT rank() OVER w FROM range(2) AS r(n) LATERAL VIEW explode(array(1)) e AS x WINDOW w AS (ORDER BY n)",
    "SELECT * FROM VALUES (1, 2) AS v(a, b) PIVOT (sum(a) FOR b IN (2)) UNION SELECT 1 EXCEPT SELECT 2",
    "FROM IDENTIFIER('events') |> WHERE type = 0 |> SET type = 1 |> EXTEND 1 AS n |> DROP n |> AGGREGATE count(*)",
    "SELECT 'DROP TABLE events', '${{env:HOME}}' FROM orc.`{home}/master/events` LIMIT 1",
    "SHOW TABLES; SHOW VIEWS; SHOW DATABASES; SHOW PARTITIONS events; SHOW CREATE TABLE events; SHOW COLUMNS IN events",
    "SHOW FUNCTIONS LIKE 'abs'; SHOW TBLPROPERTIES events; SHOW TABLE EXTENDED LIKE 'events'; USE guarded",
    "DESCRIBE events; DESCRIBE events type; DESCRIBE QUERY SELECT 1; DESCRIBE FUNCTION abs; DESCRIBE DATABASE guarded",
    "SET; SET my.key = 1; RESET my.key; REFRESH TABLE events",
    f"EXPLAIN {OVERWRITE_EVENTS}",
    "CREATE VIEW v AS SELECT * FROM events; ALTER VIEW v AS SELECT 1; ALTER VIEW v RENAME TO w; DROP VIEW w",
    "CREATE TABLE t USING ORC AS SELECT 1 AS n; INSERT OVERWRITE t SELECT 2; ALTER TABLE t ADD COLUMN m INT; "
    "ALTER TABLE t RENAME TO u; TRUNCATE TABLE u; DROP TABLE u; DROP TABLE IF EXISTS u",
    "CREATE TABLE t (n INT, path STRING) USING CSV PARTITIONED BY (path) LOCATION '{folder}/home2'; "
    "ALTER TABLE t ADD PARTITION (path = 'b'); INSERT INTO t PARTITION (path = 'a') VALUES (1); "
    "INSERT INTO t VALUES (1, NULL), (1, 'a=b/c'); DROP TABLE t",
    "CREATE TABLE t USING CSV OPTIONS (path '{folder}/csv', header true) AS SELECT 1 AS n; DROP TABLE t",
    "INSERT OVERWRITE DIRECTORY '{folder}/out' USING JSON SELECT * FROM events",
    "CREATE DATABASE d; CREATE TABLE d.events LIKE events; DROP TABLE d.events; DROP DATABASE d",
    "DROP DATABASE IF EXISTS d; DROP TABLE to_drop",
]


@pytest.fixture(scope="module")
def sql(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guard")
    settings = load_settings(home=folder / "home", buckets=2)
    master, home = open_runtime(settings).master, settings.home
    load(master, MOVIES, random_votes(random.Random(1), 15))
    (folder / "link").symlink_to(home / "master")
    (home / "models").symlink_to(folder / "disk")
    spark.sql(f"CREATE DATABASE guarded LOCATION '{home}/hive/guarded.db'")
    tables.use_without_tables(spark, "guarded")
    tables.define_master_tables(spark, master.storage, 2, master.manifest().loads)
    for statement in [
        "CREATE TABLE mine (n INT, p STRING) USING ORC PARTITIONED BY (p)",
        "CREATE VIEW my_view AS SELECT * FROM events",
        "CREATE GLOBAL TEMPORARY VIEW shared AS SELECT * FROM events",
        f"CREATE TABLE over_ours (n INT) USING ORC LOCATION '{home}/master/events'",
        f"CREATE TABLE to_drop (n INT) USING ORC LOCATION '{home}/master/events'",
        "CREATE TABLE partly_ours (n INT, p STRING) USING ORC PARTITIONED BY (p)",
        f"ALTER TABLE partly_ours ADD PARTITION (p = 'a/b') LOCATION '{home}/master/events'",
        f"CREATE DATABASE in_master LOCATION '{home}/master'",
        f"CREATE DATABASE in_hive LOCATION '{home}/hive'",
    ]:
        spark.sql(statement)
    before = master_files(settings)

    def run(statement):
        try:
            return list(query_on_spark(spark, master, "guarded", statement.format(home=home, folder=folder)).rows)
        finally:
            assert master_files(settings) == before

    yield run
    spark.catalog.setCurrentDatabase("default")


@pytest.mark.parametrize(("cause", "statement"), [(cause, each) for cause in REFUSED for each in REFUSED[cause]])
def test_what_could_change_our_data_is_refused(sql, cause, statement):
    with pytest.raises(Refused, match=cause) as refusal:
        sql(statement)
    assert len(str(refusal.value).splitlines()) == 2


@pytest.mark.parametrize("statements", ALLOWED)
def test_reading_and_a_users_own_tables_work(sql, statements):
    for statement in statements.split("; "):
        sql(statement)


@pytest.mark.parametrize(
    ("statement", "error"),
    [("INSERT OVERWRITE orc.master SELECT 1", "NOT_FOUND"), ("DROP TABLE ${{env:TABLE}}", "PARSE_SYNTAX_ERROR")],
)
def test_a_name_is_never_taken_for_a_relative_path_or_a_variable(sql, statement, error):
    with pytest.raises(ReelrankError, match=error):
        sql(statement)


@pytest.mark.parametrize(
    ("warehouse", "ours", "other"),
    [("s3a://site", "s3://site/events", "s3a://other/events"), ("hdfs://node:8020/site", "/site/x", "hdfs:///site2")],
)
def test_a_remote_warehouse_is_known_by_its_other_names(spark, master, warehouse, ours, other):
    guard = SqlGuard(spark, lambda _: [], "guarded", master.home.root, warehouse)  # it contacts neither
    guard.check(f"INSERT OVERWRITE DIRECTORY '{other}' SELECT 1")
    with pytest.raises(Refused, match=OVERLAPS):
        guard.check(f"INSERT OVERWRITE DIRECTORY '{ours}' SELECT 1")
