"""A throwaway PostgreSQL server, and the fixtures that run a test on both SQL databases."""

import os
import shutil
import subprocess
import tempfile
import uuid
from contextlib import contextmanager
from pathlib import Path

import psutil
import psycopg
import pytest

from reelrank.app import load_settings, open_runtime
from reelrank.ops.services.postgres import find_programs
from reelrank.system.network import free_port
from tests.support.processes import frozen
from tests.support.servers import require_cluster_run

PASSWORD = "never-shown"
_TEMPLATE = "migrated"


class Postgres:
    def __init__(self, folder, options):
        self.port = free_port()
        self._folder = folder
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        self._options = f"-p {self.port} -h 127.0.0.1 -k '' {options}"
        (folder / "password").write_text(PASSWORD)
        if self._user:
            for path in folder, folder / "password":
                shutil.chown(path, self._user)
        self._run("initdb", "-U", "reelrank", "-A", "password", "--pwfile=password", "-E", "UTF8", "--no-locale", "-N")

    def start(self):
        self._run("pg_ctl", "start", "-l", "server.log", "-o", self._options)

    def stop(self):
        self._run("pg_ctl", "stop", "-m", "immediate")

    def pid(self):
        return int((self._folder / "data" / "postmaster.pid").read_text().split()[0])

    def frozen(self):
        return frozen(psutil.Process(self.pid()))

    def url(self, name):
        return f"postgresql://reelrank:{PASSWORD}@127.0.0.1:{self.port}/{name}"

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self, name=None, template="template0"):
        name = name or f"test_{uuid.uuid4().hex[:12]}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)

    def _run(self, program, *arguments):
        command = [find_programs() / program, "-D", "data", *arguments]
        result = subprocess.run(command, cwd=self._folder, user=self._user, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr


@contextmanager
def running_postgres(options="", parent=None):
    with tempfile.TemporaryDirectory(prefix="postgres-", dir=parent) as folder:
        server = Postgres(Path(folder), options)
        server.start()
        try:
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres(request):
    require_cluster_run(request)
    if not find_programs():
        report = pytest.fail if os.environ.get("REELRANK_TEST_EVERYTHING") else pytest.skip
        report("PostgreSQL was not tested: pg_ctl is neither on PATH nor in /usr/lib/postgresql")
    with running_postgres("-c fsync=off -c max_connections=300") as server:
        with open_runtime(load_settings(db=server.new_database(_TEMPLATE))) as template, template.database.reading():
            pass
        yield server


@pytest.fixture
def postgres_settings(settings, postgres):
    """`settings`, with a database of its own on PostgreSQL."""
    url = postgres.new_database(template=_TEMPLATE)
    yield load_settings(**settings.model_dump(exclude_unset=True) | {"db": url})
    postgres.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.cluster)])
def either_db(request, settings):
    """The settings of one home, on each database in turn."""
    return settings if request.param == "sqlite" else request.getfixturevalue("postgres_settings")
