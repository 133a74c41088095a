"""Real PostgreSQL, Debezium and Kafka."""

import os
import random
import re
import signal
import subprocess
import sys
import uuid
from contextlib import closing
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest

from reelrank.app import load_settings
from reelrank.eventlog.base import distance
from reelrank.features.follow.progress import progress_document
from reelrank.ops.services.postgres import find_programs
from reelrank.serving.schema.generation import Tables
from reelrank.serving.schema.movie_rows import read_histograms, read_states
from reelrank.system.home import Home
from reelrank.system.network import free_port
from tests.support.commands import invoke, invoke_json
from tests.support.debezium import WITHOUT_SCHEMAS, connector, running_connect
from tests.support.postgres import running_postgres
from tests.support.processes import request, running
from tests.support.site import Site
from tests.support.waiting import wait_until
from tests.support.web_service import web_service

GUIDE = Path(__file__).parents[3] / "docs/how-to/add-to-an-existing-site.md"
MOVIES = [str(number) for number in range(1, 6)]

# The two tables share no user. One has the vote as its key and comes without schemas, and the other has a serial key.
TABLES = """
CREATE TABLE movies (id int PRIMARY KEY, title text NOT NULL, genres text[]);
CREATE TABLE keyed (user_id int, movie_id int, rating numeric(2, 1), rated_at timestamp,
    PRIMARY KEY (user_id, movie_id));
CREATE TABLE serial (id serial PRIMARY KEY, user_id int NOT NULL, movie_id int NOT NULL, rating numeric(3, 2),
    rated_at timestamptz, UNIQUE (user_id, movie_id));
ALTER TABLE serial REPLICA IDENTITY FULL;
INSERT INTO movies SELECT n, 'Film ' || n, '{Drama}' FROM generate_series(1, 5) n;
INSERT INTO keyed SELECT u, m, 4.5, '2020-01-01' FROM generate_series(0, 19) u, generate_series(1, 3) m;
INSERT INTO serial (user_id, movie_id, rating, rated_at) SELECT user_id + 100, movie_id, rating, rated_at FROM keyed;
"""
_WHERE = "WHERE user_id = {user} AND movie_id = {movie}"
_INSERT = (
    "INSERT INTO {table} (user_id, movie_id, rating, rated_at) VALUES ({user}, {movie}, {rating}, '2019-01-01') "
    "ON CONFLICT DO NOTHING"
)
CHANGES = [
    _INSERT,
    f"DELETE FROM {{table}} {_WHERE}",
    f"DELETE FROM {{table}} {_WHERE}; {_INSERT}",
    f"UPDATE {{table}} SET rating = 5 {_WHERE}; UPDATE {{table}} SET rating = {{rating}} {_WHERE}",
    f"UPDATE {{table}} SET rating = NULL {_WHERE}",
    f"UPDATE {{table}} SET movie_id = {{other}} {_WHERE} "
    "AND NOT EXISTS (SELECT FROM {table} WHERE user_id = {user} AND movie_id = {other})",
    f"UPDATE serial SET id = nextval('serial_id_seq') {_WHERE}",
]


@pytest.fixture(scope="module")
def logical_postgres(postgres):
    with running_postgres("-c fsync=off -c wal_level=logical") as server:
        yield server


def change_rows(database, rng, count):
    for _ in range(count):
        table, first = rng.choice([("keyed", 0), ("serial", 100)])
        movie, other = rng.sample(MOVIES, 2)
        user, rating = first + rng.randrange(5, 20), rng.randint(1, 10) / 2
        database.execute(rng.choice(CHANGES).format(table=table, user=user, movie=movie, other=other, rating=rating))


def grouped(database):
    histograms = {}
    for movie_id, rating, count in database.execute(
        "SELECT movie_id, rating, count(*) FROM (SELECT movie_id, rating FROM keyed UNION ALL "
        "SELECT movie_id, rating FROM serial) votes WHERE rating IS NOT NULL GROUP BY movie_id, rating"
    ):
        histograms.setdefault(str(movie_id), [0] * 10)[int(2 * rating) - 1] = count
    return histograms


