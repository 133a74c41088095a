from reelrank.data_prep.load.ingest import ingest
from reelrank.data_prep.stored_catalogue import latest_movies
from tests.data_prep.formats.suite import SavedAgainSuite
from tests.data_prep.support import run, write


class TestBasics(SavedAgainSuite):
    format = "imdb-basics"
    file_name = "title.basics.tsv"
    separator = "\t"
    content = (
        "tconst|titleType|primaryTitle|originalTitle|isAdult|startYear|endYear|runtimeMinutes|genres\n"
        'tt0000011|movie|"Open|Öppen|0|2011|\\N|90|Drama,Crime\n'
        "tt0000012|tvEpisode|Pilot|Pilot|0|2011|\\N|20|Comedy\n"
        'tt0000013|tvMovie|"Gull"|"Gull"|0|\\N|\\N|\\N|\\N\n'
    ).replace("|", "\t")
    bad_row = "tt0000014\tmovie"
    expected = (
        {"movie_id": "tt0000011", "title": '"Open', "original_title": "Öppen", "genres": ["Crime", "Drama"]},
        {"imdb_id": "tt0000013", "year": None, "runtime": None, "genres": []},
    )


def test_a_film_that_the_catalogue_has_is_not_added_again(master, tmp_path):
    ingest(master, [write(tmp_path / "movies.csv", "movieId,title,imdbId\n1,Ajar (2010),11\n")])
    report = ingest(master, [write(tmp_path / "title.basics.tsv", TestBasics.content)])
    movies = latest_movies(master.storage, master.manifest().loads, ["title", "runtime"])
    assert {key: (movie["title"], movie.get("runtime")) for key, movie in movies.items()} == {
        "1": ("Ajar", 90),
        "tt0000013": ('"Gull"', None),
    }
    assert (report.tallies["movies"].read, report.skipped_lines) == (2, 1)


def test_other_types_come_when_asked_for(master, tmp_path):
    path = write(tmp_path / "title.basics.tsv", TestBasics.content + "tt15\ttvMiniSeries\tShow\t\t0\t2011\t\t\t\n")
    ingest(master, [path])
    assert "--types takes movie, series" in run(master, path, "--types", "serial").output
    assert run(master, path, "--types", "movie,series").exit_code == 0
    movies = latest_movies(master.storage, master.manifest().loads, ["type"])
    assert [movie["type"] for movie in movies.values()] == ["movie", "movie", "series"]
