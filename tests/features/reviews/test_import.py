import csv
import io
import shutil
from itertools import count

import pytest
from hypothesis import assume, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from sqlalchemy import delete, inspect

from reelrank.data_prep import text
from reelrank.data_prep.options import DEFAULT_OPTIONS, ReadOptions
from reelrank.data_prep.parse.delimited import read_table
from reelrank.data_prep.sources.paths import Source
from reelrank.db.tables import metadata
from reelrank.domain.errors import ReelrankError
from reelrank.features.reviews.importing import bulk, job
from reelrank.features.reviews.importing.files import find_files
from reelrank.features.reviews.quarantine import latest_rejected
from tests.features.reviews.support import (
    CONTENT,
    EXPECTED,
    SAMPLES,
    client_for,
    listed,
    load,
    meta,
    post,
    samples_with,
    stored,
)

RECORDS = f"{CONTENT} review_quarantine"


def line(review_id, **changes):
    cells = {"product": 9, "rating": 3, "date": "2019-01-01", "summary": "s", "body": "b", "recommend": 1}
    cells |= {"reported": 0, "name": "n", "email": "n@example.com", "response": "", "helpfulness": 0}
    return ",".join(map(str, [review_id, *(cells | changes).values()]))


def index_names(runtime):
    with runtime.database.reading() as connection:
        return {index["name"] for name in CONTENT.split() for index in inspect(connection).get_indexes(name)}


def test_a_second_run_changes_nothing(imported):
    before = stored(imported, f"{RECORDS} review_imports")
    report = load(imported)
    assert (report.is_repeat, report.tallies["reviews"].accepted) == (True, 5)
    assert stored(imported, f"{RECORDS} review_imports") == before


def test_every_bad_row_is_kept_with_its_reason_and_costs_no_other(either_runtime, tmp_path):
    bad = {
        "reviews": {
            line("x"): "bad_id",
            line(10**20): "bad_id",
            line(11, product="null"): "bad_product_id",
            line(12, rating=4.5): "bad_rating",
            line(13, date="2019-02-30"): "bad_date",
            line(14, date="2999-01-01"): "bad_date",
            line(15, recommend="maybe"): "bad_value",
            line(16, helpfulness=-1): "bad_value",
            line(17, body='"never closed'): "malformed",
            line(18, body="a, b"): "malformed",
            "19,9,3,2019-01-01,s,b,1,0,n": "malformed",
            line(5): "id_taken",
        },
        "reviews_photos": {"4,1,javascript:alert(1)": "bad_url", "5,5,https://example.com/whose.jpg": "orphan"},
        "characteristics": {"17,9,": "bad_value"},
        "characteristic_reviews": {"11,16,1,3": "other_product", "12,99,1,3": "orphan", "13,14,1,6": "bad_rating"},
    }
    good = [line(20, summary="null", body="a\0b"), line(21, summary='"null"'), line(21, summary='"null"')]
    folder = samples_with(tmp_path / "files", **bad | {"reviews": [*bad["reviews"], *good]})
    tally = load(either_runtime, folder).tallies["reviews"]
    assert tally.summary() == {"read": 21, "accepted": 7, "duplicates": 1, "rejected": 13}
    reasons = {row["raw"]: row["reason"] for row in latest_rejected(either_runtime.database, None, None)}
    for lines in bad.values():
        assert {raw: reasons.get(raw) for raw in lines} == lines
    client = client_for(either_runtime.settings)
    assert [(found["summary"], found["body"]) for found in listed(client, 9)] == [("null", "b"), ("", "a␀b")]
    assert meta(client) == EXPECTED["meta"]


def test_corrected_files_add_only_what_was_missing(client, imported, tmp_path, monkeypatch):
    monkeypatch.setattr(bulk, "IN_USE_ROWS", 2)
    monkeypatch.setattr(job, "build_missing_indexes", lambda *_: None)
    client.put("/reviews/1/helpful")
    built, reviews = index_names(imported), samples_with(tmp_path / "files") / "reviews.csv"
    reviews.write_text(reviews.read_text().replace("6,3,9,", "6,3,4,"))
    tallies = load(imported, reviews.parent).tallies
    assert [(tally.accepted, tally.duplicates) for tally in tallies.values()] == [(1, 5), (0, 2), (0, 3), (1, 9)]
    assert (meta(client, 3)["ratings"], meta(client, 3)["characteristics"]["Size"]["value"]) == ({"4": 2}, "3.5000")
    assert (listed(client, sort="newest")[1]["helpfulness"], index_names(imported)) == (9, built)