def test_what_is_served_equals_the_tables_after_the_relays_and_the_stream_are_killed(
    settings, servers, logical_postgres, tmp_path
):
    settings = load_settings(**settings.model_dump(exclude_unset=True) | {"spark_memory": "1g"})
    kafka, url, rng = servers.exports["REELRANK_LOG"], logical_postgres.new_database(), random.Random(1)
    plain, typed = (f"shop_{uuid.uuid4().hex[:8]}" for _ in range(2))
    topics = [f"{kafka}/{plain}.public.keyed", f"{kafka}/{typed}.public.serial"]
    partitions = {"topic.creation.default.partitions": 3, "topic.creation.default.replication.factor": 1}
    connectors = (
        connector(plain, url, ["keyed"], **WITHOUT_SCHEMAS, **partitions),
        connector(typed, url, ["serial", "movies"]),
    )
    with psycopg.connect(url, autocommit=True) as database, closing(Site(settings)) as site:
        database.execute(TABLES)
        for table in "movies", "keyed", "serial":
            invoke(settings, "ingest", url, "--table", table)
        database.execute("UPDATE keyed SET rating = 1.5 WHERE user_id < 3; UPDATE serial SET rating = 1 WHERE id < 9")

        def relayed():
            followed = progress_document(site.runtime.database).read()
            return [followed[topic].relayed if topic in followed else 0 for topic in topics]

        def have_relayed_since(before):
            change_rows(database, rng, 5)
            return all(now > then for now, then in zip(relayed(), before, strict=True))

        def served():
            return Tables(site.store, site.generations.live())

        def have_applied_since(before):
            change_rows(database, rng, 5)
            return distance(before, served().progress().offsets)

        with running_connect(tmp_path, kafka, *connectors):
            with running(settings, "batch") as batch:
                assert batch.process.wait(240) == 0
            for _ in range(2):  # leaving a block kills its processes outright
                with running(settings, "stream"):
                    applied = served().progress().offsets
                    for _ in range(2):
                        with running(settings, "follow", topics[0]), running(settings, "follow", topics[1]):
                            wait_until(partial(have_relayed_since, relayed()), "the relays", pause=0.3)
                    wait_until(partial(have_applied_since, applied), "the stream", 240, pause=0.5)
            database.execute("UPDATE movies SET title = 'Heat' WHERE id = 1; DELETE FROM movies WHERE id = 2")

            def is_exact():
                for topic in *topics, f"{kafka}/{typed}.public.movies":
                    assert invoke_json(settings, "follow", topic, "--once")["quarantined"] == 0
                site.drain()
                found = {key: list(counts) for key, counts in read_histograms(served(), MOVIES).items() if any(counts)}
                return found == grouped(database) and read_states(served(), ["2"])["2"].hidden

            wait_until(is_exact, "the served votes to equal the tables", pause=0.5)
        assert read_states(served(), ["1"])["1"].title == "Heat"
        assert [one["lag"] for one in invoke_json(settings, "status")["follow"]] == [0, 0, 0]


def test_the_guide_goes_from_a_table_to_a_purged_cache(settings, servers, logical_postgres, tmp_path, monkeypatch):
    blocks = re.findall(r"^```(\w+)\n(.*?)^```$", GUIDE.read_text(), re.MULTILINE | re.DOTALL)
    tables, update = (text for language, text in blocks if language == "sql")
    script = "".join(text for language, text in blocks if language == "sh")
    url, kafka, site = (
        logical_postgres.new_database(),
        servers.exports["REELRANK_LOG"],
        f"http://127.0.0.1:{free_port()}",
    )
    with (
        psycopg.connect(url, autocommit=True) as database,
        running_connect(tmp_path, kafka) as connect,
        web_service(monkeypatch, lambda _: (200, {})) as cache,
        (tmp_path / "output").open("w") as output,
    ):
        database.execute(tables)
        database.execute("INSERT INTO movies VALUES (1, 'Heat', '{Crime}'), (2, 'Up', '{Animation}')")
        database.execute("INSERT INTO ratings VALUES (1, 7, 1, 5, now()), (2, 8, 1, 4, now()), (3, 8, 2, 3, now())")
        parts = urlsplit(url)
        variables = {
            "PGHOST": parts.hostname,
            "PGPORT": str(parts.port),
            "PGDATABASE": parts.path[1:],
            "PGUSER": parts.username,
            "PGPASSWORD": parts.password,
            "KAFKA": kafka,
            "CONNECT": connect,
            "SITE": site,
            "CACHE": cache.url,
            "REELRANK_PORT": site.rpartition(":")[2],
            "REELRANK_WORKERS": "1",
            "REELRANK_SPARK_MEMORY": "1g",
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), str(find_programs()), os.environ["PATH"]]),
        }
        options = {"cwd": tmp_path, "env": os.environ | variables, "stdout": output, "stderr": output}
        shell = subprocess.Popen(["bash", "-ec", f"{script}\nwait"], start_new_session=True, **options)
        try:

            def purged():
                assert shell.poll() is None
                return [call.path for call in cache.calls]

            wait_until(lambda: len(purged()) == 2, "the first purge of every movie", 300)
            assert request(f"{site}/api/movies/1")[1]["average"] == 4.5
            database.execute(update)
            wait_until(lambda: purged()[2:], "the purge of the change", 240)
            assert purged()[2:] == ["/purge/movies/1"]
            assert request(f"{site}/api/movies/1")[1]["average"] == 2.5
        finally:
            os.killpg(shell.pid, signal.SIGTERM)
            shell.wait()
            wait_until(lambda: not Home(tmp_path / ".reelrank").is_locked("children"), "`up` to end")
            print((tmp_path / "output").read_text())  # shown if the test fails
