"""Most tests begin with a new SQLite database, and its migrations would take longer than many of them."""

import secrets

from reelrank.db import database
from reelrank.db.database import REVISION, migrate

_statements = []


def migrate_or_replay(connection):
    """The first new database is really migrated, and so is any that holds something or stops at an earlier revision."""
    if connection.dialect.name != "sqlite" or database.REVISION != REVISION or _has_tables(connection):
        migrate(connection)
    elif _statements:
        for statement in _statements:
            connection.connection.execute(statement)
        connection.exec_driver_sql("UPDATE review_author_secret SET secret = ?", (secrets.token_hex(32),))
    else:
        migrate(connection)
        _statements[:] = list(connection.connection.iterdump())[1:-1]  # without its BEGIN and COMMIT


def _has_tables(connection):
    return connection.exec_driver_sql("SELECT count(*) FROM sqlite_master").scalar()
