import json
from typing import ClassVar

import pytest

from reelrank.data_prep.ingest import ingest
from reelrank.data_prep.matching import CatalogueIndex
from reelrank.data_prep.options import ReadOptions
from reelrank.data_prep.reading import FileReader
from reelrank.data_prep.recognition import open_data_files
from reelrank.domain.scale import Scale
from reelrank.domain.times import now_ms
from tests.data_prep.formats.suite import FormatSuite
from tests.data_prep.support import SAMPLES, columns, stored, write
from tests.data_prep.test_ingest import MOVIELENS, counts, run

ME = ReadOptions(user="me")
LETTERBOXD = "Date,Name,Year,Letterboxd URI,Rating\n"


def my_votes(master):
    return sorted(columns([row for row in stored(master, "events") if row["user_id"] == "me"], "movie_id", "steps"))


class PersonalSuite(FormatSuite):
    file_name = "ratings.csv"
    options: ClassVar = {"user": "me"}
    expected: ClassVar = [
        {"user_id": "me", "movie_id": "2", "steps": 8, "time_ms": 1_680_393_600_000},
        {"user_id": "me", "movie_id": "10", "steps": 0, "time_ms": 1_680_480_000_000},
    ]

    @pytest.fixture(autouse=True)
    def _home(self, master):
        self.master = master

    def read(self, path, **options):
        ingest(self.master, [MOVIELENS / "movies.csv", MOVIELENS / "links.csv"])
        catalogue = CatalogueIndex(self.master, self.master.manifest().loads)
        options = ReadOptions(**self.options, **options)
        with open_data_files([path], options) as ([file], _):
            batches = list(FileReader(file, options, None, now_ms(), catalogue).batches())
        return tuple([row for batch in batches for row in batch[side].to_pylist()] for side in (0, 1))


class TestImdb(PersonalSuite):
    format = "imdb-export"
    content = (
        "Const,Your Rating,Date Rated,Title,Year\n"
        "tt0133093,9,2023-04-02,Matrice,1999\ntt0062622,1,2023-04-03,2001: A Space Odyssey,1968\n"
    )
    bad_row = "tt9999999,5,2023-04-03,Toy Story,1995"


class TestLetterboxd(PersonalSuite):
    format = "letterboxd"
    content = LETTERBOXD + "2023-04-02,THE MATRIX,1999,x,4.5\n2023-04-03,2001 - A Space Odyssey,1968,x,0.5\n"
    bad_row = "2023-04-03,The Matrix,2021,x,3"


def test_an_export_finds_the_catalogue_of_its_own_run_and_lists_what_it_does_not(master):
    result = run(master, SAMPLES / "letterboxd", MOVIELENS, "--user", "me", "--json")
    assert my_votes(master) == [("2", 6), ("3", 4), ("4", 9)]
    assert columns(json.loads(result.stdout)["unmatched"], "line", "title", "reason") == [
        (5, "Emma", "ambiguous_title"),
        (6, "The Third Man", "unmatched_title"),
    ]


def test_it_needs_a_user_and_is_news_for_each(master):
    ingest(master, [MOVIELENS])
    assert "--user" in run(master, SAMPLES / "imdb-export").stderr
    reports = [ingest(master, [SAMPLES / "imdb-export"], ReadOptions(user=user)) for user in ("me", "you", "me")]
    assert list(map(counts, reports)) == [(4, 3, 0, 1), (4, 3, 0, 1), (4, 0, 4, 0)]
    assert my_votes(master) == [("2", 8), ("6", 0), ("9", 7)]


def test_no_match_is_no_refusal_and_a_later_catalogue_is_tried(master):
    assert counts(ingest(master, [SAMPLES / "imdb-export"], ME)) == (4, 0, 0, 4)
    cells = json.loads(stored(master, "quarantine")[0]["cells"])
    assert (cells["user_id"], cells["rating"], cells["date"]) == ("me", "4.5", "2023-04-02")
    ingest(master, [MOVIELENS])
    assert counts(ingest(master, [SAMPLES / "imdb-export"], ME)) == (4, 3, 0, 1)


def test_the_latest_title_counts_and_ratings_take_the_homes_scale(master, tmp_path):
    ingest(master, [MOVIELENS / "movies.csv", SAMPLES / "usage"])
    ingest(master, [write(tmp_path / "movies.csv", "movieId,title\n7,Emma on Television\n")])
    rows = "2023-04-02,Emma,1996,x,4\n2023-04-02,Le Fabuleux Destin d’Amelie Poulain,2001,x,2.5\n"  # noqa: RUF001
    ingest(master, [write(tmp_path / "ratings.csv", LETTERBOXD + rows)], ME)
    assert (my_votes(master), master.manifest().scale) == ([("3", 5), ("6", 8)], Scale(0, 10, 1))


def test_a_diary_is_read_only_if_named(master, tmp_path):
    write(tmp_path / "zip" / "ratings.csv", TestLetterboxd.content)
    diary = write(tmp_path / "zip" / "diary.csv", LETTERBOXD.strip() + ",Rewatch\n2023-04-02,Toy Story,1995,x,,Yes\n")
    assert ingest(master, [MOVIELENS, diary.parent], ME).skipped == [str(diary)]
    assert counts(ingest(master, [diary], ME), "watches") == (1, 1, 0, 0)
