"""No column that matters is dropped in silence, and the user can say what each one holds."""

import json

import pandas as pd
import pytest

from reelrank.data_prep.load.ingest import ingest
from reelrank.data_prep.split.prep import GENRES_FILE, prep
from reelrank.data_prep.stored_catalogue import titled_movies
from reelrank.domain.errors import ReelrankError
from tests.data_prep.support import MOVIELENS, columns, read, run, stored, votes, write

CLUB = "Who,Film ID,Verdict,Seen,Snacks\nann,1,4.5,25.12.2019,yes\n"
CHOICES = ["--column", "user=who", "--column", "rating=Verdict", "--column", "time=Seen"]


@pytest.mark.parametrize(
    ("content", "header", "field"),
    [
        ("user,movie,rating,n\n1,1,4,1577298600", "n", "date"),
        ('user,movie,tag,Exported\n1,1,fun,"Dec 25, 2019"', "Exported", "date"),
        ('{"user": 1, "movie": 1, "rating": 4, "loaded_at": "2019-12-25T18:30:00Z"}', "loaded_at", "date"),
        ("user,movie,rating,new rating\n1,1,4,5", "new rating", "rating"),
        ("movieId,imdbId,English title\n1,114709,Toy Story", "English title", "title"),
    ],
)
def test_a_column_that_matters_stops_the_load_until_it_is_settled(master, tmp_path, content, header, field):
    path = write(tmp_path / "file.txt", content)
    refusal = run(master, path)
    assert (refusal.exit_code, master.manifest().loads) == (1, [])
    assert f"{field}={header}" in refusal.stderr
    for settled in field, "ignore":
        result = run(master, path, "--column", f"{settled}={header}", "--dry-run", "--json")
        assert json.loads(result.stdout)["files"][0]["columns"][header] == (None if settled == "ignore" else field)


def test_ratings_beside_links_are_not_lost(master, tmp_path):
    path = write(tmp_path / "file.txt", "movieId,imdbId,Ann's score\n1,114709,4")
    assert "rating=Ann's score" in run(master, path).stderr


@pytest.mark.parametrize(
    "content",
    [
        "user,movie,rating,Gesehen\n1,1,4,25.12.2019",
        "user,movie,rating,release_date,vote_epoch\n1,1,4,1995-11-22,1577232000",
        'user,movie,tag,Entered\n1,1,fun,"Dec 25, 2019"',
        '{"user": 1, "movie": 1, "rating": 4, "meta": {"at": "2019-12-25T00:00:00Z"}}',
        "user,movie,rating,created_at,updated_at\n1,1,4,2001-01-01,2019-12-25\n2,1,4,2019-12-25,\n3,1,4,2019-12-25,NULL",
        "user,movie,rating,date,timestamp\n1,1,4,2019-12-25,\\N\n2,1,4,,1577232000",
    ],
)
def test_a_rows_time_is_the_only_one_or_the_first_that_it_has(tmp_path, content):
    accepted, rejected = read(write(tmp_path / "file.txt", content))
    assert ({row["time_ms"] for row in accepted}, rejected) == ({1577232000000}, [])


def test_of_two_unknown_times_neither_is_guessed(tmp_path):
    row = {"user": 1, "movie": 1, "rating": 4, "at": pd.Timestamp("2019-12-25"), "till": pd.Timestamp("2020-01-01")}
    pd.DataFrame([row]).to_parquet(path := tmp_path / "file.parquet")
    with pytest.raises(ReelrankError, match="'at' that looks like times"):
        read(path)


@pytest.mark.parametrize(
    "content",
    [
        "user,movie,rating,timestamp,date,exported\n1,1,4,1577298600,2019-12-25,2020-01-01",
        "user,movie,rating,average_rating,release_date,session_id,watch_time\n1,1,4,3.9,1995-11-22,1577298600,81",
        "id,title,genres,rating,vote_average,date_added\n1,Up,Comedy,PG,7.9,2019-12-25",
    ],
)
def test_other_columns_are_only_named(master, tmp_path, content):
    report = ingest(master, [path := write(tmp_path / "file.csv", content)])
    assert report.unused_columns[str(path)][-1] == content.split("\n")[0].split(",")[-1]


def test_a_catalogue_with_ratings_is_asked_about(master, tmp_path):
    path = write(tmp_path / "movies.csv", "movieId,title,genres,year,runtime,rating\n1,Up,Comedy,2009,96,8.3\n")
    assert "ignore=rating" in run(master, path.parent).stderr
    for flags in ["--format", "movies"], ["--column", "ignore=rating"]:
        assert "Movies: 1 read, 1 accepted" in run(master, path, *flags, "--dry-run").stdout


def test_a_dry_run_shows_the_columns_and_rows_that_the_load_then_stores(master, tmp_path):
    path = write(tmp_path / "club.csv", CLUB)
    assert "--column FIELD=HEADER" in run(master, path).stderr
    assert run(master, path, *CHOICES, "--dry-run").stdout.splitlines()[:7] == [
        f"{path} is read as ratings",
        "  Who     -> user_id",
        "  Film ID -> movie_id",
        "  Verdict -> rating",
        "  Seen    -> date",
        "  Snacks  -> (not used)",
        "  line 2: user_id=ann  movie_id=1  rating=4.5  time=2019-12-25T00:00:00.000Z",
    ]
    run(master, path, *CHOICES)
    assert votes(stored(master, "events")) == [("ann", "1", 8, 1577232000000)]


def test_a_choice_beats_a_synonym(master, tmp_path):
    path = write(tmp_path / "r.csv", "user,movie,rating (old),rating (new),timestamp,Seen\n1,1,1,5,100,2019-12-25\n")
    run(master, path, "--column", "rating=Rating (new)", "--column", "date=seen")
    assert columns(stored(master, "events"), "steps", "time_ms") == [(9, 1577232000000)]


@pytest.mark.parametrize(
    ("choice", "cause"),
    [("rating", "FIELD=HEADER"), ("mood=x", "no field"), ("date=Sean", "'Sean'"), ("ignore=x", "'x'")],
)
def test_a_choice_that_is_not_followed_is_an_error(master, choice, cause):
    result = run(master, MOVIELENS, "--column", choice)
    assert (result.exit_code, cause in result.stderr) == (1, True)


def test_titles_beside_ratings_name_only_the_movies_that_have_none(master, tmp_path):
    rows = ["1,1,4,1,Other", "1,new,4,1,Up (2009)", "2,new,4,1,Up (2009)", "1,odd,4,1,Loved it", "2,odd,4,1,Dull"]
    path = write(tmp_path / "merged.csv", "\n".join(["userId,movieId,rating,timestamp,title", *rows]))
    ingest(master, [MOVIELENS / "movies.csv", path])
    titles = {key: movie["title"] for key, movie in titled_movies(master.storage, master.manifest().loads).items()}
    assert (titles["1"], titles["new"], "odd" in titles) == ("Toy Story", "Up", False)
    prep([path], 0, tmp_path / "out")
    assert "new,Up (2009)" in (tmp_path / "out" / GENRES_FILE).read_text()
