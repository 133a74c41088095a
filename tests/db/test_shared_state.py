"""Documents and locks, on both databases."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from reelrank.app import open_runtime
from reelrank.db.documents import Document
from reelrank.settings import environment_for
from reelrank.system.files import Busy
from tests.support.processes import frozen
from tests.support.waiting import wait_until

HOLDER = """
from reelrank.app import load_settings, open_runtime
from reelrank.db import postgres

postgres.IDLE_SECONDS = 1
with open_runtime(load_settings()).database.lock("job"):
    print("held", flush=True)
    input()
"""
WRITER = """
from reelrank.app import load_settings, open_runtime
from reelrank.db import postgres
from reelrank.db.documents import write_document

postgres.IDLE_SECONDS = 1
with open_runtime(load_settings()).database.transaction() as connection:
    write_document(connection, "counter", "", "99")
    print(connection.exec_driver_sql("SHOW tcp_keepalives_idle").scalar(), flush=True)
    input()
"""


def counter(settings):
    return Document(open_runtime(settings).database, "counter", int, 0)


def test_no_update_is_lost_among_many(either_db):
    def count_to_ten(document):
        for _ in range(10):
            document.update(lambda count: count + 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count_to_ten, [counter(either_db) for _ in range(4)]))
    assert counter(either_db).read() == 40


def test_a_write_that_names_an_old_version_changes_nothing(either_db):
    ours, theirs = counter(either_db), counter(either_db)
    for expected in 1, 2:
        version = ours.read_versioned().version
        theirs.update(lambda count: count + 1)
        assert (ours.replace(version, 99), ours.read()) == (False, expected)


def test_a_lock_keeps_others_out_unless_all_share_it(either_db):
    ours, theirs = (open_runtime(either_db).database for _ in range(2))
    with ours.lock("job"), theirs.lock("other job"), pytest.raises(Busy), theirs.lock("job", refusal="Busy."):
        pass
    with ours.lock("job", shared=True), theirs.lock("job", shared=True, refusal="Busy."):
        assert theirs.is_locked("job")
    assert not theirs.is_locked("job")


def test_a_frozen_holder_loses_its_lock_and_takes_it_back_when_it_is_free(postgres_settings):
    database = open_runtime(postgres_settings).database
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", HOLDER], env=environment_for(postgres_settings), **pipes) as holder:
        try:
            assert (holder.stdout.readline(), database.is_locked("job")) == (b"held\n", True)
            with frozen(psutil.Process(holder.pid)):
                wait_until(lambda: not database.is_locked("job"), "the lock to lapse")
            wait_until(lambda: database.is_locked("job"), "the holder to take it back")
        finally:
            holder.kill()
    wait_until(lambda: not database.is_locked("job"), "a dead holder's lock to end")


def test_a_writer_that_froze_before_its_commit_holds_nobody_up_for_long(postgres_settings):
    pipes = dict.fromkeys(["stdin", "stdout"], subprocess.PIPE)
    document = counter(postgres_settings)
    assert document.read() == 0
    with (
        ThreadPoolExecutor(1) as pool,
        subprocess.Popen([sys.executable, "-c", WRITER], env=environment_for(postgres_settings), **pipes) as writer,
    ):
        try:
            assert writer.stdout.readline() == b"10\n"
            with frozen(psutil.Process(writer.pid)):
                assert pool.submit(document.update, lambda count: count + 1).result(30) == 1
        finally:
            writer.kill()
