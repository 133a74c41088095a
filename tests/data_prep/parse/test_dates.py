import pyarrow as pa
import pytest

from reelrank.data_prep import text
from reelrank.data_prep.parse.dates import parse_times
from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import format_timestamp
from tests.data_prep.support import read, write

EVENING = "2019-12-25T18:30:00.000Z"
MIDNIGHT = "2019-12-25T00:00:00.000Z"
SPELLINGS = {
    **dict.fromkeys(
        [
            "1577298600",
            "1577298600000",
            "2019-12-25T18:30:00Z",
            "2019-12-25 18:30",
            "2019-12-25T19:30:00+01:00",
            "2019-12-25 13:30:00 -0500",
            "2019-12-25 18:30:00 UTC",
            "2019/12/25T18:30:00",
            "20191225T183000Z",
            "20191225183000",
            "25.12.2019 18:30",
            "25/12/19, 18:30",
            "12/25/2019 6:30:00\u202fPM",
            "Wed, 25 Dec 2019 18:30:00 GMT",
            "December 25th, 2019 at 6:30 p.m.",
            "Wed Dec 25 18:30:00 2019",
            "Wed Dec 25 2019 19:30:00 GMT+0100 (Central European Standard Time)",
            "Wed, 25 Dec 2019 13:30:00 -0500 (EST)",
            "2019-12-25 19:30:00.000000000 +0100 CET m=+0.000113",
            "2019-12-25T19:30+01:00[Europe/Paris]",
            "2019-12-25T18:30Z[UTC]",
            "25/Dec/2019:19:30:00 +0100",
            'ISODate("2019-12-25T18:30:00Z")',
            "/Date(1577298600000+0100)/",
            "1577298600000000",
            "1577298600000000000",
            "201912251830",
            "Wed Dec 25 19:30:00 CET 2019",
            "12/25/2019 1:30 PM EST",
            "2019-12-25 8:30 AM GMT-10",
            "43824.7708333333",
        ],
        EVENING,
    ),
    **dict.fromkeys(
        ["2019-12-25", " 2019.12.25 ", "25-Dec-19", "25 December 2019", "Dec 25, 2019 12am", "2019年12月25日"], MIDNIGHT
    ),
    "1577298600.123": "2019-12-25T18:30:00.123Z",
    "2019-12-25T18:30:00.1239": "2019-12-25T18:30:00.123Z",
    "3rd of Sept. 2019": "2019-09-03T00:00:00.000Z",
    **dict.fromkeys(["19年12月25日", "19 Dec 25th", "12:30", "Dec 2019", "today"]),  # any reading would be a guess
    "05/05/2019": "2019-05-05T00:00:00.000Z",
    **dict.fromkeys(
        ["", "yesterday", "2019-02-30", "13/13/2019", "2019-12-25 25:00", "25 Foo 2019", "2019-12-25 18:30 CST", "1e99"]
    ),
}


def parsed(cells, **options):
    times = parse_times(pa.array(cells), lambda: pytest.fail("no date here is ambiguous"), **options)
    return [None if time is None else format_timestamp(time) for time in times.to_pylist()]


def dated(tmp_path, *dates, **options):
    path = write(tmp_path / "r.csv", "user,movie,rating,date\n" + "".join(f"1,1,4,{date}\n" for date in dates))
    return [format_timestamp(row["time_ms"])[:10] for row in read(path, **options)[0]]


def test_a_spelling_means_the_same_alone_and_among_others():
    assert dict(zip(SPELLINGS, parsed(list(SPELLINGS)), strict=True)) == SPELLINGS
    assert {cell: parsed([cell])[0] for cell in SPELLINGS} == SPELLINGS


def test_a_small_number_in_a_date_column_is_not_read_as_1970():
    assert parsed(["20191225", "43824", "2019", "1577298600"], numbers_are_days=True) == [
        MIDNIGHT,
        MIDNIGHT,
        None,
        EVENING,
    ]


def test_days_among_timestamps_are_days_but_a_running_number_is_not():
    assert parsed(["20191225", "43824", "1577298600"]) == [MIDNIGHT, MIDNIGHT, EVENING]
    assert {time[:4] for time in parsed(["1", "2", "43824", "90000"])} == {"1970"}


@pytest.mark.parametrize(("evidence", "day"), [("25/12/2019", "2019-04-03"), ("12/25/2019", "2019-03-04")])
def test_evidence_in_a_later_block_settles_the_order(tmp_path, monkeypatch, evidence, day):
    monkeypatch.setattr(text, "BLOCK_LENGTH", 30)
    assert dated(tmp_path, *["03/04/2019"] * 5, evidence) == [*[day] * 5, "2019-12-25"]


@pytest.mark.parametrize("others", [[], ["25/12/2019", "12/25/2019"]])
def test_without_clear_evidence_the_flag_is_needed(tmp_path, others):
    with pytest.raises(ReelrankError, match=r"date 03/04/2019 .*--date-order dmy"):
        dated(tmp_path, "03/04/2019", *others)
    assert dated(tmp_path, "03/04/2019", *others, date_order="mdy")[0] == "2019-03-04"


def test_a_release_date_with_a_remark_shows_the_order_or_asks_for_it(tmp_path):
    content = "movieId,title,released\n1,Up,03/04/2019 (USA)\n"
    with pytest.raises(ReelrankError, match="--date-order dmy"):
        read(write(tmp_path / "movies.csv", content))
    accepted, _ = read(write(tmp_path / "movies.csv", content + "2,M,12/25/2019 (USA)\n"))
    assert [row["release_date"] for row in accepted] == ["2019-03-04", "2019-12-25"]
