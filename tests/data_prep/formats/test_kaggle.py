import pytest

from reelrank.data_prep import text
from reelrank.data_prep.load.ingest import ingest
from tests.data_prep.formats.suite import FormatSuite
from tests.data_prep.support import SAMPLES, columns, read, stored, write


class TestMetadata(FormatSuite):
    format = "kaggle-metadata"
    file_name = "movies_metadata.csv"
    content = (
        "belongs_to_collection,id,imdb_id,original_title,overview,runtime,title\n"
        ',862,tt0114709,Toy Story,"Toys, ""alive"".",81.0,Toy Story\n'
        ",863,tt0120363,Toy Story 2,No overview found.,0.0,Toy Story 2\n"
        ",194,tt0211915,Amélie,Café life.,,Amélie\n"
    )
    bad_row = ",603,tt0133093,The Matrix,A hacker.,long,The Matrix"
    expected = (
        {"movie_id": None, "title": None, "imdb_id": "tt0114709", "overview": 'Toys, "alive".', "runtime": 81},
        {"imdb_id": "tt0120363", "overview": None, "runtime": None},
        {"imdb_id": "tt0211915", "overview": "Café life.", "runtime": None},
    )

    @pytest.mark.parametrize("line", [",1,tt0000001,Cut,Short", ",1,tt0000001,Long,Film,9999999999,Long"])
    def test_a_cut_row_or_an_endless_film_is_rejected(self, tmp_path, line):
        self.check(tmp_path / self.file_name, f"{self.content}{line}\n", rejects=1)


@pytest.mark.parametrize("block_length", [10, 100_000])
def test_line_breaks_repeats_and_missing_ids(master, monkeypatch, block_length):
    monkeypatch.setattr(text, "BLOCK_LENGTH", block_length)
    tally = ingest(master, [SAMPLES / "kaggle"]).tallies["movies"]
    assert (tally.read, tally.accepted, tally.duplicates) == (5, 3, 1)
    assert columns(stored(master, "catalogue"), "imdb_id", "overview", "runtime") == [
        ("tt0114709", 'Toys come alive.\nOne is "jealous", one is new.', 81),
        ("tt9999990", "An overview broken by a bare\nline break.", 68),
        ("tt0133093", "A hacker wakes up.", 136),
    ]
    assert columns(stored(master, "quarantine"), "position", "detail") == [(8, "the IMDb id is missing")]


@pytest.mark.parametrize(
    ("ids", "cells", "movie_id"),
    [("id", "949", None), ("id", "heat+1995", "heat+1995"), ("id,tmdb_id", "6,949", "6"), ("movieId,id", "6,949", "6")],
)
def test_a_table_like_kaggles_is_a_catalogue_only_with_ids_of_its_own(tmp_path, ids, cells, movie_id):
    header = f"{ids},imdb_id,title,original_title,genres,cast,overview,runtime"
    content = f"{header}\n{cells},tt0113277,Heat,Heat,Crime,Al,Cops,170\n"
    [row], _ = read(write(tmp_path / "movies_metadata.csv", content))
    assert (row["movie_id"], row["title"], row["runtime"]) == (movie_id, movie_id and "Heat", 170)


def test_numbers_are_its_own_ids_too_in_a_file_that_nothing_shows_to_be_kaggles(tmp_path):
    path = write(tmp_path / "films.csv", "id,imdb_id,title,original_title,overview,runtime\n6,tt1,Heat,Heat,Cops,170\n")
    assert columns(read(path)[0], "movie_id", "title") == [("6", "Heat")]
    assert columns(read(path, format="kaggle-metadata")[0], "movie_id", "tmdb_id") == [(None, "6")]


def test_credits_may_have_another_column_and_odd_spaces(tmp_path):
    content = """cast,crew,id,note\n"[{'name': 'Al'},\u00a0{'name': 'Bo'}] ",[],949,x\n"""
    accepted, _ = read(write(tmp_path / "credits.csv", content))
    assert columns(accepted, "tmdb_id", "cast") == [("949", ["Al", "Bo"])]
