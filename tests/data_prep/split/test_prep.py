import csv
import json
import random

import pytest
from click.testing import CliRunner

from reelrank.app import load_settings, open_runtime
from reelrank.cli.main import cli
from reelrank.data_prep import text
from reelrank.data_prep.load.ingest import ingest
from reelrank.data_prep.split.prep import BATCH_FILE, GENRES_FILE, REJECTED_FILE, STREAM_FILE, prep
from reelrank.domain.errors import ReelrankError
from tests.data_prep.support import HEADER, REAL_DATA, SAMPLES, needs_real_data, read, stored, votes, write

SPLIT_MS = 1_600_000_400_000


def contents(home, path):
    master = open_runtime(load_settings(home=home, buckets=1)).master
    ingest(master, [path])
    catalogue = {}
    for row in stored(master, "catalogue"):
        stated = {name: value for name, value in row.items() if value is not None}
        catalogue.setdefault(row["movie_id"], {}).update(stated, source=None, position=None)
    return catalogue, set(votes(stored(master, "events")))


def awkward_files(folder):
    movies = 'movieId,title,genres\n1,"=1+1, The (2000)",@Home|Drama\n-2,\'Round Midnight (1986),\n1,+1 (2013),=War\n'
    write(folder / "movies.csv", movies)
    write(folder / "links.csv", "movieId,imdbId\n1,0000001\n77,0000077\n")
    write(folder / "ratings.csv", HEADER + '"a,""b",-2,delete,1600000399.999\n=cmd,1,0.5,2020-09-13T12:33:20.05\n')
    return folder


@pytest.mark.parametrize(
    "source", [SAMPLES / "movielens-csv", None, pytest.param(REAL_DATA / "ml-latest-small", marks=needs_real_data)]
)
def test_the_output_holds_what_the_originals_hold(tmp_path, source):
    source = source or awkward_files(tmp_path / "in")
    prep([source], SPLIT_MS, tmp_path / "out")
    catalogue, events = contents(tmp_path / "direct", source)
    assert len(catalogue) > 2
    assert contents(tmp_path / "prepared", tmp_path / "out") == (catalogue, events)


def test_attributes_and_translated_titles_are_carried_with_their_kinds(tmp_path):
    header = "movieId,title,genres,attributes.age:text,attributes.price,attributes.free,attributes.shops,titles.de\n"
    write(
        tmp_path / "in" / "movies.csv",
        header + '1,Up,Comedy,12,-3,no,"A, B|Ü",Oben\n2,M,Crime,16,2.5,,[],\n3,Z,,,,,,\n',
    )
    write(tmp_path / "in" / "ratings.csv", HEADER + "1,1,4,1600000000\n")
    prep([tmp_path / "in"], SPLIT_MS, tmp_path / "out")
    catalogue, events = contents(tmp_path / "prepared", tmp_path / "out")
    assert json.loads(catalogue["1"]["attributes"]) == {"age": "12", "price": -3, "free": False, "shops": ["A, B", "Ü"]}
    assert contents(tmp_path / "direct", tmp_path / "in") == (catalogue, events)


def test_no_cell_is_a_formula(tmp_path):
    prep([awkward_files(tmp_path / "in")], SPLIT_MS, tmp_path / "out")
    lines = [line for path in (tmp_path / "out").iterdir() for line in path.read_text().splitlines()]
    cells = [cell for row in csv.reader(lines) for cell in row]
    assert "'=cmd" in cells
    assert [cell for cell in cells if cell.startswith(tuple("=+-@"))] == []


def test_the_stream_is_in_time_order_from_the_split_on(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_LENGTH", 500)
    seconds = random.Random(1).choices(range(100), k=400)
    path = write(tmp_path / "ratings.csv", HEADER + "".join(f"{n},1,4,{second}\n" for n, second in enumerate(seconds)))
    report = prep([path], 20_000, tmp_path / "out")
    batch, stream = (votes(read(tmp_path / "out" / name)[0]) for name in (BATCH_FILE, STREAM_FILE))
    assert [vote[3] // 1000 for vote in stream] == sorted(second for second in seconds if second >= 20)
    assert sorted(batch + stream) == sorted(votes(read(path)[0]))
    assert (report.batch_rows, report.stream_rows) == (len(batch), len(stream))


def test_the_command_accounts_for_bad_rows(tmp_path):
    arguments = ["prep", str(SAMPLES / "bad-rows"), str(SAMPLES / "movielens-csv/movies.csv"), "--out", str(tmp_path)]
    assert "is not a date" in CliRunner().invoke(cli, [*arguments, "--split-at", "2018"]).stderr
    printed = json.loads(CliRunner().invoke(cli, [*arguments, "--split-at", "2018-01-01", "--json"]).stdout)
    assert (printed["batch_rows"], printed["stream_rows"], printed["ratings"]["rejected"]) == (0, 10, 8)
    assert len((tmp_path / REJECTED_FILE).read_text().splitlines()) == 1 + 8
    assert (tmp_path / GENRES_FILE).read_text().splitlines()[:2] == [
        "movieId,title,Action,Animation,Comedy,Musical,Romance,Sci-Fi,Western",
        "1,Toy Story (1995),0,1,1,0,0,0,0",
    ]


def test_a_rerun_ignores_its_own_output_and_a_failed_one_leaves_it(tmp_path):
    folder = awkward_files(tmp_path)
    assert prep([folder], SPLIT_MS, folder)[:3] == prep([folder], SPLIT_MS, folder)[:3]
    before = {path: path.read_bytes() for path in folder.iterdir()}
    undated = write(folder / "undated.csv", "user,movie,rating\n1,1,4\n")
    with pytest.raises(ReelrankError, match="no timestamp or date column"):
        prep([folder], 0, folder)
    assert {path: path.read_bytes() for path in folder.iterdir() if path != undated} == before


@pytest.mark.parametrize(
    ("cases", "cause"),
    [
        (["request-log"], "watches"),
        (["usage"], "kinds"),
        (["movielens-csv", "kaggle"], "without a movie id"),
        (["movielens-csv", "usage"], "scale"),
        (["letterboxd"], "catalogue"),
    ],
)
def test_what_the_output_cannot_hold_is_refused(tmp_path, cases, cause):
    with pytest.raises(ReelrankError, match=cause):
        prep([SAMPLES / case for case in cases], SPLIT_MS, tmp_path)
    assert list(tmp_path.iterdir()) == []
