import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, insert, select, text

import reelrank
from reelrank.app import load_settings, open_runtime
from reelrank.data_prep.enrichment.cache import Lookup, LookupCache, Outcome
from reelrank.db.tables import alerts, metadata, retried_rows
from reelrank.domain.errors import ReelrankError, Unavailable
from reelrank.feature_list import FEATURES
from reelrank.monitoring.runs import recent_runs, recorded_run
from tests.support.postgres import PASSWORD

COUNT = select(func.count()).select_from(retried_rows)


def open_database(settings):
    """With connections of its own, as another process would have."""
    return open_runtime(settings).database


def add_row(connection, row_id):
    connection.execute(insert(retried_rows).values(row_id=row_id, load_id=""))


def test_the_migrations_make_exactly_the_declared_tables(either_db):
    for name in filter(find_spec, (f"{feature.package}.tables" for feature in FEATURES)):
        import_module(name)
    with open_database(either_db).transaction() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_database_of_a_later_release_is_refused(either_db):
    with open_database(either_db).transaction() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '999'"))
    with pytest.raises(ReelrankError, match="Upgrade reelrank"), open_database(either_db).transaction():
        pass


def test_homes_that_share_an_empty_database_migrate_it_once(postgres, tmp_path):
    url = postgres.new_database()
    databases = [open_database(load_settings(home=tmp_path / str(number), db=url)) for number in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda database: database.query(COUNT), databases)) == [[(0,)]] * 4


def test_a_failed_transaction_leaves_nothing(either_db):
    database = open_database(either_db)
    with pytest.raises(ZeroDivisionError), database.transaction() as connection:  # noqa: PT012
        add_row(connection, "a")
        raise ZeroDivisionError
    assert database.query(COUNT) == [(0,)]


def test_a_reader_keeps_its_snapshot_and_waits_for_no_writer(either_db):
    database = open_database(either_db)
    with database.reading() as reader:
        with database.transaction() as writer:
            add_row(writer, "a")
            assert reader.scalar(COUNT) == 0
            assert open_database(either_db).query(COUNT) == [(0,)]
        assert reader.scalar(COUNT) == 0
    assert database.query(COUNT) == [(1,)]


def test_a_writer_that_never_pauses_starves_no_other(settings):
    database, has_begun, is_done = open_database(settings), threading.Event(), threading.Event()

    def hog():
        for turn in range(200):
            with database.transaction():
                has_begun.set()
                if is_done.wait(0.05):
                    return turn
        return None

    with ThreadPoolExecutor(1) as pool:
        turns = pool.submit(hog)
        has_begun.wait()
        with open_database(settings).transaction():
            is_done.set()
        assert turns.result() < 20


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_leaves_its_parents_connections_alone(postgres_settings):
    database, backend = open_database(postgres_settings), select(func.pg_backend_pid())
    before = database.query(backend)
    if (child := os.fork()) == 0:
        try:
            is_own = database.query(backend) != before
            database.close()
            os._exit(0 if is_own else 1)
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert database.query(backend) == before


def test_runs_alerts_and_lookups_take_any_text(either_db):
    runtime, odd = open_runtime(either_db), "a\0b é 映画"
    database = runtime.database
    with recorded_run(database, "ingest", source=odd, share=float("nan")):
        pass
    assert recent_runs(database)[0].details == {"source": odd, "share": None}
    for _ in range(2):
        runtime.alerts.raise_once(odd, "quality", odd, source=odd)
    assert database.query(select(alerts.c.details)) == [({"source": odd},)]
    cache = LookupCache(database)
    for attempts in 1, 2:
        cache.save([Lookup(odd, "user", "ann", Outcome.FOUND, {odd: odd}, attempts, 5)])
    assert [(found.fields, found.attempts) for page in cache.found("user") for found in page] == [({odd: odd}, 2)]


def test_an_outage_names_the_database_and_ends_by_itself(postgres, postgres_settings):
    database = open_runtime(postgres_settings, patient=False).database
    name = postgres_settings.db.get_secret_value().rpartition("/")[2]
    disconnect = f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'"
    database.query(COUNT)
    postgres.execute(disconnect)
    with database.transaction() as connection:
        add_row(connection, "a")
    postgres.execute(disconnect)
    assert database.query_often(COUNT, {}) == [(1,)]
    postgres.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    postgres.execute(disconnect)
    with pytest.raises(Unavailable, match=name) as raised:
        database.query_often(COUNT, {})
    assert (raised.value.part, PASSWORD in str(raised.value)) == ("database", False)
    postgres.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    assert database.query(COUNT) == [(1,)]


def test_a_job_waits_for_a_database_that_is_restarting(postgres, postgres_settings):
    database = open_database(postgres_settings)
    database.query(COUNT)
    postgres.stop()
    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(database.query, COUNT)
        postgres.start()
        assert answer.result() == [(0,)]


def test_a_process_opens_a_bounded_number_of_connections(settings):
    database = open_database(settings)
    database._server.engine().pool._timeout = 0.01
    with ExitStack() as held, pytest.raises(Unavailable, match="limit"):  # noqa: PT012
        for _ in range(100):
            held.enter_context(database.reading())
    assert database.query(COUNT) == [(0,)]


@pytest.mark.parametrize("start", ["mysql://u:secret", "postgresql://u:x@secret", "postgresql://u:secret%zz"])
def test_a_bad_address_is_refused_without_being_shown(start):
    with pytest.raises(ReelrankError, match="REELRANK_DB") as raised:
        open_database(load_settings(db=f"{start}@127.0.0.1/name"))
    assert "secret" not in str(raised.value)


def test_no_statement_needs_a_newer_sqlite_than_rhel_9_has():
    newer = re.compile(r"\.returning\(|\sRETURNING [a-z*]|DROP COLUMN|op\.drop_column|\) STRICT")
    sources = Path(reelrank.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if newer.search(path.read_text())] == []
