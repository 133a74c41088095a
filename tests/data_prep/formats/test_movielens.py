import pytest

from reelrank.data_prep.load.ingest import ingest
from reelrank.domain.errors import ReelrankError
from reelrank.domain.scale import Scale
from tests.data_prep.formats.suite import FormatSuite
from tests.data_prep.support import SAMPLES, columns, read, write

FLAGS = "|0" * 16


class TestDatRatings(FormatSuite):
    format = "movielens-dat-ratings"
    file_name = "ratings.dat"
    content = "1::122::5::838985046\n2::65133::0.5::838983525\n"
    bad_row = "3::122::838983525"
    expected = (
        {"user_id": "1", "movie_id": "122", "steps": 9, "time_ms": 838985046000},
        {"user_id": "2", "movie_id": "65133", "steps": 0, "time_ms": 838983525000},
    )


class Test10mMovies(FormatSuite):
    format = "movielens-10m-movies"
    file_name = "movies.dat"
    content = "1::Toy Story (1995)::Animation|Children\n73::Misérables, Les (1995)::Drama\n"
    bad_row = "3::Heat (1995)"
    expected = ({"title": "Toy Story", "genres": ["Animation", "Children"]}, {"title": "Les Misérables", "year": 1995})


class Test1mMovies(Test10mMovies):
    format = "movielens-1m-movies"
    content = Test10mMovies.content.replace("Children", "Children's")
    expected = ({"genres": ["Animation", "Children's"]}, {"title": "Les Misérables"})


class Test100kMovies(FormatSuite):
    format = "movielens-100k-movies"
    file_name = "u.item"
    content = f"1|Cérémonie, La (1995)|20-Dec-1996||http://x/?a|0|1{FLAGS}|1\n267|unknown||||1|0{FLAGS}|0\n"
    bad_row = f"3|Up (2009)||||0|x{FLAGS}|0"
    expected = (
        {"movie_id": "1", "title": "La Cérémonie", "year": 1995, "genres": ["Action", "Western"]},
        {"movie_id": "267", "title": "unknown", "year": None, "genres": []},
    )


class TestTweetedRatings(FormatSuite):
    format = "movietweetings-ratings"
    file_name = "ratings.dat"
    content = "1::0104257::0::1365029107\n2::10272386::10::1366576639\n"
    bad_row = "3::0104257::11::1366576639"
    expected = ({"movie_id": "0104257", "steps": 0}, {"movie_id": "10272386", "steps": 10})

    def test_it_sets_its_scale(self, master, tmp_path):
        ingest(master, [write(tmp_path / self.file_name, self.content)])
        assert master.manifest().scale == Scale(0, 10, 1)


class TestTweetedMovies(FormatSuite):
    format = "movietweetings-movies"
    file_name = "movies.dat"
    content = "0002844::Fantômas (1913)::Crime|Drama\n10272386::The Father (2020)::\n"
    bad_row = "0004936::The Bank (1915)"
    expected = (
        {"movie_id": "0002844", "imdb_id": "tt0002844", "title": "Fantômas", "genres": ["Crime", "Drama"]},
        {"movie_id": "10272386", "imdb_id": "tt10272386", "title": "The Father", "genres": []},
    )


@pytest.mark.parametrize("name", ["movielens-1m/movies.dat", "movielens-100k/u.item", "netflix/movie_titles.csv"])
@pytest.mark.parametrize("saved_as", ["utf-8", "utf-8-sig"])
def test_a_copy_saved_as_utf_8_is_never_garbled(tmp_path, name, saved_as):
    path = write(tmp_path / name, (SAMPLES / name).read_text("latin-1").encode(saved_as))
    with pytest.raises(ReelrankError, match="--encoding utf-8"):
        read(path)
    assert read(path, encoding="utf-8") == read(SAMPLES / name)


def test_an_excerpt_of_1m_that_does_not_show_its_edition_needs_a_flag(tmp_path):
    path = write(tmp_path / "movies.dat", "73::Misérables, Les (1995)::Drama\n".encode("latin-1"))
    with pytest.raises(ReelrankError, match="--encoding"):
        read(path)
    assert columns(read(path, format="movielens-1m-movies")[0], "title") == [("Les Misérables",)]


def test_folds_and_other_parts_are_skipped_in_a_folder_but_read_when_named(master, tmp_path):
    parts = {
        "ua.test": "9\t1\t3\t881250000\n",
        "u1.base.gz": "9\t1\t3\t881250000\n",
        "r1.train": "9::1::3::881250000\n",
        "tags.dat": "9::1::3::881250000\n",
        "ratings_small.csv": "userId,movieId,rating\n9,1,3\n",
    }
    for name, content in (parts | {"ratings.csv": "userId,movieId,rating,timestamp\n1,1,3,881250000\n"}).items():
        write(tmp_path / "set" / name, content)
    report = ingest(master, [tmp_path / "set"])
    assert (report.tallies["ratings"].read, report.skipped) == (1, [f"{tmp_path}/set/{name}" for name in sorted(parts)])
    assert ingest(master, [tmp_path / "set" / "ua.test"]).tallies["ratings"].accepted == 1
