"""Any input gives rows or a clear error, and every row is accounted for. See CONTRIBUTING.md for a longer run."""

import gzip
import io
import os
import pkgutil
import zipfile
from dataclasses import replace
from importlib import import_module

import pyarrow as pa
import pytest
from hypothesis import event, given, reject, settings
from hypothesis import strategies as st

from reelrank.data_prep.detect.data_files import open_data_files
from reelrank.data_prep.formats.registry import FORMATS
from reelrank.data_prep.load.ingest import ingest
from reelrank.data_prep.load.preview import preview
from reelrank.data_prep.options import ReadOptions
from reelrank.data_prep.validate.matching import stored_matcher
from reelrank.data_prep.validate.row_reader import FileReader
from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import now_ms
from tests.data_prep import containers, formats
from tests.data_prep.containers.test_any_container import TABLES as RECORDS
from tests.data_prep.containers.test_any_container import WRITERS
from tests.data_prep.containers.test_conversion import ARRAYS, RATINGS, workbook
from tests.data_prep.formats.suite import AnyFormatSuite
from tests.data_prep.formats.test_trackers import TRAKT
from tests.data_prep.support import MOVIELENS, SAMPLES, write

LONG_RUN = int(os.environ.get("REELRANK_TEST_FUZZ", "0"))
SUITES = [
    suite()
    for package in (formats, containers)
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}.")
    for name, suite in vars(import_module(module.name)).items()
    if name.startswith("Test") and issubclass(suite, AnyFormatSuite)
]
ODD_TEXTS = [
    *(
        '"',
        '""',
        ",",
        ";",
        "\t",
        "|",
        "::",
        ":",
        " ",
        "\n",
        "\r",
        "\0",
        "\\N",
        "\\",
        "\ufeff",
        "\ufdd0",
        "[",
        "]",
        "{",
        "}",
    ),
    *(
        "'",
        "(",
        ")",
        "-1",
        "0",
        "1e99",
        "9" * 30,
        "nan",
        "null",
        "٣",
        "²",
        "★",
        "½",
        "/10",
        "é",
        "=1",
        "tt1",
        "x" * 600,
    ),
    *(
        "03/04/2019",
        "0000-00-00",
        "9999-12-31",
        "1600-01-01",
        "watch",
        "watchlist",
        "delete",
        "title",
        "date",
        "time",
        "id",
    ),
    *(
        '\\"',
        "NULL",
        "43824",
        "20191225",
        '{"$date":1}',
        "{}",
        "episode",
        "GMT+0100 (CET)",
    ),
]
_pieces = st.sampled_from(ODD_TEXTS).map(str.encode) | st.binary(max_size=3)
_edits = st.lists(st.tuples(st.integers(0, 9999), st.sampled_from([0, 0, 1, 3, 12, 60]), _pieces), max_size=4)


def runs(share):
    """Seeded and short, unless a long run is asked for."""
    return settings(max_examples=round(share * (LONG_RUN or 80)), derandomize=not LONG_RUN)


def damaged(content, edits):
    """Places count from the end. Hypothesis favours small numbers, and a damaged header is soon refused."""
    for place, length, piece in edits:
        start = len(content) - place % (len(content) + 1)
        content = content[:start] + piece + content[start + length :]
    return content


@pytest.fixture
def catalogue(master):
    ingest(master, [MOVIELENS / "movies.csv", MOVIELENS / "links.csv"])
    return stored_matcher(master, master.manifest().loads)


def assert_accounted_for(path, catalogue, **choices):
    """The rows that the format cuts are counted apart from those that the checks return."""
    options = ReadOptions(**choices)
    try:
        with open_data_files([path], options) as (files, _):
            for file in files:
                reader = FileReader(file, replace(options, user="me"), None, now_ms(), catalogue)
                checked = sum(len(one.accepted) + one.duplicates + len(one.rejected) for one in reader.batches())
                assert checked + reader.skipped_lines == sum(map(len, file.format.read(file.text)))
                reader.titles.catalogue_rows()
                preview(file, reader, catalogue if file.format.is_personal else None)
                event(f"read as {file.format.name}")
    except ReelrankError as error:
        event("refused")
        assert path.name in str(error)  # noqa: PT017


def test_every_format_has_an_example_to_start_from():
    assert {suite.format for suite in SUITES} == FORMATS.keys()


@runs(1)
@given(st.sampled_from(SUITES), _edits, st.booleans())
def test_a_damaged_file(tmp_path, catalogue, suite, edits, is_named):
    path = write(tmp_path / suite.file_name, damaged(suite.example(), edits))
    assert_accounted_for(path, catalogue, format=suite.format if is_named else None)


