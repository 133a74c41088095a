import random
from contextlib import closing
from subprocess import CompletedProcess

import pytest

from tests.release.product import Product
from tests.support.films import MOVIES, random_votes
from tests.support.loading import load
from tests.support.sql import assert_only_own_tables_change


@pytest.fixture
def run(tmp_path):
    """The real commands on the real metastore. They share one process, and so one JVM."""

    def run(settings, *arguments, status=0):
        before = len((log := tmp_path / "commands.log").read_text())
        ended_with, output = product.ask(settings.home, "command", *arguments)
        messages = log.read_text()[before:]
        assert (ended_with, "Traceback" in messages) == (status, False), messages
        return CompletedProcess(arguments, status, output, messages)

    with closing(Product(tmp_path)) as product:
        yield run


@pytest.mark.cluster  # each command starts Spark
def test_sql_changes_only_a_users_own_tables(settings, master, run):
    load(master, MOVIES, random_votes(random.Random(1), 15))
    (settings.home / "reelrank.toml").write_text(f"buckets = {settings.buckets}\n")
    run(settings, "batch")
    assert_only_own_tables_change(settings, run)
