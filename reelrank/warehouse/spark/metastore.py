"""Puts the definitions of the last batch's tables into the metastore."""

import logging

from pyspark.sql import SparkSession

from reelrank import hql
from reelrank.warehouse.master.master_data import MasterData
from reelrank.warehouse.spark.computed import last_computed
from reelrank.warehouse.spark.tables import define_master_tables, define_over_files, use_without_tables

logger = logging.getLogger(__name__)

_CAME_WITH = {
    "users": "user_profiles",
    "load_files": "latest_marks",
    **dict.fromkeys(["dated_events", "latest_marks", "excluded_ratings", "movie_scores"], "load_files"),
    **dict.fromkeys(["profile_fields", "user_segments", "segments", "segment_counts", "left_out_counts"], "load_files"),
}


def update_metastore(spark: SparkSession, master: MasterData, database: str) -> None:
    """Does nothing if it has the last batch's tables. Call under the batch lock."""
    if (computed := last_computed(master)) is None:
        return
    comment = f"reelrank's tables as of {computed.generation}, in {master.storage.uri}"
    if spark.catalog.databaseExists(database):
        if spark.catalog.getDatabase(database).description == comment:
            return
        _rename_users_namesakes(spark, database)
    use_without_tables(spark, database)
    define_master_tables(spark, master.storage, computed.buckets, computed.loads)
    for name in hql.NAMES:
        if hql.is_view(name):
            spark.sql(hql.definition(name, computed.parameters))
        elif name in computed.folders:
            define_over_files(spark, name, f"{master.storage.uri}/{computed.folders[name]}")
    spark.sql(f"COMMENT ON NAMESPACE `{database}` IS {hql.literal(comment)}")


def _rename_users_namesakes(spark: SparkSession, database: str) -> None:
    """A release may bring a name that a user's table has. Ours are external, and dropping theirs would delete it.

    A view or an external table of theirs is known by the lack of the table that ours would have come with.
    """
    present = {row.tableName for row in spark.sql(f"SHOW TABLES IN `{database}`").collect()}
    for name in present.intersection(hql.NAMES):
        kind = spark.catalog.getTable(f"`{database}`.{name}").tableType
        if kind == "MANAGED" or _CAME_WITH.get(name, name) not in present:
            logger.warning("Your table %s is now %s_own, because reelrank has a table of that name.", name, name)
            what = "VIEW" if kind == "VIEW" else "TABLE"
            spark.sql(f"ALTER {what} `{database}`.{name} RENAME TO `{database}`.{name}_own")