def test_posted_ids_stay_clear_of_imported_ones(either_runtime, tmp_path):
    client, high = client_for(either_runtime.settings), 5 * 10**12
    earlier = post(client)
    folder = samples_with(tmp_path / "files", reviews=[line(high)], reviews_photos=[f"{high},1,https://a.example"])
    assert load(either_runtime, folder).tallies["reviews"].accepted == 6
    assert earlier < high < post(client, photos=["https://b.example"])
    assert listed(client, sort="newest")[0]["photos"][0]["id"] > high
    assert meta(client)["ratings"] == {"3": 1, "4": 2, "5": 2}


def test_an_import_killed_in_every_chunk_ends_the_same(imported, monkeypatch):
    wanted, built, turns, store_chunk = stored(imported, RECORDS), index_names(imported), count(1), job.store_chunk
    with imported.database.transaction() as connection:
        for name in f"{RECORDS} review_imports".split():
            connection.execute(delete(metadata.tables[name]))

    def store_and_die(*arguments):
        store_chunk(*arguments)
        if next(turns) % 2 == 0:
            raise SystemExit

    monkeypatch.setattr(text, "BLOCK_LENGTH", 70)
    monkeypatch.setattr(job, "store_chunk", store_and_die)
    for kills in count():  # noqa: B007
        try:
            report = load(imported)
            break
        except SystemExit:
            assert index_names(imported) < built
    assert kills > 6
    assert [tally.read for tally in report.tallies.values()] == [6, 3, 3, 10]
    assert (stored(imported, RECORDS), index_names(imported)) == (wanted, built)


def test_files_as_a_spreadsheet_saves_them_in_an_archive(runtime, settings, tmp_path):
    (folder := tmp_path / "files").mkdir()
    for path in SAMPLES.glob("*.csv"):
        with path.open() as source, (folder / path.name.upper()).open("w", encoding="utf-8-sig", newline="") as file:
            header, *rows = csv.reader(source)
            csv.writer(file, delimiter=";").writerows([["Export"], [name.title() for name in header], [], *rows])
    load(runtime, tmp_path / shutil.make_archive(tmp_path / "export", "zip", folder))
    client = client_for(settings)
    assert (listed(client, sort="newest")[1], meta(client)) == (EXPECTED["first"], EXPECTED["meta"])


def test_what_cannot_be_imported_says_why(runtime, settings, tmp_path):
    folder = samples_with(tmp_path / "files", reviews=[line(7, date="03/04/2019")])
    with pytest.raises(ReelrankError, match="--date-order"):
        load(runtime, folder)
    load(runtime, folder, options=ReadOptions(date_order="dmy"))
    assert listed(client_for(settings), 9)[0]["date"] == "2019-04-03T00:00:00.000Z"
    (folder / "characteristics.csv").write_text("id,colour\n1,red\n")
    with pytest.raises(ReelrankError, match=r"characteristics\.csv needs a header .* product_id"):
        load(runtime, folder)
    with pytest.raises(ReelrankError, match=r"none of reviews\.csv"):
        load(runtime, settings.home)


@hypothesis_settings(max_examples=60)
@given(st.lists(st.text('a1,"\n é', max_size=8), min_size=1, max_size=8), st.integers(1, 80))
def test_any_cells_come_back_wherever_the_blocks_are_cut(names, block_length):
    assume(all(line.count(",") < 2 for name in names for line in name.split("\n")[1:-1]))  # or it is taken for a row
    csv.writer(content := io.StringIO()).writerows([["id", "product_id", "name"], *((1, "p", name) for name in names)])
    source = Source("characteristics.csv", lambda: io.BufferedReader(io.BytesIO(content.getvalue().encode())))
    [file] = find_files([source], DEFAULT_OPTIONS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BLOCK_LENGTH", block_length)
        assert [name for rows in read_table(file.text, file.layout) for name in rows["name"].to_pylist()] == names
