"""Input rows and expected rows for each .hql file."""

import json
import re
from datetime import UTC, date, datetime

import pyarrow as pa
import pytest
from chispa import assert_df_equality
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from reelrank import hql
from reelrank.domain.movies import Movie
from reelrank.domain.scale import HALF_STARS
from reelrank.warehouse.master.loads import open_load
from reelrank.warehouse.master.schemas import CATALOGUE, SCHEMAS
from reelrank.warehouse.spark import tables
from tests.support.loading import load

EVENTS = "user_id string, movie_id string, type tinyint, steps tinyint, time_ms long"
KINDS = {"V": "Videos", "B": "Children's books"}
WINNERS = "user_id string, movie_id string, is_watch boolean, mark long"
AVERAGES = "movie_id string, title string, year int, genres array<string>, votes long, average double, weighted double"
PARAMETERS = {
    **dict.fromkeys(["has_exclusions", "has_aliases", "has_bans", "has_tags", "has_linked_rows"], True),
    "minimum_micro": 500_000,
    "step_micro": 500_000,
    "middle_micro": 2_750_000,
    "prior_votes": 2,
    "kinds": json.dumps(KINDS),
    "location": "",
    "last_load": 1,
    "parts": 2,
    "first_day": 40,
    "has_segments": True,
    "has_age_segments": True,
    "segment_fields": "plan,age",
    "segment_year": 2020,
}
ALIASES = "movie_id string, merged_into string"


@pytest.fixture
def run(spark):
    """Runs the query of one file over temporary views of the given rows."""
    views = set()

    def run(name, has_catalogue=True, **inputs):
        for view, rows in inputs.items():
            (
                spark.createDataFrame(rows) if isinstance(rows, pa.Table) else frame(spark, *rows)
            ).createOrReplaceTempView(view)
            views.add(view)
        parameters = PARAMETERS | {"has_catalogue": has_catalogue}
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
    assert {str(path.relative_to(hql.FOLDER)) for path in hql.FOLDER.rglob("*.hql")} == {*hql.PATHS.values()}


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
    return pa.Table.from_pylist([row | {"source": 0, "position": at} for at, row in enumerate(rows)], CATALOGUE)


def usage(*rows):
    return ["movie_id string, type tinyint, time_ms long, kind string, load int", *rows]


def states(run, fields=(), edits=(), events=(), tags=(), **options):
    return run(
        "movie_states",
        catalogue_fields=["movie_id string, field string, value string, load int", *fields],
        movie_edits=["movie_id string, field string, value string, time_ms long", *edits],
        events=usage(*events),
        load_files=[
            "load int, source int, origin string, loaded_ms long",
            *[(1, 0, "files", 10), (2, 0, "files", 20), (2, 1, "files", 20), (3, 0, "lookups", 30)],
        ],
        tag_counts=["movie_id string, tag string, users long", *tags],
        **options,
    )


def test_catalogue_fields_has_the_latest_of_each_and_the_load_that_changed_it(run):
    said = catalogue(
        {"load": 1, "movie_id": "1", "title": "Old", "year": 1995, "genres": ["Drama"]},
        {"load": 1, "movie_id": "1", "imdb_id": "tt1"},
        {"load": 2, "movie_id": "1", "title": "New", "year": 1995, "genres": []},
        {"load": 3, "movie_id": "1", "title": "Old"},
        {"load": 2, "imdb_id": "tt1", "tmdb_id": "8", "runtime": 81},
        {"load": 3, "tmdb_id": "8", "cast": ['Ann "A" Lée']},
        {"load": 1, "movie_id": "2", "title": "First"},
        {"load": 1, "movie_id": "2", "title": "Second"},
        {"load": 2, "movie_id": "2", "title": "First"},
        {"load": 2, "movie_id": "2", "title": "Second"},
        {"load": 1, "imdb_id": "tt9", "runtime": 9},
        {"load": 1, "movie_id": "3", "attributes": '{"age": 12, "shops": ["DE"]}'},
        {"load": 2, "movie_id": "3", "attributes": '{"age": 12, "free": false}', "titles": [("de", "Drei")]},
    )
    assert_rows(
        run("catalogue_fields", catalogue=said),
        *[("1", "title", '"Old"', 3), ("1", "year", "1995", 1), ("1", "genres", "[]", 2), ("1", "imdb_id", '"tt1"', 1)],
        *[("1", "tmdb_id", '"8"', 2), ("1", "runtime", "81", 2), ("1", "cast", r'["Ann \"A\" Lée"]', 3)],
        ("2", "title", '"Second"', 1),
        *[("3", "attributes.age", "12", 1), ("3", "attributes.shops", '["DE"]', 1)],
        *[("3", "attributes.free", "false", 2), ("3", "titles.de", '"Drei"', 2)],
    )


