"""A file that is ingested again, with options that may change how it is read."""

import pytest

from reelrank.warehouse.master.compaction import compact
from tests.data_prep.support import HEADER, columns, run, stored, write
from tests.support.loading import load

DATED = HEADER + "1,1,4,03/04/2019\n2,1,2,05/06/2019\n"
UNDATED = "user,movie,rating\n1,1,5\n1,1,2\n"
TWO_RATINGS = "user,movie,rating,story,timestamp\n1,1,5,3,100\n"
TAGS = "userId,movieId,tag,timestamp\n1,1,café,03/04/2019\n"


@pytest.mark.parametrize(
    ("content", "first", "second"),
    [
        (DATED, "--date-order dmy", "--date-order mdy"),
        (TAGS, "--date-order dmy", "--date-order mdy"),
        (TAGS, "--date-order dmy --encoding cp1252", "--date-order dmy"),
        (HEADER + "zoë,1,4,100\n", "--encoding cp1252", "--encoding utf-8"),
        (HEADER + "1,1,4,100\n", "", "--scale 1:10:1 --rescale"),
        (HEADER + "1,1,4,100\n", "", "--scale 1:10:1"),
        (UNDATED, "--as-of 2019-01-01", "--as-of 2020-01-01"),
        (UNDATED, "", "--as-of 2020-01-01"),
        (TWO_RATINGS, "", "--column rating=story"),
        (TWO_RATINGS, "--column rating=story", ""),
    ],
)
def test_other_rows_are_refused_until_the_load_is_undone(master, tmp_path, content, first, second):
    file = write(tmp_path / "rows.csv", content)
    assert run(master, file, *first.split()).exit_code == 0
    [before] = master.manifest().loads
    refusal = run(master, file, *second.split())
    assert refusal.exit_code == 1
    assert f"reelrank loads undo {before.id}" in refusal.stderr
    assert master.manifest().loads == [before]


@pytest.mark.parametrize(
    ("content", "first", "second"),
    [
        (DATED, "--date-order dmy", "--date-order dmy"),
        (DATED, "--date-order dmy", ""),
        (DATED + "3,1,2,25/06/2019\n", "", "--date-order dmy"),
        (TAGS, "--date-order dmy", "--date-order dmy --encoding utf-8"),
        (UNDATED, "", "--encoding cp1252"),
        (UNDATED, "--as-of 2019-01-01", "--as-of 2019-01-01"),
        (TWO_RATINGS, "--column rating=story", "--column rating=story"),
    ],
)
def test_the_same_rows_are_duplicates_also_after_a_compaction(master, tmp_path, content, first, second):
    file, twin = write(tmp_path / "rows.csv", content), write(tmp_path / "twin.csv", content + "\n")
    assert run(master, *([twin] if content != UNDATED else []), file, *first.split()).exit_code == 0
    for number in range(5):
        load(master, votes=[("other", "1", 3.0, number)])
    assert compact(master, master.manifest().last_load)
    assert "Nothing new" in run(master, file, *second.split()).stdout


def test_a_catalogue_is_corrected(master, tmp_path):
    file = write(tmp_path / "movies.csv", "movieId,title,genres\n1,Amélie (2001),Comedy\n2,Heat (1995),Crime\n")
    for encoding in "cp1252", "utf-8", "utf-8":
        assert run(master, file, "--encoding", encoding, "--yes").exit_code == 0
    assert columns(stored(master, "catalogue"), "title") == [("AmÃ©lie",), ("Heat",), ("Amélie",), ("Heat",)]
