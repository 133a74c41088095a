"""Leaving a table's indexes until an import has filled it."""

import logging

from sqlalchemy import Table, func, inspect, select
from sqlalchemy.schema import CreateIndex, DropIndex

from reelrank.db.database import Database
from reelrank.db.server import hold_lock
from reelrank.reviews.bulk import bulk_path

logger = logging.getLogger(__name__)

IN_USE_ROWS = 10_000


def drop_indexes_unless_in_use(database: Database, table: Table) -> None:
    """A table that already holds much has readers, who need its indexes more than the import needs the speed."""
    some = select(table.c.id).limit(IN_USE_ROWS).subquery()
    if database.query(select(func.count()).select_from(some))[0][0] < IN_USE_ROWS:
        with database.transaction() as connection:
            for index in table.indexes:
                connection.execute(DropIndex(index, if_exists=True))


def build_missing_indexes(database: Database, table: Table) -> None:
    """Each in a transaction of its own, so that other writers get their turn in between."""
    with database.reading() as connection:
        present = {index["name"] for index in inspect(connection).get_indexes(table.name)}
    for index in sorted((index for index in table.indexes if index.name not in present), key=lambda it: str(it.name)):
        logger.info("Building the index %s", index.name)
        with database.transaction() as connection:
            hold_lock(connection, "review indexes")
            bulk_path(connection).make_room_to_sort()
            connection.execute(CreateIndex(index, if_not_exists=True))


def refresh_statistics(database: Database, *tables: Table) -> None:
    """PostgreSQL plans by what it last saw of a table. SQLite's plans here need no statistics."""
    with database.transaction() as connection:
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql(f"ANALYZE {', '.join(table.name for table in tables)}")
