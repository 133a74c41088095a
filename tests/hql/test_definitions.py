"""Input rows and expected rows for each .hql file."""

import re
from datetime import UTC, datetime
from importlib.resources import files

import pyarrow as pa
import pytest
from chispa import assert_df_equality
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from reelrank import hql
from reelrank.domain.scale import HALF_STARS
from reelrank.serving.rows import Movie
from reelrank.warehouse import tables
from reelrank.warehouse.loads import open_load
from reelrank.warehouse.schemas import CATALOGUE, SCHEMAS, conform
from tests.support.loading import load

EVENTS = "user_id string, movie_id string, type tinyint, steps tinyint, time_ms long"
KINDS = {"V": "Videos", "B": "Children's books"}
WINNERS = "user_id string, movie_id string, is_watch boolean, mark long"
AVERAGES = "movie_id string, title string, year int, genres array<string>, votes long, total_micro long, average double"


@pytest.fixture
def run(spark):
    """Runs the query of one file over temporary views of the given rows."""
    views = set()

    def run(name, has_catalogue=True, loads=(), **inputs):
        for view, rows in inputs.items():
            (spark.createDataFrame(rows) if isinstance(rows, pa.Table) else frame(spark, *rows)).createTempView(view)
            views.add(view)
        parameters = tables.view_parameters(HALF_STARS, 2, KINDS, loads, has_catalogue=has_catalogue)
        parameters |= {"location": "", "last_load": 1, "has_exclusions": True, "cores": 1, "counted_load": 1}
        return spark.sql(re.sub(r"^CREATE .* AS$", "", hql.definition(name, parameters), flags=re.MULTILINE))

    yield run
    for view in views:
        spark.catalog.dropTempView(view)


def frame(spark, schema, *rows):
    """Through Arrow, which needs no Python worker."""
    schema = StructType.fromDDL(schema) if isinstance(schema, str) else schema
    named = [dict(zip(schema.names, row, strict=True)) for row in rows]
    return spark.createDataFrame(pa.Table.from_pylist(named, to_arrow_schema(schema, timezone="UTC")))


def assert_rows(actual, *rows):
    expected = frame(actual.sparkSession, actual.schema, *rows)
    assert_df_equality(actual, expected, ignore_nullable=True, ignore_row_order=True, ignore_metadata=True)


def test_every_file_is_in_use():
    present = {path.name for path in files(hql).iterdir() if path.name.endswith(".hql")}
    assert present == {
        f"{name}.hql" for name in (*hql.MASTER_TABLES, *hql.COPIED, *hql.DERIVED, "rating_counts_updated")
    }


def test_events_catalogue_and_quarantine_show_the_committed_loads_only(spark, master):
    load(master, [Movie("1", "Heat", 1995, ["Crime"])], [("u", "1", 0.5, 7), ("v", "1", None, 8)])
    with open_load(master, "log") as writer:
        reject = {"subject": "ratings", "reason": "malformed", "detail": "d", "raw": "{", "source": 3, "position": 9}
        writer.add_rejects(pa.Table.from_pylist([reject]))
        writer.commit(writer.write(), None)
    committed = master.manifest().loads
    load(master, [Movie("2", "Later")], [("u", "2", 5.0, 9)])

    tables.use_without_tables(spark, "definitions")
    tables.define_master_tables(spark, master.storage, master.manifest().buckets, committed)
    for name, schema in SCHEMAS.items():
        assert spark.table(name).drop("segment").limit(0).toArrow().schema.types == schema.types
        assert spark.table(name).columns == [*schema.names, "segment"]
    assert_rows(
        spark.table("events").drop("received_ms", "segment"),
        ("u", "1", 0, 0, 7, None, None, 1, 0, 1),
        ("v", "1", 1, None, 8, None, None, 1, 0, 2),
    )
    assert_rows(spark.table("catalogue").select("title", "year", "genres", "load"), ("Heat", 1995, ["Crime"], 1))
    assert_rows(spark.table("quarantine").drop("segment"), ("ratings", "malformed", "d", "{", None, 2, 3, 9))