def test_movie_states_takes_the_later_of_a_load_and_an_edit_and_movies_lists_some(run):
    fields = [(key, "title", f'"{key}"', 2) for key in ("early", "late", "tie", "twin", "hidden", "merged")]
    fields += [(key, "imdb_id", '"tt1"', 1) for key in ("early", "untitled")]
    fields += [(key, "imdb_id", '"tt2"', 1) for key in ("tie", "twin")]
    edits = [("early", "title", '"E"', 19), ("late", "title", '"E"', 21), ("tie", "title", '"E"', 20)]
    edits += [("late", "imdb_id", '"tt3"', 1), ("hidden", "hidden", "true", 1), ("merged", "merged_into", '"tie"', 1)]
    fields += [("late", "year", "1990", 3), ("early", "year", "1990", 3), ("tie", "year", "1990", 1)]
    edits += [("late", "year", "1991", 2), ("tie", "year", "null", 20)]
    found = states(run, fields, edits, tags=[("late", "b", 1), ("late", "a", 1), ("late", "c", 2)]).toArrow()
    assert_rows(
        run("movies", movie_states=found).select("movie_id", "title", "imdb_id", "shares_imdb_id", "user_tags.tag"),
        ("early", "early", "tt1", False, []),
        ("late", "E", "tt3", True, ["c", "a", "b"]),
        ("tie", "E", "tt2", True, []),
        ("twin", "twin", "tt2", True, []),
    )
    years = dict(zip(found["movie_id"].to_pylist(), found["year"].to_pylist(), strict=True))
    assert (years["early"], years["late"], years["tie"]) == (1990, 1991, None)
    assert {"untitled", "hidden", "merged"} < {*found["movie_id"].to_pylist()}


def test_without_a_catalogue_what_was_rated_or_watched_is_listed_under_its_latest_kind(run):
    events = [
        *[("a", 0, 1, "V", 1), ("a", 0, 2, "B", 1), ("a", 0, 3, None, 1), ("a", 0, 4, "V", 2)],
        *[("watched", 2, 1, None, 1), ("withdrawn", 1, 1, None, 1), ('other "kind"', 0, 1, "X", 1)],
    ]
    assert_rows(
        states(run, events=events, has_catalogue=False).select("movie_id", "title", "genres"),
        ("a", "a", ["Children's books"]),
        ("watched", "watched", []),
        ('other "kind"', 'other "kind"', []),
    )


def test_tag_counts(run):
    given = [("u", "1", "pixar", False, 1), ("u", "1", "Pixar", False, 2), ("v", "2", "Pixar", False, 1)]
    given += [("w", "1", "PIXAR", False, 1), ("u", "1", "gone", False, 1), ("u", "1", "gone", True, 1)]
    tags = ["user_id string, movie_id string, tag string, removed boolean, time_ms long", *given]
    assert_rows(run("tag_counts", user_tags=tags, movie_aliases=[ALIASES, ("2", "1")]), ("1", "Pixar", 3))


def test_latest_bans(run):
    bans = [("u", True, 1), ("u", False, 2), ("v", False, 1), ("v", True, 2), ("tie", True, 1), ("tie", False, 1)]
    assert_rows(
        run("latest_bans", user_bans=["user_id string, banned boolean, time_ms long", *bans]),
        *[("u", False, 512 + 255), ("v", True, 512), ("tie", False, 256 + 255)],
    )


def test_sources(spark, master):
    with open_load(master, "files") as writer:
        for name in "movies.csv", 'it\'s "odd" \\ ${env:HOME} é.csv':
            writer.begin_source(name, name)
        load = writer.write()
    rules = tables.Rules(HALF_STARS, 1, KINDS, [], {})
    tables.HiveTables(spark, master.storage, "definitions", "derived/{}", 2, [load], rules).compute("sources")
    assert_rows(
        spark.table("sources").withColumn("loaded_at", sql.unix_millis("loaded_at")),
        (1, 0, load.id, "movies.csv", load.loaded_ms),
        (1, 1, load.id, 'it\'s "odd" \\ ${env:HOME} é.csv', load.loaded_ms),
    )


