"""Types, attributes and translated titles in catalogue files."""

import csv
import io
import json

import pytest

from reelrank.data_prep.options import ColumnChoices
from reelrank.data_prep.stored_catalogue import latest_movies
from tests.data_prep.formats.suite import SavedAgainSuite
from tests.data_prep.support import read, run, write

CATALOGUE = (
    "id,title,original_title,type,Age Rating,shops,Titel\n"
    "1,Seven Samurai,七人の侍,Film,16,DE|FR,Die sieben Samurai\n"
    "2,Dark,,tvSeries,,DE,\n"
    "3,Pilot,,Episode,0,,\n"
)
COLUMNS = ("attributes.age=Age Rating", "attributes.shops=shops", "titles.DE=Titel")


class TestMovieFacts(SavedAgainSuite):
    format = "movie-facts"
    file_name = "types.csv"
    content = "movieId,type\n1,series\n2,Film\n"
    bad_row = ",series"
    expected = ({"movie_id": "1", "type": "series", "title": None}, {"movie_id": "2", "type": "movie"})


def ingested(master, path, *columns):
    result = run(master, path, *(f"--column={column}" for column in columns))
    assert result.exit_code == 0, result.output
    fields = ["type", "original_title", "titles", "attributes"]
    return latest_movies(master.storage, master.manifest().loads, fields)


def test_a_catalogue_gives_them_and_a_later_file_changes_only_the_keys_that_it_has(master, tmp_path, caplog):
    caplog.set_level("INFO")
    path = write(tmp_path / "catalogue.csv", CATALOGUE)
    run(master, path)
    assert "--column 'attributes.age_rating=Age Rating'" in caplog.text
    assert list(ingested(master, path, "title_type=type", *COLUMNS).values()) == [
        {"movie_id": "1", "type": "movie", "original_title": "七人の侍"}
        | {"titles": {"de": "Die sieben Samurai"}, "attributes": {"age": 16, "shops": ["DE", "FR"]}},
        {"movie_id": "2", "type": "series", "attributes": {"shops": ["DE"]}},
        {"movie_id": "3", "type": "episode", "attributes": {"age": 0}},
    ]
    later = write(tmp_path / "later.csv", "movieId,shops,fr\n1,NO,Les Sept Samouraïs\n")
    first = ingested(master, later, "attributes.shops=shops", "titles.fr=fr")["1"]
    assert (first["attributes"], list(first["titles"])) == ({"age": 16, "shops": ["NO"]}, ["de", "fr"])
    assert ingested(master, path, "title_type=type", *COLUMNS)["1"]["attributes"]["shops"] == ["DE", "FR"]


@pytest.mark.parametrize(
    ("kind", "cells", "expected"),
    [
        ("", ["12", "6.0", "3,99", "-1", "", "N/A", "-"], [12, 6, 3.99, -1, None, None, None]),
        ("", ["12", "PG"], ["12", "PG"]),
        ("", ["007", "12"], ["007", "12"]),
        ("", ["1" * 16], ["1" * 16]),
        ("", ["TRUE", "no", "\\N"], [True, False, None]),
        ("", ["NO", "NA", "SE"], ["NO", "NA", "SE"]),
        ("", ["DE", "DE|FR", "[]", '["a, b"]', "{x,y}"], [["DE"], ["DE", "FR"], [], ["a, b"], ["x", "y"]]),
        ("", ["DE, FR", "IT"], [["DE", "FR"], ["IT"]]),
        ("", ["India, United States", "India"], [["India", "United States"], ["India"]]),
        ("", ["Warner Bros., Inc.", "Toho"], ["Warner Bros., Inc.", "Toho"]),
        ("", ["x" * 501, "x"], [None, "x"]),
        (":boolean", ["1", "0", "maybe"], [True, False, None]),
        (":text", ["12", "a|b"], ["12", "a|b"]),
    ],
)
def test_a_column_is_of_one_kind(tmp_path, kind, cells, expected):
    text = io.StringIO()
    csv.writer(text).writerows([["movieId", "title", "x"], *([n, "A", cell] for n, cell in enumerate(cells))])
    columns = ColumnChoices.parse([f"attributes.x{kind}=x"])
    accepted, _ = read(write(tmp_path / "movies.csv", text.getvalue()), columns=columns)
    assert repr([json.loads(row["attributes"] or "{}").get("x") for row in accepted]) == repr(expected)


def test_the_kind_is_that_of_the_whole_file(tmp_path):
    rows = "".join(f"{number},A,12\n" for number in range(500))
    path = write(tmp_path / "movies.csv", f"movieId,title,x\n{rows}last,A,PG\n")
    assert read(path, columns=ColumnChoices.parse(["attributes.x=x"]))[0][0]["attributes"] == '{"x":"12"}'


@pytest.mark.parametrize(
    ("column", "message"),
    [
        ("attributes.year=shops", "attributes.year needs a name"),
        ("attributes.a b=shops", "attributes.a b needs a name"),
        ("attributes.a:date=shops", "has no kind 'date'"),
        ("titles.german=Titel", "titles.german needs a language code"),
        ("attributes.age=Alter", "no file has a column 'Alter'"),
    ],
)
def test_a_bad_choice_is_explained(master, tmp_path, column, message):
    result = run(master, write(tmp_path / "catalogue.csv", CATALOGUE), "--column", column)
    assert (result.exit_code, message in result.output) == (1, True), result.output


def test_too_many_attributes_are_refused_whole(master, tmp_path):
    def load(movie_id, names):
        path = write(tmp_path / "a.csv", f"movieId,title,{','.join(names)}\n{movie_id},A{',2' * len(names)}\n")
        return run(master, path, *(f"--column=attributes.{name}={name}" for name in names))

    for movie_id in "abcd":
        assert load(movie_id, [f"{movie_id}{number}" for number in range(50)]).exit_code == 0
    assert "the movie a over 50 attributes" in load("a", ["b0"]).output
    assert "the catalogue over 200 attributes" in load("e", ["e0"]).output
    assert len(master.manifest().loads) == 4
