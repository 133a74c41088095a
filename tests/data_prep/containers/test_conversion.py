"""Workbooks and JSON arrays give what the same table gives as CSV."""

import gzip
import io
import json
from datetime import datetime

import openpyxl
import pytest

from reelrank.data_prep.containers import json_arrays
from reelrank.data_prep.load.ingest import ingest
from reelrank.domain.errors import ReelrankError
from tests.data_prep.parse.test_delimited import CLEAN, VOTES
from tests.data_prep.support import columns, counts, read, stored, votes, write, zipped

RECORDS = [
    {"userId": 1, "movieId": 10, "rating": 4.5, "timestamp": 1577298600},
    {"timestamp": "3 Jan 2020 21:00", "rating": "3", "movieId": "20", "userId": 2.0, "notes": [{"a": 1}]},
]
NESTED = [
    {
        "user": {"id": one["userId"]},
        "movie": {"id": one["movieId"]},
        "Stars": one["rating"],
        "Rated at": one["timestamp"],
    }
    for one in RECORDS
]
ARRAYS = {
    "one line": json.dumps(RECORDS),
    "indented": "\ufeff\r\n" + json.dumps(RECORDS, indent=2).replace("\n", "\r\n"),
    "an object a line": "[\n" + ",\n".join(map(json.dumps, [*RECORDS, {}])) + "\n]",
    "under a key": json.dumps({"results": RECORDS, "next": None}),
    "under a key, indented": json.dumps({"title": "Film club", "data": {"ratings": RECORDS}}, indent=1),
    "a series, indented": "\n".join(json.dumps(one, indent=2) for one in RECORDS),
    "code fence": f"```json\n{json.dumps(RECORDS)}\n```\n",
    "nested": json.dumps(NESTED),
    "rows": json.dumps([line.split(",") for line in CLEAN.splitlines()]),
    "gzipped": gzip.compress(json.dumps(RECORDS).encode()),
}
RATINGS = [
    ["Film club"],
    [],
    [None, "USER", "Movie ID", "Rating", "Date"],
    [None, 1, 10.0, 4.5, datetime(2019, 12, 25, 18, 30)],  # noqa: DTZ001
    [],
    [None, "2", 20, "3,0", "Jan 3, 2020 9:00 PM"],
]


def workbook(hidden=(), **sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize("form", ARRAYS)
def test_a_json_array_gives_the_clean_result(tmp_path, form):
    accepted, rejected = read(write(tmp_path / "download", ARRAYS[form]))
    assert (votes(accepted), rejected) == (VOTES, [])


def test_a_bad_entry_costs_only_itself(tmp_path):
    entries = [*RECORDS, RECORDS[0] | {"rating": float("nan")}, 7]
    accepted, rejected = read(write(tmp_path / "ratings.json", json.dumps(entries)))
    assert (votes(accepted), columns(rejected, "position", "reason")) == (VOTES, [(3, "bad_rating"), (4, "malformed")])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (ARRAYS["indented"][:90], "not valid JSON.* line"),
        ("[]", "is empty"),
        ("[" * 9000, "too deeply"),
        (" " * 10_000 + "[{}]", "over 9,999"),
    ],
    ids=["cut", "empty", "deep", "long"],
)
def test_json_that_cannot_be_read_is_refused_with_the_cause(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(json_arrays, "MAX_LENGTH", 9999)
    with pytest.raises(ReelrankError, match=cause):
        read(write(tmp_path / "set" / "ratings.json", content).parent)


def test_a_workbook_gives_the_clean_result_and_the_rows_own_numbers(tmp_path):
    content = workbook(Votes=[[], *RATINGS, [None, 3, 30, "good", 1]])
    accepted, rejected = read(write(tmp_path / "club.xlsx", content), encoding="utf-16")
    assert (votes(accepted), columns(rejected, "position")) == (VOTES, [(8,)])


def test_sheets_are_like_a_folders_files(master, tmp_path):
    films = [["id", "title", "year"], [10, 300, 2006], [20, 'Café, "Two"', None]]
    content = workbook(
        ["Old"], Votes=RATINGS, Films=films, Notes=[["Bring snacks"]], Old=[*RATINGS, [None, 3, 3, 3, 3]]
    )
    report = ingest(master, [path := zipped(tmp_path / "club.zip", {"club.xlsx": content})])
    assert (counts(report), report.skipped) == ((2, 2, 0, 0), [f"{path}/club.xlsx/Notes"])
    assert columns(stored(master, "catalogue"), "title", "year") == [("300", 2006), ('Café, "Two"', None)]


def test_a_table_of_text_may_be_named_xls(tmp_path):
    assert votes(read(write(tmp_path / "ratings.xls", CLEAN))[0]) == VOTES


def test_a_workbook_that_cannot_be_read_is_refused_with_the_cause(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["CZ900000"] = 1
    book.save(tmp_path / "vast.xlsx")
    causes = {
        tmp_path / "vast.xlsx": "too large",
        write(tmp_path / "cut.xlsx", workbook(Votes=RATINGS)[:500]): "as a workbook",
        zipped(tmp_path / "bomb.xlsx", {"xl/workbook.xml": bytes(17 << 20)}): "zip bomb",
    }
    for path, cause in causes.items():
        with pytest.raises(ReelrankError, match=cause):
            read(path)
