"""Trakt, TMDB, Netflix and plain histories, each as one person's."""

import json
from typing import ClassVar

import pytest

from reelrank.data_prep.load.ingest import ingest
from reelrank.data_prep.options import ReadOptions
from reelrank.domain.errors import ReelrankError
from tests.data_prep.formats import test_personal_exports as personal
from tests.data_prep.formats.test_personal_exports import ME, my_events, my_votes
from tests.data_prep.support import MOVIELENS, SAMPLES, counts, stored, write, zipped

WATCHES = [
    {"movie_id": "2", "steps": None, "time_ms": 1_680_393_600_000},
    {"movie_id": "10", "steps": None, "time_ms": 1_680_480_000_000},
]
NETFLIX_RATINGS = "Profile Name,Title Name,Rating Type,Star Value,Thumbs Value,Device Model,Event Utc Ts\n"
TMDB = "TMDb ID,IMDb ID,Type,Name,Release Date,Season Number,Episode Number,Rating,Your Rating,Date Rated\n"


class TestTrakt(personal.PersonalSuite):
    format = "trakt"
    content = (
        "rated_at,type,title,year,trakt_rating,trakt_id,imdb_id,episode_imdb_id,episode_trakt_rating,rating\n"
        "2023-04-02T00:00:00Z,movie,Matrice,1999,8.6,481,tt0133093,,,9\n"
        "2023-04-03T00:00:00Z,movie,2001: A Space Odyssey,1968,7.9,38,,,,1\n"
    )
    bad_row = "2023-04-03T00:00:00Z,episode,Toy Story,1995,8.1,5,tt0114709,tt9999999,7.7,7"
    outranks = ("personal",)


class TestTmdb(personal.PersonalSuite):
    format = "tmdb-export"
    content = TMDB + (
        "603,,movie,Matrice,1999-03-31T00:00:00Z,,,8.2,9.0,2023-04-02T00:00:00Z\n"
        ",,movie,2001: A Space Odyssey,1968-04-02T00:00:00Z,,,8.1,1.0,2023-04-03T00:00:00Z\n"
    )
    bad_row = "862,,tv,Toy Story,1995-01-01T00:00:00Z,,,7,7,2023-04-03T00:00:00Z"
    outranks = ("personal",)


class TestNetflixRatings(personal.PersonalSuite):
    format = "netflix-own-ratings"
    content = NETFLIX_RATINGS + (
        "Kim,The Matrix,star,4,,TV,2023-04-02 00:00:00\nKim,2001: A Space Odyssey,thumb,0,2,TV,2023-04-03 00:00:00\n"
    )
    bad_row = "Kim,Toy Story,star,-1,0,TV,2023-04-03 00:00:00"
    expected: ClassVar = [WATCHES[0] | {"steps": 7}, WATCHES[1]]


class TestNetflixViewing(personal.PersonalSuite):
    format = "netflix-viewing"
    content = (
        "Profile Name,Start Time,Duration,Attributes,Title,Supplemental Video Type,Device Type\n"
        "Kim,2023-04-02 00:00:00,02:10:00,,The Matrix,,TV\nKim,2023-04-02 03:00:00,00:06:00,,Toy Story,TRAILER,TV\n"
        "Kim,2023-04-02 04:00:00,00:00:09,,Toy Story,,TV\nKim,2023-04-03 00:00:00,00:45:00,,2001: A Space Odyssey,,TV\n"
    )
    bad_row = "Kim,2023-04-03 05:00:00,00:45:00,,Dark: Season 1: Secrets,,TV"
    expected: ClassVar = WATCHES


class TestHistory(personal.PersonalSuite):
    format = "watch-history"
    content = 'Title,Date\n"The Matrix","2 Apr 2023"\n"2001: A Space Odyssey","3 Apr 2023"\n'
    bad_row = '"Dark: Season 1: Secrets","4 Apr 2023"'
    expected: ClassVar = WATCHES


def movie(title, **ids):
    return {"type": "movie", "movie": {"title": title, "year": 1995, "ids": {"trakt": 1} | ids}}


WHEN = "2023-04-02T10:00:00.000Z"
SHOW = {"title": "The Matrix", "year": 1999, "ids": {"trakt": 2, "imdb": "tt7000001", "tmdb": 603}}
EPISODE = {"type": "episode", "episode": {"title": "Toy Story", "ids": {"trakt": 3, "imdb": None}}, "show": SHOW}
TRAKT = {
    name: json.dumps(content)
    for name, content in {
        "ratings-movies.json": [{"rated_at": WHEN, "rating": 4} | movie("The Matrix", imdb="tt0133093")],
        "ratings-shows.json": [{"rated_at": WHEN, "rating": 9, "type": "show", "show": SHOW}],
        "watched-history-1.json": [
            {"id": number, "watched_at": WHEN, "action": "watch"} | what
            for number, what in enumerate([*[EPISODE] * 120, movie("Toys", tmdb=862)])
        ],
        "lists-watchlist.json": [{"rank": 1, "id": 8, "listed_at": WHEN} | movie("Toy Story")],
        "collection-movies.json": [{"id": 9, "collected_at": WHEN} | movie("Toy Story")],
        "lists-list-dull.json": [{"rank": 1, "id": 8, "listed_at": WHEN} | movie("The Matrix", imdb="tt0133093")],
        "notes.json": [{"id": 7, "title": "Note to self"}],
        "ratings-seasons.json": [],
        "user-profile.json": {"username": "me", "age": 30, "gender": "male"},
    }.items()
}