def test_which_events_win_and_which_are_excluded(run):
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
    events += [("u", "on the watchlist", 4, None, 1), ("banned", "a", 0, 1, 1), ("w", "merged", 0, 1, 1)]
    events += [("w", "dated ahead", 0, 9, 8 * 3_600_000), ("w", "dated ahead", 0, 2, 7)]
    dated = run(
        "dated_events",
        movie_aliases=[ALIASES, ("merged", "kept")],
        events=[
            f"{EVENTS}, load int, kind string, show string, received_ms long",
            *((*event, 1, None, None, 0) for event in events),
        ],
    )
    versioned = run("versioned_events", dated_events=dated.toArrow(), exclusions=exclusions)
    bans = ["user_id string, banned boolean", ("banned", True), ("u", False)]
    excluded = run("excluded_ratings", versioned_events=versioned.toArrow())
    assert_rows(excluded.select("user_id", "movie_id"), ("v", "higher wins a tie"))
    marked = run("marked_events", versioned_events=versioned.toArrow(), latest_bans=bans)
    assert_rows(marked.groupBy("user_id").count(), ("u", 9), ("v", 1), ("w", 3))
    assert_rows(
        run("winning_events", latest_marks=run("latest_marks").toArrow()),
        ("w", "kept", False, 256 + 1),
        ("w", "dated ahead", False, 7 * 256 + 2),
        ("u", "later wins", False, 2 * 256),
        ("u", "withdrawal wins a tie", False, 256 + 255),
        ("u", "higher wins a tie", False, 256 + 4),
        ("v", "higher wins a tie", False, 256 + 1),
        ("u", "later wins", True, 4 * 256),
    )


def test_user_history(run):
    rows = [("u", "a", 0, 1), ("u", "a", 0, 0), ("u", "b", 0, 2), ("u", "a", 1, 3), ("v", "a", 3, 4)]
    marks = run("latest_marks", versioned_events=["user_id string, movie_id string, section tinyint, mark long", *rows])
    history = run("user_history", latest_marks=marks.toArrow())
    assert_rows(
        history.select("user_id", "section", sql.size("marks"), sql.inline(sql.arrays_zip("movie_ids", "marks"))),
        ("u", "votes", 2, "a", 1),
        ("u", "votes", 2, "b", 2),
        ("u", "watches", 1, "a", 3),
        ("v", "dismissed", 1, "a", 4),
    )


def test_latest_votes(run):
    winners = [WINNERS, ("u", "a", False, 256_000 + 8), ("u", "b", False, 256 + 255), ("u", "c", True, 256)]
    assert_rows(run("latest_votes", winning_events=winners), ("u", "a", 8, 4.5, datetime.fromtimestamp(1, UTC)))


JANUARY, FEBRUARY, FIRST_DAY = date(1970, 1, 1), date(1970, 2, 1), date(1970, 2, 10)
VOTE_COUNTS = [
    "movie_id string, segment_id int, steps tinyint, month date, day date, votes long, total_steps long",
    ("a", None, 0, None, None, 1, 0),
    ("a", None, 9, None, None, 3, 27),
    ("a", 1, 9, None, None, 1, 9),
    ("a", 2, 9, None, None, 2, 18),
    ("a", None, None, JANUARY, None, 1, 9),
    ("a", None, None, FEBRUARY, None, 1, 9),
    ("a", None, None, FEBRUARY, FIRST_DAY, 2, 9),
]
PROFILES = (
    "user_id string, time_ms long, position long, age int, other map<string, string>, changes map<string, string>,"
    " gender string, occupation string, zip_code string, country string, load int, source int"
)


