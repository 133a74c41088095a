import random

from tests.support.films import MOVIES, random_votes
from tests.support.loading import load
from tests.support.processes import run
from tests.support.sql import assert_only_own_tables_change


def test_sql_changes_only_a_users_own_tables(settings, master):
    settings = settings.model_copy(update={"spark_memory": "1g"})
    load(master, MOVIES, random_votes(random.Random(1), 15))
    run(settings, "batch")
    assert_only_own_tables_change(settings)
