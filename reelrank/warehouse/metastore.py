"""The tables that the last batch left, and their definitions in the metastore.

A batch computes in a catalogue and in folders of its own, so one that lost its lock spoils nothing of another's.
"""

import logging

from pyspark.sql import SparkSession

from reelrank import hql
from reelrank.warehouse.computed import FOLDER, FORMAT_1_FOLDERS, computed_document, last_computed
from reelrank.warehouse.computed import ComputedTables as ComputedTables
from reelrank.warehouse.master import MasterData
from reelrank.warehouse.tables import define_master_tables, define_over_files, folders_for, use_without_tables

logger = logging.getLogger(__name__)

_CAME_WITH = {"users": "user_profiles"}
_FORMAT_1_PARAMETERS = dict.fromkeys(("has_aliases", "has_bans", "has_tags", "has_linked_rows"), False)


def derived_folders(generation_id: str) -> dict[str, str]:
    return folders_for(f"{FOLDER}/{{}}.{generation_id}")


def record_computed(master: MasterData, computed: ComputedTables) -> None:
    """Unless a later batch has left its own."""
    computed_document(master).update(
        lambda last: last if last and _in_order(last.generation) > _in_order(computed.generation) else computed
    )


def delete_older_tables(master: MasterData) -> None:
    """Call once the metastore no longer needs them. A batch that is under way has a later generation."""
    if computed := last_computed(master):
        for name in master.storage.entries(FOLDER):
            is_older = _in_order(name.partition(".")[2]) < _in_order(computed.generation)
            if is_older and f"{FOLDER}/{name}" not in computed.folders.values():
                master.storage.delete_folder(f"{FOLDER}/{name}")


def update_metastore(spark: SparkSession, master: MasterData, database: str) -> None:
    """Does nothing if it has the last batch's tables. Call under the batch lock."""
    if (computed := last_computed(master)) is None:
        return
    comment = f"reelrank's tables as of {computed.generation}, in {master.storage.uri}"
    if spark.catalog.databaseExists(database) and spark.catalog.getDatabase(database).description == comment:
        return
    if spark.catalog.databaseExists(database):
        _rename_users_namesakes(spark, database)
    use_without_tables(spark, database)
    define_master_tables(spark, master.storage, computed.buckets, computed.loads)
    for name in *hql.COPIED, *hql.DERIVED:
        location = f"{master.storage.uri}/{computed.folders.get(name)}"
        if name in computed.folders and name not in hql.COPIED:
            define_over_files(spark, name, location)
        elif computed.folders != FORMAT_1_FOLDERS or name not in ("movie_states", *hql.TIMELINES):
            spark.sql(hql.definition(name, _FORMAT_1_PARAMETERS | computed.parameters | {"location": location}))
    spark.sql(f"COMMENT ON NAMESPACE `{database}` IS {hql.literal(comment)}")


def _rename_users_namesakes(spark: SparkSession, database: str) -> None:
    """A release may bring a name that a user's table has. Ours are external, and dropping theirs would delete it.

    A view or an external table of theirs is known by the lack of the table that ours would have come with.
    """
    present = {row.tableName for row in spark.sql(f"SHOW TABLES IN `{database}`").collect()}
    for name in present & hql.NAMES:
        kind = spark.catalog.getTable(f"`{database}`.{name}").tableType
        if kind == "MANAGED" or _CAME_WITH.get(name, name) not in present:
            logger.warning("Your table %s is now %s_own, because reelrank has a table of that name.", name, name)
            what = "VIEW" if kind == "VIEW" else "TABLE"
            spark.sql(f"ALTER {what} `{database}`.{name} RENAME TO `{database}`.{name}_own")


def _in_order(generation_id: str) -> tuple[int, str]:
    return len(generation_id), generation_id
