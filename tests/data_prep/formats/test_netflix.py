import pytest

from reelrank.data_prep import text
from reelrank.data_prep.detect.data_files import MOST_SEPARATE_FILES
from reelrank.data_prep.load.ingest import ingest
from reelrank.domain.errors import ReelrankError
from tests.data_prep.formats.suite import FormatSuite, SavedAgainSuite
from tests.data_prep.support import columns, read, stored, write


class TestTitles(FormatSuite):
    format = "netflix-titles"
    file_name = "movie_titles.csv"
    content = '1,1987,Planes, Trains and Automobiles\n2,NULL,Y Tu Mamá\n3,2006,300\n4,1997,"Me, Too",,\n'
    bad_row = "5,2001"
    expected = (
        {"movie_id": "1", "title": "Planes, Trains and Automobiles", "year": 1987, "genres": None},
        {"movie_id": "2", "title": "Y Tu Mamá", "year": None},
        {"movie_id": "3", "title": "300", "year": 2006},
        {"movie_id": "4", "title": "Me, Too", "year": 1997},
    )


class TestRatings(FormatSuite):
    format = "netflix-ratings"
    file_name = "combined_data_1.txt"
    content = "1:\n501,3,2005-09-06\n2:\n3:\n502,5,2005-05-13\n"
    bad_row = "503,4"
    expected = (
        {"user_id": "501", "movie_id": "1", "steps": 5, "time_ms": 1125964800000},
        {"user_id": "502", "movie_id": "3", "steps": 9, "time_ms": 1115942400000},
    )

    @pytest.mark.parametrize("block_length", [1, 9, 25])
    def test_a_heading_holds_across_blocks(self, tmp_path, monkeypatch, block_length):
        monkeypatch.setattr(text, "BLOCK_LENGTH", block_length)
        self.check(tmp_path / self.file_name, self.content)

    def test_rows_under_a_damaged_heading_go_to_no_other_movie(self, tmp_path):
        [row] = self.check(tmp_path / self.file_name, self.content + "4?:\n503,1,2005-05-13\n", rejects=1)
        assert row["reason"] == "bad_movie_id"


@pytest.mark.parametrize("content", ["1:\n30878\n2647871\n", "1:\n1046323,2005-12-19\n"])
def test_probe_and_qualifying_are_not_ratings(tmp_path, content):
    with pytest.raises(ReelrankError, match="known format"):
        read(write(tmp_path / "held_out.txt", content))


def test_ratings_of_a_movie_numbered_like_a_year_are_not_titles(tmp_path):
    accepted, _ = read(write(tmp_path / "r.txt", "1,1987,4,2005-09-06T10:00:00Z\n"))
    assert columns(accepted, "user_id", "movie_id") == [("1", "1987")]


def test_a_crowd_of_files_is_read_as_one(master, tmp_path):
    movies = range(1, MOST_SEPARATE_FILES + 2)
    for movie in movies:
        content = f"{movie}:\n{movie + 500},3,2005-09-06"
        write(tmp_path / "set" / f"mv_{movie:07}.txt", [content, f"\ufeff{content}\r\n"][movie % 2])
    assert ingest(master, [tmp_path / "set"]).tallies["ratings"].read == len(movies)
    assert set(columns(stored(master, "events"), "movie_id", "user_id")) == {(str(n), str(n + 500)) for n in movies}
    assert [source.name for source in master.manifest().loads[0].sources] == [f"{tmp_path}/set/mv_0000*"]
    assert ingest(master, [tmp_path / "set"]).load is None


class TestTitlesUnderAHeader(SavedAgainSuite):
    format = "netflix-titles"
    file_name = "movie_titles.txt"
    content = "movie_id,year_produced,title\n2,NULL,Y Tu Mamá\n3,2006,300\n"
    bad_row = "5,2001"
    expected = TestTitles.expected[1:3]
    outranks = ("movies",)

    @pytest.mark.parametrize(("encoding", "flag"), [("latin-1", None), ("latin-1", "cp1252"), ("utf-8", None)])
    def test_commas_stay_in_a_title(self, tmp_path, encoding, flag):
        content = 'MovieID, YearOfRelease, Title\n1,1954,20,000 Cafés, or So\n2,1997,"Me, Too"\n'
        accepted, _ = read(write(tmp_path / self.file_name, content.encode(encoding)), encoding=flag)
        assert columns(accepted, "title", "year") == [("20,000 Cafés, or So", 1954), ("Me, Too", 1997)]