def catalogue(*rows):
    names = {name for row in rows for name in row}
    columns = {name: [row.get(name) for row in rows] for name in names} | {"position": range(len(rows))}
    return conform(pa.table(columns), CATALOGUE, source=0)


def usage(*rows):
    return ["movie_id string, type tinyint, time_ms long, kind string, load int", *rows]


def test_movies_takes_the_latest_of_each_field(run):
    said = catalogue(
        {"load": 2, "movie_id": "1", "title": "New", "genres": []},
        {"load": 1, "movie_id": "1", "title": "Old", "year": 1995, "genres": ["Drama"], "other_titles": ["Alt"]},
        {"load": 1, "movie_id": "1", "imdb_id": "tt1"},
        {"load": 3, "imdb_id": "tt1", "overview": "About it", "runtime": 81},
        {"load": 1, "movie_id": "2", "title": "First", "imdb_id": "tt2"},
        {"load": 1, "movie_id": "2", "title": "Second", "genres": ["War", "War"]},
        {"load": 1, "movie_id": "3", "title": "Twin", "imdb_id": "tt2"},
        {"load": 1, "movie_id": "4", "title": "No link"},
        {"load": 1, "movie_id": "5", "title": "No link"},
        {"load": 1, "movie_id": "link only", "imdb_id": "tt1"},
    )
    assert_rows(
        run("movies", catalogue=said, events=usage(("rated only", 0, 1, "V", 1))),
        ("1", "New", 1995, [], ["Alt"], "tt1", False, "About it", 81),
        ("2", "Second", None, ["War"], [], "tt2", True, None, None),
        ("3", "Twin", None, [], [], "tt2", True, None, None),
        ("4", "No link", None, [], [], None, False, None, None),
        ("5", "No link", None, [], [], None, False, None, None),
    )


def test_movies_without_a_catalogue_lists_what_was_rated_or_watched_under_its_latest_kind(run):
    events = usage(
        *[("a", 0, 1, "V", 1), ("a", 0, 2, "B", 1), ("a", 0, 3, None, 1), ("a", 0, 4, "V", 2)],
        *[("watched", 2, 1, None, 1), ("withdrawn", 1, 1, None, 1), ("other kind", 0, 1, "X", 1)],
    )
    movies = run("movies", has_catalogue=False, catalogue=CATALOGUE.empty_table(), events=events)
    assert_rows(
        movies.select("movie_id", "title", "genres"),
        ("a", "a", ["Children's books"]),
        ("watched", "watched", []),
        ("other kind", "other kind", []),
    )


def test_sources(run, master):
    with open_load(master, "files") as writer:
        for name in "movies.csv", 'it\'s "odd" \\ ${env:HOME} é.csv':
            writer.begin_source(name, name)
        load = writer.write()
    assert_rows(
        run("sources", loads=[load]).drop("loaded_at"),
        (1, 0, load.id, "movies.csv"),
        (1, 1, load.id, 'it\'s "odd" \\ ${env:HOME} é.csv'),
    )


def test_marked_events_and_winning_events(run):
    events = [
        *[("u", "later wins", 0, 9, 1), ("u", "later wins", 0, 0, 2), ("u", "later wins", 1, None, 1)],
        *[("u", "withdrawal wins a tie", 0, 9, 1), ("u", "withdrawal wins a tie", 1, None, 1)],
        *[
            ("u", "higher wins a tie", 0, 3, 1),
            ("u", "higher wins a tie", 0, 4, 1),
            ("v", "higher wins a tie", 0, 1, 1),
        ],
        *[("u", "later wins", 2, None, 3), ("u", "later wins", 2, None, 4)],
        *[("v", "higher wins a tie", 0, 9, 2), ("v", "higher wins a tie", 1, None, 3), ("v", "excluded", 2, None, 3)],
    ]
    exclusions = ["user_id string, start_ms long, end_ms long", ("v", 2, 3), ("u", 5, 9)]
    marked = run(
        "marked_events",
        events=[f"{EVENTS}, load int, kind string, show string", *((*event, 1, None, None) for event in events)],
        exclusions=exclusions,
    )
    assert_rows(
        run("winning_events", marked_events=marked.toArrow()),
        ("u", "later wins", False, 2 * 256),
        ("u", "withdrawal wins a tie", False, 256 + 255),
        ("u", "higher wins a tie", False, 256 + 4),
        ("v", "higher wins a tie", False, 256 + 1),
        ("u", "later wins", True, 4 * 256),
    )


