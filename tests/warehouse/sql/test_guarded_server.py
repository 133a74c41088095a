"""Clients that connect straight to the HiveServer2 of `reelrank services up`."""

import random
from contextlib import closing

import pytest
from pyhive import exc, hive

from reelrank.ops.services.manager import LocalServices
from tests.support.films import MOVIES, random_votes
from tests.support.loading import load
from tests.support.processes import run
from tests.support.servers import require_maven, with_exports
from tests.support.sql import OVERWRITE_EVENTS, master_files

pytestmark = pytest.mark.cluster


@pytest.fixture
def cursor(runtime):
    require_maven()
    load(runtime.master, MOVIES, random_votes(random.Random(1), 15))
    services = LocalServices(runtime)
    try:
        settings = with_exports(runtime.settings, services.start(["metastore", "hiveserver"]))
        run(settings, "batch")
        with closing(hive.connect("127.0.0.1", int(settings.hiveserver.rpartition(":")[2]))) as connection:
            yield connection.cursor()
    finally:
        services.down()


def test_a_client_changes_only_its_own_tables(cursor, settings):
    before = master_files(settings)
    cursor.execute("CREATE TABLE events USING ORC AS SELECT 1 AS n")  # in the database `default`, so its own
    cursor.execute("INSERT OVERWRITE events SELECT count(*) FROM reelrank.movies")
    cursor.execute("SELECT n FROM events")
    assert cursor.fetchall() == [(len(MOVIES),)]

    with pytest.raises(exc.OperationalError, match="one of reelrank's tables"):
        cursor.execute("DROP TABLE reelrank.catalogue")
    cursor.execute("USE reelrank")
    for statement, cause in (
        (OVERWRITE_EVENTS, "one of reelrank's tables"),
        (f"INSERT OVERWRITE DIRECTORY '{settings.home}/master/events' USING ORC SELECT 1", "overlaps"),
        ("DROP DATABASE reelrank CASCADE", "not a database of your own"),
    ):
        with pytest.raises(exc.OperationalError, match=cause):
            cursor.execute(statement)
    assert master_files(settings) == before