@runs(0.2)
@given(st.sampled_from([text for text in ARRAYS.values() if isinstance(text, str)]), _edits)
def test_a_damaged_json_array(tmp_path, catalogue, content, edits):
    assert_accounted_for(write(tmp_path / "ratings.json", damaged(content.encode(), edits)), catalogue)


@runs(0.3)
@given(st.sampled_from([*TRAKT, None]), _edits)
def test_a_damaged_export_of_trakt_or_mongodb(tmp_path, catalogue, name, edits):
    content = TRAKT[name].encode() if name else (SAMPLES / "exported/mongo-export/ratings.json").read_bytes()
    assert_accounted_for(write(tmp_path / (name or "dump"), damaged(content, edits)), catalogue, user="me")


_values = st.recursive(
    st.sampled_from([*ODD_TEXTS, None, True, 1, 4.5, 1577232000]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "name", "$date", ""]), inner),
    max_leaves=3,
)
_KEYS = ["user", "movie", "rating", "date", "time", "title", "genres", "cast", "id", "watched_at", "tag", "age", "a.b"]


@runs(0.4)
@given(
    st.sampled_from(list(WRITERS)),
    st.sampled_from([rows[0] for rows, _ in RECORDS.values()]),
    st.dictionaries(st.sampled_from(_KEYS), _values, max_size=3),
    st.sampled_from(["", "date=2020-01-01", "movie_id=%ff", "year=1/month=x", "title=/user=1", "rating=4"]),
)
def test_any_values_in_any_container_and_partition(tmp_path, catalogue, container, row, changes, folders):
    (path := tmp_path / folders / "part").parent.mkdir(parents=True, exist_ok=True)
    try:
        WRITERS[container]([row | changes] * 2, path)
    except pa.ArrowException:
        reject()  # Parquet has no such type
    assert_accounted_for(path, catalogue)


@runs(0.04)
@given(st.sampled_from(["xl/worksheets/sheet2.xml", "xl/workbook.xml", "xl/styles.xml"]), _edits)
def test_a_damaged_workbook(tmp_path, catalogue, part, edits):
    with zipfile.ZipFile(io.BytesIO(workbook(Votes=RATINGS))) as old, zipfile.ZipFile(tmp_path / "a.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, damaged(old.read(name), edits if name == part else []))
    assert_accounted_for(tmp_path / "a.xlsx", catalogue)


@runs(0.2)
@given(st.sampled_from([".zip", ".gz"]), _edits)
def test_a_damaged_archive(tmp_path, catalogue, suffix, edits):
    content, packed = (MOVIELENS / "ratings.csv").read_bytes(), io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(zipfile.ZipInfo("ratings.csv"), content, zipfile.ZIP_DEFLATED)
    content = packed.getvalue() if suffix == ".zip" else gzip.compress(content, mtime=0)
    assert_accounted_for(write(tmp_path / f"set{suffix}", damaged(content, edits)), catalogue)


TABLES = {
    "ratings": ["user,movie,rating,date,title", "1,1,4,2020-01-01,Up"],
    "movies": [
        "id,title,genres,year,runtime,cast,released,original_title",
        "1,Toy Story,A|B,1995,81,Tom,1995-11-22,Toys",
    ],
    "tags": ["user,movie,tag,timestamp", "1,1,fun,100"],
    "users": ["userId,age,country,plan", "1,25,FI,gold"],
    "personal": ["Title,Year,imdbID,Rating (out of 5),Date", "Toy Story,1995,tt0114709,4,2020-01-01"],
}
_cells = st.sampled_from(ODD_TEXTS) | st.text(max_size=5)


@runs(0.1)
@given(st.sampled_from(list(TABLES)), st.lists(st.tuples(st.integers(1, 7), _cells), min_size=1, max_size=6))
def test_a_load_counts_each_row_that_was_written(tmp_path, master, catalogue, name, changes):
    header, row = TABLES[name]
    lines = [row] * (len(changes) + 1)
    for place, cell in changes:
        cells = row.split(",")
        cells[place % len(cells)] = '"' + cell.replace('"', '""') + '"'
        lines.append(",".join(cells))
    path = write(tmp_path / "table.csv", "\n".join([header, *lines]))
    options = ReadOptions(user="me" if name == "personal" else None, date_order="dmy", dry_run=True)
    tallies = ingest(master, [path], options).tallies
    subjects = ("ratings", "watches", "lists") if "rating" in header.lower() else (name,)
    assert sum(tallies[subject].read for subject in subjects) == len(lines)
