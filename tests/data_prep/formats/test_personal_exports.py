import json
from typing import ClassVar

import pytest

from reelrank.data_prep.detect.data_files import open_data_files
from reelrank.data_prep.load.ingest import ingest
from reelrank.data_prep.options import ReadOptions
from reelrank.data_prep.validate.matching import stored_matcher
from reelrank.data_prep.validate.row_reader import FileReader
from reelrank.domain.errors import ReelrankError
from reelrank.domain.events import TYPES
from reelrank.domain.scale import Scale
from reelrank.domain.times import format_timestamp, now_ms
from tests.data_prep.formats.suite import SavedAgainSuite
from tests.data_prep.support import MOVIELENS, SAMPLES, columns, counts, run, stored, write, zipped

ME = ReadOptions(user="me")
LETTERBOXD = "Date,Name,Year,Letterboxd URI,Rating\n"


def my_votes(master):
    return sorted(columns([row for row in stored(master, "events") if row["user_id"] == "me"], "movie_id", "steps"))


class PersonalSuite(SavedAgainSuite):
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
        catalogue = stored_matcher(self.master, self.master.manifest().loads)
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
    outranks = ("personal",)


class TestLetterboxd(PersonalSuite):
    format = "letterboxd"
    content = LETTERBOXD + "2023-04-02,THE MATRIX,1999,x,4.5\n2023-04-03,2001 - A Space Odyssey,1968,x,0.5\n"
    bad_row = "2023-04-03,The Matrix,2021,x,3"
    outranks = ("personal",)


class TestMovieLens(PersonalSuite):
    format = "movielens-export"
    content = (
        "movie_id,imdb_id,tmdb_id,rating,average_rating,title\n"
        "1,133093,,4.5,4.1,Matrice\n2,,,0.5,4,2001: A Space Odyssey (1968)\n"
    )
    bad_row = "3,9999999,,3,3.9,Toy Story (1995)"
    expected: ClassVar = [{"movie_id": "2", "steps": 8}, {"movie_id": "10", "steps": 0}]
    outranks = ("personal", "links")


class TestAnyTable(PersonalSuite):
    format = "personal"
    content = (
        'Film,My score,Seen on,Notes\nMatrix,4.5,2 April 2023,"Yes, again"\n2001: a space odyssey,0.5,"Apr 3, 2023",\n'
    )
    bad_row = "Toy Story,great,2023-04-03,"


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


def my_events(master):
    mine = (row for row in stored(master, "events") if row["user_id"] == "me")
    return sorted(
        (TYPES[row["type"]].value, row["movie_id"], row["steps"], format_timestamp(row["time_ms"])[:10]) for row in mine
    )


FILMS = "Date,Name,Year,Letterboxd URI\n"
DIARY = LETTERBOXD.strip() + ",Rewatch,Tags,Watched Date\n"
LETTERBOXD_ZIP = {
    "ratings.csv": LETTERBOXD + "2023-04-02,The Matrix,1999,a,3\n2023-04-02,Not Here,1999,b,3\n",
    "diary.csv": DIARY + "2023-04-02,The Matrix,1999,c,5,,,2023-04-02\n2023-05-01,Amélie,2001,d,2,,,\n",
    "watched.csv": FILMS + "2023-04-05,Toy Story,1995,e\n",
    "watchlist.csv": FILMS + "2023-04-05,Toy Story,1995,e\n",
    "reviews.csv": LETTERBOXD.strip() + ",Rewatch,Review,Tags,Watched Date\n2024-01-01,The Matrix,1999,c,1,,Bad,,\n",
    "deleted/diary.csv": DIARY + "2024-01-01,Toy Story,1995,f,1,,,2024-01-01\n",
    "likes/films.csv": FILMS + "2023-04-05,The Father,2020,g\n",
    "profile.csv": "Date Joined,Username,Given Name,Email Address,Location\n2020-01-01,me,Ann,a@example.com,Oslo\n",
}