def test_profile_fields_and_segments(run):
    said = [
        ("lines", 1, 1, 30, {"PLAN": "z"}, None),
        ("lines", 1, 2, None, {"Plan": 'a "b" \\', "Year of Birth": "2003"}, None),
        ("event wins a tie", 1, 9, None, {"plan": "z", "age": "25-34"}, None),
        ("event wins a tie", 1, 1, None, None, {"plan": "1"}),
        ("cleared", 1, 1, None, None, {"plan": "null", "birth_year": "2003"}),
        ("cleared", 1, 2, None, None, {"plan": "true"}),
        ("cleared", 2, 3, 65, None, None),
    ]
    fields = run("profile_fields", user_profiles=[PROFILES, *((*row, *[None] * 4, 1, 0) for row in said)]).toArrow()
    assert {"birth_year": "2003", "plan": json.dumps('a "b" \\'), "age": "30"} == {
        row["field"]: row["value"] for row in fields.to_pylist() if row["user_id"] == "lines"
    }
    assert_rows(
        run("user_segments", profile_fields=fields),
        *[("lines", "plan", 'a "b" \\'), ("lines", "age", "under 18"), ("cleared", "age", "65 and over")],
        *[("event wins a tie", "plan", "1"), ("event wins a tie", "age", "25-34")],
    )


def test_vote_counts(run):
    moments = [(9, 1, 31, 23), (9, 2, 9, 23), (9, 2, 10, 0), (0, 2, 10, 23)]
    votes = [
        (user, "a", steps, datetime(1970, *at, tzinfo=UTC)) for user, (steps, *at) in zip("uvwx", moments, strict=True)
    ]
    members = [("u", "plan", "gold"), ("u", "age", "18-24"), ("v", "plan", "gold")]
    segments = run("segments", user_segments=["user_id string, field string, segment string", *members]).toArrow()
    latest = ["user_id string, movie_id string, steps tinyint, rated_at timestamp", *votes]
    assert_rows(run("vote_counts", latest_votes=latest, segments=segments), *VOTE_COUNTS[1:])
    by_segment = run("segment_counts", vote_counts=VOTE_COUNTS)
    assert_rows(by_segment, ("a", "age", "18-24", 9, 5.0, 1), ("a", "plan", "gold", 9, 5.0, 2))


def test_rating_counts_months_and_days(run):
    assert_rows(run("rating_counts", vote_counts=VOTE_COUNTS), ("a", 0, 0.5, 1), ("a", 9, 5.0, 3))
    assert_rows(run("movie_months"), ("a", JANUARY, 1, 5.0), ("a", FEBRUARY, 3, 3.5))
    assert_rows(run("movie_days"), ("a", FIRST_DAY, 2, 2.75))


COUNTS = ["movie_id string, steps tinyint, votes long", ("a", 1, 1), ("a", 3, 2), ("not listed", 9, 1)]
LISTED = [
    "movie_id string, title string, year int, genres array<string>, type string",
    ("a", "A", 1, [], "series"),
    ("b", "B", 2, [], "movie"),
]


@pytest.mark.parametrize(("counts", "expected"), [(COUNTS, (3, 1_666_666)), (COUNTS[:1], (0, 2_750_000))])
def test_site_average(run, counts, expected):
    assert_rows(run("site_average", rating_counts=counts, movies=LISTED), expected)


def test_movie_scores_and_movie_averages(run):
    scores = run("movie_scores", rating_counts=COUNTS, site_average=["votes long, mean_micro long", (9, 2_000_000)])
    assert {row.movie_id: row[1:] for row in scores.collect()} == {
        "a": ({1: 1, 3: 2}, 3, 5_000_000, 1.666666, 1.8),
        "not listed": ({9: 1}, 1, 5_000_000, 5.0, 3.0),
    }
    averages = run("movie_averages", movie_scores=scores.toArrow(), movies=LISTED)
    assert_rows(averages, ("a", "A", 1, [], 3, 5_000_000, 1.666666, 1.8, "series"))


def test_rankings(run):
    averages = [
        f"{AVERAGES}, type string",
        ("a", "A", 1, ["War"], 1, 5.0, 3.0, "movie"),
        ("b", "B", 2, [], 8, 4.5, 4.0, "movie"),
        ("s", "S", 3, ["War"], 9, 5.0, 5.0, "series"),
    ]
    assert_rows(
        run("rankings", movie_averages=averages),
        ("ALL", "a", "A", 1, 1, 5.0, 3.0, 1, 2),
        ("ALL", "b", "B", 2, 8, 4.5, 4.0, 2, 1),
        ("War", "a", "A", 1, 1, 5.0, 3.0, 1, 1),
    )
