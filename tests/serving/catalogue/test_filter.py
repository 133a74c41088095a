import random
import re
from types import SimpleNamespace

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from msgspec.structs import replace

from reelrank.domain.movies import Movie
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.scores import Scores
from reelrank.serving.catalogue.filter import BadFilter, parse_filter
from reelrank.serving.catalogue.movie_fields import MovieFields
from reelrank.serving.catalogue.movie_table import MovieTable, Selection
from reelrank.serving.schema.movie_rows import Counts
from tests.support.films import MOVIES

TEXTS = ["DE", "FR", "de", "O'Hara", "Émile", "10"]
NUMBERS = [-1, 0, 1, 2.5, 6, 12, 10**15]
SCALARS = {
    "type": ["movie", "series", "episode"],
    "year": [1990, 1999, 2005],
    "runtime": [20, 90, 150],
    "votes": [0, 1, 7],
    "average": [0.5, 3.3, 4.225],
    "age": NUMBERS,
    "country": TEXTS,
    "free": [True, False],
}
LISTS = {"genre": ["War", "Horror", "Comedy"], "tag": ["gore", "heist"], "person": ["Ann", "Bo", "Cy"], "shops": TEXTS}
ATTRIBUTES = "age", "country", "free", "shops"
TEXT_LIST = pa.list_(pa.string())
SCHEMA = pa.schema(
    {"id": pa.int32(), "hidden": pa.bool_(), "type": pa.string(), "country": pa.string(), "free": pa.bool_()}
    | dict.fromkeys(["year", "runtime", "votes", "average", "age"], pa.float64())
    | dict.fromkeys(LISTS, TEXT_LIST)
)


def random_row(rng, number):
    """The first has every attribute, so that no name is unknown."""
    row = {name: rng.choice(values) for name, values in SCALARS.items()}
    row |= {name: rng.sample(values, rng.randrange(3)) for name, values in LISTS.items()}
    row |= {name: None for name in ("year", "runtime", *ATTRIBUTES) if number and rng.random() < 0.3}
    return row | {"id": number, "hidden": rng.random() < 0.1, "average": row["average"] if row["votes"] else None}


def as_movie(row):
    return Movie(
        str(row["id"]),
        "Film",
        row["year"],
        row["genre"],
        runtime=row["runtime"],
        directors=row["person"][:1],
        cast=row["person"][1:],
        tags=row["tag"],
        hidden=row["hidden"],
        type=row["type"],
        attributes={name: row[name] for name in ATTRIBUTES if row[name] is not None},
    )


def as_counts(row):
    return Counts([0] * 10, Scores(row["votes"], round(row["average"] * 1e6), 0) if row["votes"] else None)


def literal(value):
    return "'{}'".format(value.replace("'", "''")) if isinstance(value, str) else str(value)


def random_term(rng):
    """As a filter has it, and as DuckDB does. They differ only for lists."""
    name, values = rng.choice([*SCALARS.items(), *LISTS.items()])
    values = [*values, "nowhere"] if isinstance(values[0], str) else values
    one, some = literal(rng.choice(values)), ", ".join(map(literal, rng.sample(values, 2)))
    if name in SCALARS:
        operators = ["=", "!=", "<>", "<", "<=", ">", ">="]
        tests = [f"IN ({some})", f"not in ({some})", "IS NULL", "is not null", *(f"{op} {one}" for op in operators)]
        return (f"{rng.choice([name, name.upper()])} {rng.choice(tests + [''] * 4 * (name == 'free'))}",) * 2
    is_missing = f"{name} IS NULL" if name in ATTRIBUTES else f"len({name}) = 0"
    test, sql = rng.choice(
        [
            (f"= {one}", f"list_contains({name}, {one})"),
            (f"!= {one}", f"NOT list_contains({name}, {one})"),
            (f"IN ({some})", f"list_has_any({name}, [{some}])"),
            (f"NOT IN ({some})", f"NOT list_has_any({name}, [{some}])"),
            ("IS NULL", is_missing),
            ("IS NOT NULL", f"NOT {is_missing}"),
        ]
    )
    return f"{name} {test}", f"({sql})"


def random_filter(rng, depth=4):
    """Brackets are as likely as not, so the two must also agree on what binds more tightly."""
    if not depth or rng.random() < 0.2:
        return random_term(rng)
    shape = rng.choice(["{} AND {}", "{} or {}", "({} OR {})", "({} and {})", "NOT {}", "not ({})"])
    parts = random_filter(rng, depth - 1), random_filter(rng, depth - 1)
    return tuple(shape.format(*sides) for sides in zip(*parts, strict=True))


def table_of(*movies):
    return MovieTable.without_votes(SimpleNamespace(scale=HALF_STARS, shards=1), MovieFields(movies))


def passing(table, text):
    return table.passing(parse_filter(text)).nonzero()[0].tolist()


def test_duckdb_agrees_on_which_movies_pass_before_and_after_edits():
    rng, database, telling = random.Random(0), duckdb.connect(), 0
    for _ in range(4):
        table, rows, earlier = table_of(), {}, []
        for numbers in range(40), [3, 4, 40, 41], [17], rng.sample(range(42), 20):
            changed = {number: random_row(rng, number) for number in numbers}
            counts = {str(number): as_counts(row) for number, row in changed.items()}
            table, rows = table.changed(table.steps, counts, {}, map(as_movie, changed.values())), rows | changed
            database.register("movies", pa.Table.from_pylist(list(rows.values()), SCHEMA))
            filters = [random_filter(rng) for _ in range(40)]
            conditions = [
                f"NOT hidden AND ({sql})" + ("" if "type" in text.lower() else " AND type = 'movie'")
                for text, sql in filters
            ]
            selected = ", ".join(f"list(id) FILTER ({condition})" for condition in conditions)
            [answers] = database.sql(f"SELECT {selected} FROM movies").fetchall()
            earlier += [(table, text, sorted(ids or [])) for (text, _), ids in zip(filters, answers, strict=True)]
        for table, text, expected in earlier:  # only now, so that an edit that changed an earlier table would show
            assert passing(table, text) == expected, text
            telling += 0 < len(expected) < 30
    assert telling > 400


