import psycopg
import pytest

from reelrank.app import load_settings, open_runtime
from tests.support.commands import invoke, invoke_json
from tests.support.postgres import PASSWORD

TABLES = '''
CREATE SCHEMA shop;
CREATE TYPE plan AS ENUM ('free', 'paid');
CREATE TABLE shop."My ""Ratings""" (user_id uuid, movie_id numeric(20), rating numeric(3, 2), rated_at timestamptz);
CREATE VIEW local_ratings AS SELECT user_id, movie_id::bigint, rating::real, rated_at AT TIME ZONE 'UTC' AS rated_at
    FROM shop."My ""Ratings""";
CREATE TABLE movies (id int, title text, genres text[], release_date date, runtime int, shops text[], took interval);
CREATE TABLE users (id int, age smallint, country char(2), plan plan, password_hash text);
INSERT INTO shop."My ""Ratings""" SELECT md5(n::text)::uuid, n, 0.5 + n % 10 / 2.0, '2020-01-01 10:00:00.1239+02'
    FROM generate_series(1, 20) n;
INSERT INTO shop."My ""Ratings""" VALUES (NULL, 1, 4, now()), (md5('a')::uuid, 1, NULL, now()),
    (md5('a')::uuid, 2, 'NaN', now()), (md5('a')::uuid, 3, 4, NULL), (md5('a')::uuid, 4, 4, 'infinity');
INSERT INTO movies VALUES (1, 'Amélie', '{Comedy,"Film Noir"}', '2001-04-25', 122, '{DE,FR}', '1 day'),
    (2, 'Heat, "The"', NULL, NULL, NULL, '{}', NULL), (3, NULL, '{}', NULL, NULL, NULL, NULL);
INSERT INTO users VALUES (1, 30, 'DE', 'paid', 'hunter2'), (2, NULL, NULL, NULL, NULL);
'''


@pytest.fixture(scope="module")
def url(postgres):
    with psycopg.connect(url := postgres.new_database()) as connection:
        connection.execute(TABLES)
    return url


def stored(settings):
    with open_runtime(settings) as runtime:
        loads, storage = runtime.master.manifest().loads, runtime.master.storage
        return {
            table: [
                {name: value for name, value in row.items() if name not in ("position", "received_ms", *more)}
                for part in storage.read_loads(table, loads)
                for row in part.to_pylist()
            ]
            for table, more in {
                "events": (),
                "catalogue": (),
                "user_profiles": ("time_ms",),
                "quarantine": ("raw", "cells"),
            }.items()
        }


@pytest.mark.parametrize(
    ("table", "quoted", "subject", "accepted", "rejected", "flags"),
    [
        ('shop.My "Ratings"', 'shop."My ""Ratings"""', "ratings", 20, 5, []),
        ("local_ratings", "local_ratings", "ratings", 20, 5, []),
        ("movies", "movies", "movies", 2, 1, ["--column", "attributes.shops=shops"]),
        ("users", "users", "users", 2, 0, []),
    ],
)
def test_a_table_gives_what_its_csv_gives(url, settings, tmp_path, table, quoted, subject, accepted, rejected, flags):
    with (
        psycopg.connect(url) as connection,
        connection.cursor().copy(f"COPY (TABLE {quoted}) TO STDOUT CSV HEADER") as copy,
    ):
        (path := tmp_path / f"{subject}.csv").write_bytes(b"".join(copy))
    of_file = load_settings(home=tmp_path / "other", buckets=2, reserve_mb=0)
    invoke(of_file, "ingest", path, *flags)

    report = invoke_json(settings, "ingest", url, "--table", table, *flags)

    assert (report[subject]["accepted"], report[subject]["rejected"]) == (accepted, rejected)
    assert stored(settings) == stored(of_file)
    assert invoke_json(settings, "ingest", url, "--table", table, *flags)["load"] is None


def test_a_query_is_a_load_that_can_be_undone(url, settings, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    query = "SELECT user_id, movie_id, rating AS verdict, rated_at FROM local_ratings WHERE movie_id > 10 -- some\n;"
    bare = url.replace(f":{PASSWORD}", "")
    report = invoke_json(settings, "ingest", bare, "--query", query, "--column", "rating=verdict")
    assert report["ratings"]["accepted"] == 10
    invoke(settings, "loads", "undo", report["load"], "--yes")
    assert not stored(settings)["events"]


def test_the_password_may_be_in_a_pgpass_file(url, settings, tmp_path, monkeypatch):
    (path := tmp_path / "pgpass").write_text(f"*:*:*:*:{PASSWORD}\n")
    path.chmod(0o600)
    monkeypatch.setenv("PGPASSFILE", str(path))
    assert invoke_json(settings, "ingest", url.replace(f":{PASSWORD}", ""), "--table", "users")["load"]


def test_nothing_is_written_and_the_password_is_kept_nowhere(url, settings):
    with psycopg.connect(url) as connection:
        connection.execute("CREATE SEQUENCE counter")
    attempts = {
        "read-only transaction": [url, "--query", "SELECT nextval('counter')"],
        'relation "users; DROP TABLE users" does not exist': [url, "--table", "users; DROP TABLE users"],
        "syntax error": [url, "--query", "DELETE FROM users"],
        "division by zero": [url, "--query", "SELECT 1 / (50000 - n) FROM generate_series(1, 50000) n"],
        "columns": [url, "--query", "SELECT 1 AS a, 2 AS b"],
        "password authentication failed": [url.replace(PASSWORD, f"{PASSWORD}2"), "--table", "users"],
    }
    for cause, arguments in attempts.items():
        assert cause in (output := invoke(settings, "ingest", *arguments, status=1).output)
        assert PASSWORD not in output
    in_parameter = f"{url.replace(f':{PASSWORD}', '')}?password={PASSWORD}"
    assert PASSWORD not in invoke(settings, "ingest", in_parameter, "--table", "local_ratings").output
    assert "/local_ratings" in invoke(settings, "loads", "list").output
    for command in "runs", "loads", "quarantine", "alerts":
        assert PASSWORD not in invoke(settings, command, "list", "--json").output
    assert not any(PASSWORD.encode() in path.read_bytes() for path in settings.home.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    "arguments",
    [
        ["postgresql://ann:hunter2%zz@127.0.0.1/shop", "--table", "ratings"],
        ["postgresql://ann:x@hunter2@127.0.0.1/shop", "--table", "ratings"],
        ["postgresql://ann:12/hunter2@127.0.0.1/shop", "--table", "ratings"],
        ["postgresql://127.0.0.1/shop?password=x&hunter2", "--table", "ratings"],
        ["postgresql+psycopg://ann:hunter2@127.0.0.1/shop", "--table", "ratings"],
        ["postgresql://ann:hunter2@127.0.0.1/shop"],
        ["ratings.csv", "postgresql://ann:hunter2@127.0.0.1/shop"],
    ],
)
def test_a_mistyped_command_does_not_repeat_the_password(settings, arguments):
    output = invoke(settings, "ingest", *arguments, status=1).output
    assert "postgresql://" in output or "--table" in output
    assert "hunter2" not in output
