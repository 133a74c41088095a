import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from reelrank.db.database import Database
from reelrank.db.tables import metadata
from reelrank.domain.errors import ReelrankError


def test_the_migrations_make_exactly_the_declared_tables(settings):
    with Database(settings).transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_database_of_a_later_release_is_refused(settings):
    with Database(settings).transaction() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '999'"))
    with pytest.raises(ReelrankError, match="Upgrade reelrank"), Database(settings).transaction():
        pass