def test_trakts_zip_gives_votes_watches_and_the_watchlist_and_nothing_else(master, tmp_path):
    ingest(master, [MOVIELENS])
    report = ingest(master, [path := zipped(tmp_path / "trakt.zip", TRAKT)], ME)
    day = WHEN[:10]
    assert my_events(master) == [("rating", "2", 3, day), ("watch", "1", None, day), ("watchlist", "1", None, day)]
    assert sorted(report.skipped) == [f"{path}/{name}" for name in sorted(list(TRAKT)[4:])]
    assert (report.tallies["movies"].read, report.tallies["users"].read) == (0, 0)


def test_an_episode_does_not_rate_its_series(master, tmp_path):
    shows = write(tmp_path / "shows.csv", "id,title,type,imdb_id\ns,The Matrix,series,tt7000001\n")
    ingest(master, [shows])
    rows = [{"rated_at": WHEN, "rating": 10, "type": "show", "show": SHOW}, {"rated_at": WHEN, "rating": 2} | EPISODE]
    ingest(master, [write(tmp_path / "all.json", json.dumps(rows))], ME)
    assert my_votes(master) == [("s", 9)]


def test_with_a_user_no_file_adds_to_the_catalogue(master, tmp_path):
    ingest(master, [MOVIELENS])
    before = stored(master, "catalogue")
    plays = write(
        tmp_path / "plays.csv", "id,title,year,genres,runtime,watched_at\n77,Toy Story,1995,A,81,2023-04-02\n"
    )
    assert counts(ingest(master, [plays], ME), "watches") == (1, 1, 0, 0)
    for name in "shelf.csv", "movies.csv":
        with pytest.raises(ReelrankError, match="adds no movies"):
            ingest(master, [write(tmp_path / name, "id,title,year\n77,Toy Story,1995\n")], ME)
    assert stored(master, "catalogue") == before


def test_a_history_is_no_catalogue_without_a_user_either(master):
    with pytest.raises(ReelrankError, match="--user"):
        ingest(master, [SAMPLES / "exported/history-as-catalogue/trakt/watched-history-1.json"])


def test_a_catalogue_may_have_trakts_ids(master, tmp_path):
    path = write(tmp_path / "movies_metadata.csv", "id,title,genres,year,trakt_id,rating\n1,Up,Comedy,2009,7,PG\n")
    assert counts(ingest(master, [path]), "movies") == (1, 1, 0, 0)


def test_tmdbs_watchlist_is_known_by_its_name(master, tmp_path):
    path = write(tmp_path / "watchlist_2024.csv", TMDB + "862,,movie,Toys,1995-11-22T00:00:00Z,,,7.9,,\n")
    ingest(master, [MOVIELENS, path], ReadOptions(user="me", as_of_ms=0))
    assert my_events(master) == [("watchlist", "1", None, "1970-01-01")]


def test_a_bare_date_beside_other_columns_is_a_watch_only_in_a_history(master, tmp_path):
    content = "Title,Date,Note\nToy Story,2023-04-02,ok\n"
    assert counts(ingest(master, [MOVIELENS, write(tmp_path / "History.csv", content)], ME), "watches") == (1, 1, 0, 0)
    with pytest.raises(ReelrankError, match="no header with the columns needed"):
        ingest(master, [write(tmp_path / "wanted.csv", content)], ME)


def test_a_households_ratings_are_not_given_to_one_of_it(master, tmp_path):
    path = write(tmp_path / "Ratings.csv", TestNetflixRatings.content + "Lee,Toy Story,star,1,,TV,2023-04-03\n")
    with pytest.raises(ReelrankError, match="several profiles, such as 'Kim' and 'Lee'"):
        ingest(master, [MOVIELENS, path], ME)


def test_a_table_may_have_only_tmdb_ids(master, tmp_path):
    path = write(tmp_path / "mine.csv", "tmdbID,Rating10\n862,4\n999999,5\n")
    report = ingest(master, [MOVIELENS, path], ME)
    assert (my_votes(master), [film["tmdb_id"] for film in report.unmatched]) == ([("1", 3)], ["999999"])