def test_user_history(run):
    rows = [("u", "a", False, 1), ("u", "b", False, 2), ("u", "a", True, 3), ("v", "a", False, 4)]
    history = run("user_history", winning_events=[WINNERS, *rows])
    assert_rows(
        history.select("user_id", "section", sql.size("marks"), sql.inline(sql.arrays_zip("movie_ids", "marks"))),
        ("u", "votes", 2, "a", 1),
        ("u", "votes", 2, "b", 2),
        ("u", "watches", 1, "a", 3),
        ("v", "votes", 1, "a", 4),
    )


def test_latest_votes(run):
    winners = [WINNERS, ("u", "a", False, 256_000 + 8), ("u", "b", False, 256 + 255), ("u", "c", True, 256)]
    assert_rows(run("latest_votes", winning_events=winners), ("u", "a", 8, 4.5, datetime.fromtimestamp(1, UTC)))


def test_rating_counts(run):
    votes = ["movie_id string, steps tinyint", ("a", 0), ("a", 9), ("a", 9), ("b", 9)]
    assert_rows(run("rating_counts", latest_votes=votes), ("a", 0, 0.5, 1), ("a", 9, 5.0, 2), ("b", 9, 5.0, 1))


def test_rating_counts_updated(run):
    earlier = [("u", "changed", 3), ("v", "changed", 3), ("u", "withdrawn", 3), ("u", "late", 3), ("u", "back", 255)]
    later = [("u", "changed", 256 + 4), ("u", "changed", 512 + 9), ("u", "withdrawn", 255), ("u", "late", 2)]
    later += [("u", "back", 256), ("w", "new", 1), ("w", "never rated", 255)]
    events = [
        (user, movie, False, mark, load) for load, rows in [(1, earlier), (2, later)] for user, movie, mark in rows
    ]
    counts = [("changed", 3, 2), ("withdrawn", 3, 1), ("late", 3, 1)]
    assert_rows(
        run(
            "rating_counts_updated",
            marked_events=[f"{WINNERS}, load int", *events, ("v", "changed", True, 2560, 2)],
            earlier_counts=["movie_id string, steps tinyint, votes long", *counts],
        ),
        ("changed", 3, 2.0, 1),
        ("changed", 9, 5.0, 1),
        ("late", 3, 2.0, 1),
        ("back", 0, 0.5, 1),
        ("new", 1, 1.0, 1),
    )


def test_movie_averages(run):
    counts = ["movie_id string, steps tinyint, votes long", ("a", 1, 1), ("a", 3, 2), ("not in the catalogue", 9, 1)]
    movies = ["movie_id string, title string, year int, genres array<string>", ("a", "A", 1, []), ("b", "B", 2, [])]
    assert_rows(run("movie_averages", rating_counts=counts, movies=movies), ("a", "A", 1, [], 3, 5_000_000, 1.666666))


@pytest.mark.parametrize(
    ("rows", "expected"), [([(3, 5_000_000), (1, 5_000_000)], (4, 2_500_000)), ([], (0, 2_750_000))]
)
def test_site_average(run, rows, expected):
    assert_rows(run("site_average", movie_averages=["votes long, total_micro long", *rows]), expected)


def test_rankings(run):
    averages = [AVERAGES, ("a", "A", 1, ["War"], 1, 5_000_000, 5.0), ("b", "B", 2, [], 8, 36_000_000, 4.5)]
    assert_rows(
        run("rankings", movie_averages=averages, site_average=["votes long, mean_micro long", (9, 2_000_000)]),
        ("ALL", "a", "A", 1, 1, 5.0, 3.0, 1, 2),
        ("ALL", "b", "B", 2, 8, 4.5, 4.0, 2, 1),
        ("War", "a", "A", 1, 1, 5.0, 3.0, 1, 1),
    )
