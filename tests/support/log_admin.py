"""What an operator, or a retention policy, can do to a log."""

import shutil
import sqlite3
from contextlib import closing


def trim_log(settings, offsets):
    with closing(sqlite3.connect(settings.home / "log" / "events.sqlite")) as connection, connection:
        connection.execute("DELETE FROM records WHERE id <= ?", (offsets[0],))


def delete_log(settings):
    shutil.rmtree(settings.home / "log")