FILM = Movie("1", "Film", 1999, ["War"], cast=["Zoë Lee"], tags=["Heist"], attributes={"age": 12, "shops": ["DE"]})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("year > 1990 AND agee <= 12", "at character 17: 'agee' is no field, and no movie has such an attribute. Did"),
        ("year = 0 AND (age = 'old')", "at character 15: age is a number, and cannot be compared with text"),
        ("votes = true", "at character 1: votes is a number, and cannot be compared with true or false"),
        ("NOT age", "at character 5: age is a number"),
        ("shops IN ('DE', 1)", "at character 1: the values for shops mix text and a number"),
        ("shops > 'DE'", "at character 1: shops is a list, so it takes =, != or IN, and not >"),
        ("genre = War", "at character 7: cannot read '= War'. A comparison is a name, one of"),
        ('genre = "War"', "at character 7: cannot read '= \"War\"'. A comparison"),
        ("genre = 'War", 'at character 7: cannot read "= \'War". A comparison'),
        ("age = 12abc", "at character 5: cannot read '= 12abc'"),
        ("age = NULL", "at character 5: cannot read '= NULL'. Ask for a missing value with IS NULL"),
        ("age IS 1", "at character 5: cannot read 'IS 1'. IS takes NULL or NOT NULL"),
        ("age NOT IN (1 2)", "at character 5: cannot read 'NOT IN (1 2)'. IN takes values in brackets"),
        ("age IN (" + "1234567, " * 200, "at character 5: cannot read 'IN (1234567, 1234567'. IN takes"),
        ("(age = 1", "at character 9: expected a closing bracket, but the filter ends"),
        ("age = 1 OR", "at character 11: expected a term, but the filter ends"),
        ("age = 1 ANDage = 2", "at character 9: expected AND or OR, and not 'ANDage = 2'"),
        ("age = 1; DROP TABLE movies", "at character 8: cannot read '; DROP TABLE movies'"),
        ("age = 1" + " " * 1994, "may have up to 2,000 characters"),
        (" OR ".join(["age = 1"] * 51), "at character 551: there may be up to 50 terms"),
        ("(" * 21 + "age = 1" + ")" * 21, "may have up to 20 brackets and NOTs"),
        ("(" * 990 + "age = 1" + ")" * 990, "may have up to 20 brackets and NOTs"),
        ("NOT " * 490 + "age = 1", "may have up to 20 brackets and NOTs"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_is_named_with_its_place(text, message):
    table = table_of(FILM)
    with pytest.raises(BadFilter, match=f"^filter {re.escape(message)}"):
        passing(table, text)


def test_what_is_at_the_limits_and_in_other_letters_passes():
    table = table_of(FILM)
    for text in (
        "(" * 20 + "age = 12" + ")" * 20,
        " OR ".join(["age = 12"] * 50),
        f"age < 1{'0' * 1900} AND votes > -1e999",
        "genre = 'wAR' AND tag = ' HEIST' AND person = 'zoe lee' AND type = 'Movie'",
        "age=1.2E1 AND(shops\nNOT\tIN('it''s, (a) 1','OR'))AND NOT(year IS\nNULL)",
        " ",
    ):
        assert passing(table, text) == [0]


def test_an_attribute_may_differ_in_kind_and_goes_with_its_last_value():
    ages = [1, True, "PG", ["PG", "12"]]
    movies = [Movie(str(number), "Film", attributes={"age": age}) for number, age in enumerate(ages)]
    table = table_of(*movies)
    texts = "age = 1", "age", "age = 'PG'", "age < 'Q'", "NOT age = 2", "age IS NULL"
    assert [passing(table, text) for text in texts] == [[0], [1], [2, 3], [2], [0], []]
    table = table.changed(table.steps, {}, {}, [replace(movies[0], attributes={"age": True})])
    assert passing(table, "age") == [0, 1]
    table = table.changed(table.steps, {}, {}, [replace(movie, attributes={}) for movie in movies])
    with pytest.raises(BadFilter, match="no movie has such an attribute"):
        passing(table, "age IS NULL")


def test_an_edit_reads_no_other_movie_and_shares_the_other_columns(monkeypatch):
    fields, read = MovieFields([FILM, *MOVIES[1:]]), set()
    all_tags = Movie.all_tags
    monkeypatch.setattr(Movie, "all_tags", lambda movie: read.add(movie.movie_id) or all_tags(movie))
    edited = fields.changed([replace(FILM, tags=["gore"])])
    assert read == {"1"}
    columns = [(name, kind, column) for name, kinds in edited.columns.items() for kind, column in kinds.items()]
    assert [name for name, kind, column in columns if column is not fields.columns[name][kind]] == ["tag"]


@pytest.mark.parametrize("from_top", [True, False])
def test_a_first_page_is_the_same_wherever_in_the_ordering_its_movies_are(from_top):
    places = np.random.default_rng(0).permutation(1000)
    for entries in [], range(0, 1000, 3), range(300), range(700, 1000), [0, 999], [0, 1, *range(500, 900), 999]:
        (is_chosen := np.zeros(1000, bool))[places[list(entries)]] = True
        expected = sorted(entries, reverse=from_top)
        for count in 1, 5, 400:
            assert Selection(places, is_chosen).leading(count, from_top=from_top).tolist() == expected[:count]