def test_a_letterboxd_zip_is_read_whole(master, tmp_path):
    path = zipped(tmp_path / "letterboxd.zip", LETTERBOXD_ZIP)
    report = ingest(master, [MOVIELENS, path], ME)
    assert my_events(master) == [
        ("rating", "2", 5, "2023-04-02"),
        ("rating", "3", 3, "2023-05-01"),
        ("watch", "1", None, "2023-04-05"),
        ("watch", "2", None, "2023-04-02"),
        ("watchlist", "1", None, "2023-04-05"),
    ]
    assert report.skipped == [f"{path}/{name}" for name in sorted(list(LETTERBOXD_ZIP)[4:])]
    assert ingest(master, [path], ME).load is None
    with pytest.raises(ReelrankError, match=r"watched\.csv or watchlist\.csv"):
        ingest(master, [write(tmp_path / "films.csv", LETTERBOXD_ZIP["likes/films.csv"])], ME)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        (
            "list.csv",
            "Position,Const,Created,Title,Your Rating,Date Rated\n"
            "1,tt0114709,2020-01-01,Toy Story,,\n2,tt0133093,2020-01-02,The Matrix,7,2021-03-04\n",
            [("rating", "2", 6, "2021-03-04"), ("watchlist", "1", None, "2020-01-01")],
        ),
        ("list.csv", "Position,Const,Created\n1,tt0114709,2020-01-01\n", [("watchlist", "1", None, "2020-01-01")]),
        (
            "movielens-wishlist.csv",
            "movie_id,imdb_id,tmdb_id,average_rating,title\n9,114709,862,3.9,Toy Story (1995)\n",
            [("watchlist", "1", None, "1970-01-01")],
        ),
    ],
)
def test_the_unrated_films_of_a_list_go_on_the_watchlist(master, tmp_path, name, content, expected):
    ingest(master, [MOVIELENS, write(tmp_path / name, content)], ReadOptions(user="me", as_of_ms=0))
    assert my_events(master) == expected


@pytest.mark.parametrize(
    "content",
    [
        "Title,Rating10\nToy Story,4\nThe Matrix,5",
        "imdb link;Rating (out of 10)\nhttps://www.imdb.com/title/tt0114709/;4\n133093;5,0",
        "Movie,Score\nToy Story,4/10\nThe Matrix,5 / 10\nAmélie,4/5",
        "Name,Stars\nToy Story,★★\nThe Matrix,★★½\nAmélie,\nEmma,\nBabylon 5,-",
        "Title,Rating,My Rating\nToy Story,8.3,2\nThe Matrix,8.7,2.5",
        "Title,Grade\nToy Story,40\nThe Matrix,52",
        "Title,Rating\nToy Story,4\nThe Matrix,5\nNot Here,9\nNor This,7",
        "Title,Rating\nToy Story,4\nThe Matrix,5\nNot Here,8",
        "SIMKL_ID,Title,Rating\n1,Toy Story,4\n2,The Matrix,5",
    ],
)
def test_a_table_shows_its_own_scale(master, tmp_path, content):
    ingest(master, [MOVIELENS, write(tmp_path / "mine.csv", content)], ME)
    assert my_votes(master) == [("1", 3), ("2", 4)]


@pytest.mark.parametrize(
    ("site", "ratings"), [(MOVIELENS, [*[4] * 150, 8]), (MOVIELENS, [9, 12, 16]), (SAMPLES / "usage", [4, 5])]
)
def test_a_scale_that_the_cells_do_not_settle_is_not_guessed(master, tmp_path, site, ratings):
    ingest(master, [site])
    path = write(tmp_path / "mine.csv", "Title,Rating\n" + "".join(f"Toy Story,{rating}\n" for rating in ratings))
    with pytest.raises(ReelrankError, match="--scale"):
        ingest(master, [path], ME)
    assert counts(ingest(master, [path], ReadOptions(user="me", scale=Scale(1, 20, 1))))[0] == len(ratings)


def test_a_missing_date_is_rejected_unless_one_is_given(master, tmp_path):
    path = write(tmp_path / "mine.csv", "Title,Rating,Date\nToy Story,4,\n")
    with pytest.raises(ReelrankError, match="--as-of"):
        ingest(master, [MOVIELENS, path], ME)
    ingest(master, [MOVIELENS, path], ReadOptions(user="me", as_of_ms=0))
    assert my_events(master) == [("rating", "1", 7, "1970-01-01")]


def test_several_peoples_ratings_are_not_given_to_one(master, tmp_path):
    with pytest.raises(ReelrankError, match="no header"):
        ingest(master, [write(tmp_path / "club.csv", "Member,Title,Rating\nAnn,Up,4\nBob,Up,2\n")], ME)


def test_without_a_user_an_export_changes_no_link_and_a_stray_table_is_skipped(master, tmp_path):
    with pytest.raises(ReelrankError, match="--user"):
        ingest(master, [write(tmp_path / "mine.csv", TestMovieLens.content)])
    stray = write(tmp_path / "set" / "top.csv", "Title,Rating\nUp,8.3\n")
    assert ingest(master, [MOVIELENS, stray.parent]).skipped == [str(stray)]
