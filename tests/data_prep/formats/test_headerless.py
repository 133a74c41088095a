import pytest

from reelrank.domain.errors import ReelrankError
from tests.data_prep.formats.suite import FormatSuite
from tests.data_prep.support import read, write


class TestThreeColumns(FormatSuite):
    format = "headerless"
    file_name = "ratings.txt"
    content = "501,1,1\nann,tt0133093,4.5\n"
    bad_row = "502,1,4,5"
    expected = (
        {"user_id": "501", "movie_id": "1", "steps": 1, "time_ms": None},
        {"user_id": "ann", "movie_id": "tt0133093", "steps": 8, "time_ms": None},
    )

    def test_the_flag_reads_a_file_whose_first_row_is_bad(self, tmp_path):
        self.check(tmp_path / self.file_name, "9,9,good\n" + self.content, rejects=1, format=self.format)


class TestUData(FormatSuite):
    format = "headerless"
    file_name = "u.data"
    content = "196\t242\t3\t881250949\n186\t302\t4,5\t1998-04-04 19:22:22\n"
    bad_row = "22\t377\t1"
    expected = (
        {"user_id": "196", "movie_id": "242", "steps": 5, "time_ms": 881250949000},
        {"user_id": "186", "movie_id": "302", "steps": 8, "time_ms": 891717742000},
    )


@pytest.mark.parametrize(
    "content",
    [
        "what,who,verdict\n1,501,4\n2,501,3\n",
        "501,1,4,5\n502,1,3,5\n",
        "501,1,881250949,4\n",
        "1,0114709,862\n2,0113497,8844\n",
        "1,Toy Story,4\n",
        "501,1,4,881250949,7\n",
    ],
    ids=["unknown header", "decimal commas", "time first", "links", "titles", "five columns"],
)
def test_look_alikes_are_refused(tmp_path, content):
    with pytest.raises(ReelrankError, match="no header"):
        read(write(tmp_path / "file.csv", content))
