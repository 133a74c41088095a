"""Any table gives the same rows in every container, and from partitioned folders."""

import json
import uuid

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from reelrank.data_prep.containers import arrow
from reelrank.data_prep.load.ingest import ingest
from reelrank.data_prep.options import ColumnChoices
from reelrank.domain.errors import ReelrankError
from tests.data_prep.support import columns, counts, read, stored, votes, write

WRITERS = {
    "parquet": lambda rows, path: pq.write_table(pa.Table.from_pylist(rows), path),
    "json-lines": lambda rows, path: write(path, "\n".join(map(json.dumps, rows))),
    "array": lambda rows, path: write(path, json.dumps(rows, indent=1)),
}
CAST = ['Al "Ace" B\\', "Reed, Tom"]
TABLES = {
    "catalogue": (
        [{"id": 1, "title": "Up", "genres": [{"name": "Comedy"}], "cast": CAST, "tags": [], "overview": "x" * 900}],
        {"title": "Up", "genres": ["Comedy"], "cast": CAST, "tags": None, "overview": "x" * 900},
    ),
    "flags": ([{"movieId": 1, "title": "Up", "Comedy": True, "War": False}], {"genres": ["Comedy"]}),
    "links": ([{"movieId": 1, "imdbId": 114709, "tmdbId": None}], {"imdb_id": "tt0114709", "tmdb_id": None}),
    "tags": ([{"user": "a", "movie": 1, "tag": "fun", "timestamp": 1600000000}], {"tag": "fun"}),
    "users": ([{"userId": "a", "age": 31, "country": "FI"}], {"user_id": "a", "country": "FI"}),
    "nested": ([{"user": {"id": "a"}, "movie": {"id": 1}, "rating": 4}], {"user_id": "a", "movie_id": "1"}),
}


@pytest.mark.parametrize("container", WRITERS)
@pytest.mark.parametrize("table", TABLES)
def test_a_table_is_recognised_in_any_container(tmp_path, container, table):
    rows, expected = TABLES[table]
    WRITERS[container](rows * 2, tmp_path / "download")
    [row, *_], rejected = read(tmp_path / "download")
    assert ({field: row[field] for field in expected}, rejected) == (expected, [])


@pytest.mark.parametrize("container", WRITERS)
def test_a_nested_field_can_be_chosen(tmp_path, container):
    rows = [{"op": "c", "after": {"by": {"login": "ann"}, "film": 7, "stars": 4}}, {"op": "d", "after": None}]
    WRITERS[container](rows, tmp_path / "download")
    choices = ColumnChoices.parse(["user=after.by.login", "movie=after.film", "rating=after.stars"])
    accepted, rejected = read(tmp_path / "download", columns=choices)
    assert (votes(accepted), columns(rejected, "position")) == ([("ann", "7", 7, None)], [(2,)])


def test_mongodbs_types_are_their_values(tmp_path):
    row = {
        "user": {"$oid": "65e6"},
        "movie": {"$numberInt": "7"},
        "rating": {"$numberDouble": "4.5"},
        "createdAt": {"$date": {"$numberLong": "1600000000123"}},
    }
    assert votes(read(write(tmp_path / "dump", json.dumps(row)))[0]) == [("65e6", "7", 8, 1600000000123)]


@pytest.mark.parametrize("encoding", ["PLAIN", "DELTA_BYTE_ARRAY", "DELTA_LENGTH_BYTE_ARRAY"])
def test_parquets_encodings_and_kinds_of_bytes(tmp_path, encoding):
    user = uuid.UUID(int=241)
    table = pa.table({"user": pa.array([user.bytes], pa.binary(16)), "movie": [b"heat"], "rating": [4]})
    pq.write_table(table, tmp_path / "a", use_dictionary=False, column_encoding={"movie": encoding})
    assert votes(read(tmp_path / "a")[0]) == [(str(user), "heat", 7, None)]


def test_a_long_text_in_every_row_is_spelled_out_in_parts(monkeypatch):
    monkeypatch.setattr(arrow, "_BATCH_BYTES", 1000)
    parts = list(arrow.text_rows({"title": pa.repeat("x" * 300, 10).dictionary_encode()}, 5))
    assert max(map(len, parts)) <= 4
    assert pa.concat_tables(parts)["position"].to_pylist() == list(range(5, 15))


@pytest.mark.parametrize("container", ["parquet", "csv"])
@pytest.mark.parametrize("keys", [["date"], ["movie_id"], ["date", "movie_id"], ["year", "month", "day"]])
def test_partition_folders_are_columns(master, tmp_path, container, keys):
    when = {"year": 2020, "month": 9, "day": 13} if "year" in keys else {"date": "2020-09-13"}
    rows = [{"user": "ann", "movie_id": movie, "rating": 4} | when for movie in ("a/b", "7")]
    table = pa.Table.from_pylist(rows)
    ds.write_dataset(table, tmp_path / "set", format=container, partitioning=keys, partitioning_flavor="hive")
    write(tmp_path / "set" / "_SUCCESS", "")
    assert counts(ingest(master, [tmp_path / "set"])) == (2, 2, 0, 0)
    assert sorted(votes(stored(master, "events"))) == [("ann", movie, 7, 1599955200000) for movie in ("7", "a/b")]


def test_a_rows_own_time_goes_before_its_folders(tmp_path):
    path = write(tmp_path / "date=2020-09-13" / "part", "user,movie,rating,created_at\n1,1,4,2020-09-13 12:26:40")
    assert columns(read(path)[0], "time_ms") == [(1600000000000,)]


@pytest.mark.parametrize("folders", ["date=2020-09-01", "ds=20200901", "month=2020-09", "year=2020/month=09"])
def test_a_folder_dates_sparks_csv_which_has_no_header(tmp_path, folders):
    assert votes(read(write(tmp_path / folders / "part-0.csv", "1,7,4"))[0]) == [("1", "7", 7, 1598918400000)]


def test_a_delta_table_is_refused(master, tmp_path):
    write(tmp_path / "set" / "_delta_log" / "0.json", "{}")
    pd.DataFrame([{"user": 1, "movie": 1, "rating": 4}]).to_parquet(tmp_path / "set" / "part-0.parquet")
    with pytest.raises(ReelrankError, match="Delta table"):
        ingest(master, [tmp_path / "set"])
