import functools
import shutil
import threading
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from reelrank.data_prep.load.ingest import ingest
from reelrank.data_prep.stored_catalogue import latest_movies
from reelrank.domain.errors import ReelrankError
from reelrank.ops.demo import load_demo_data
from reelrank.system.network import free_port
from tests.data_prep.support import SAMPLES, write


def data_set(folder, ratings, title="Heat (1995)"):
    folder.mkdir()
    (folder / "movies.csv").write_text(f"movieId,title,genres\n1,{title},Crime\n")
    rows = "".join(f"{user},1,{rating},{1_600_000_000 + user}\n" for user, rating in enumerate(ratings))
    (folder / "ratings.csv").write_text(f"userId,movieId,rating,timestamp\n{rows}")
    return folder


def ingested(runtime):
    return [(load.origin, load.tallies["ratings"].read) for load in runtime.master.manifest().loads]


def test_a_download_is_split_and_a_second_demo_changes_nothing(runtime, tmp_path):
    shutil.make_archive(tmp_path / "small", "zip", data_set(tmp_path / "small", [4.0] * 50))
    with HTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        runtime = runtime.with_settings(data_url=f"http://127.0.0.1:{server.server_port}/small.zip")
        used, to_replay = load_demo_data(runtime, None)
    assert load_demo_data(runtime, None) == (used, to_replay)
    assert used is runtime
    assert ingested(runtime) == [("files", 45)]
    assert len(to_replay.read_text().splitlines()) == 1 + 5


def test_no_file_that_is_loaded_is_said_to_be_skipped(runtime, tmp_path, caplog):
    folder = data_set(tmp_path / "one", [4.0] * 50)
    write(folder / "tags.csv", "userId,movieId,tag,timestamp\n1,1,heist,1600000000\n")
    write(folder / "README.txt", "About it")
    with caplog.at_level("INFO", "reelrank"):
        load_demo_data(runtime, folder)
    assert [line for line in caplog.messages if "Skipped" in line] == [f"Skipped {folder}/README.txt: not data"]
    assert runtime.master.manifest().loads[-1].tallies["tags"].accepted == 1


def test_other_data_gets_a_home_of_its_own(runtime, tmp_path):
    load_demo_data(runtime, data_set(tmp_path / "one", [4.0] * 50))
    other, _ = load_demo_data(runtime, data_set(tmp_path / "two", [1.0] * 20, "Emma (1996)"))
    assert ingested(runtime) == [("files", 45)]
    assert ingested(other) == [("files", 18)]


def test_data_with_a_bad_row_is_ingested_whole_so_that_the_row_is_quarantined(runtime, tmp_path):
    _, to_replay = load_demo_data(runtime, data_set(tmp_path / "one", [4.0] * 50 + ["x"]))
    assert to_replay is None
    assert runtime.master.manifest().loads[0].tallies["ratings"].rejected == 1


def test_real_ratings_never_join_the_generated_sample(runtime, tmp_path):
    offline = runtime.with_settings(data_url=f"http://127.0.0.1:{free_port()}/small.zip")
    used, held_back = load_demo_data(offline, None)
    assert (used.settings.segments, held_back.exists()) == (["country", "age"], True)
    assert used.settings.shown_attributes == ["language", "best_picture"]
    loads = runtime.master.manifest().loads
    assert {load.origin for load in loads} == {"sample"}
    assert [load.tallies["users"].accepted for load in loads if "users" in load.tallies] == [750]
    movies = latest_movies(runtime.master.storage, loads, ["type", "titles", "attributes"])
    assert {movie["type"] for movie in movies.values()} == {"movie", "series", "episode"}
    assert movies["2"]["titles"] == {"de": "Die Verurteilten"}
    assert movies["2"]["attributes"] == {"language": "English", "best_picture": False}
    with pytest.raises(ReelrankError, match="generated"):
        ingest(runtime.master, [data_set(tmp_path / "real", [4.0])])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("ratings.csv", "user,movie,rating,timestamp,kind\n" + "".join(f"{n},1,4,{n},V\n" for n in range(50))),
        ("ratings.csv", "".join(f"{n},1,2016/06/01T01:00:{n:02d},9,V,1\n" for n in range(50))),
        ("movies_metadata.csv", (SAMPLES / "kaggle" / "movies_metadata.csv").read_text()),
    ],
    ids=["kinds", "usage", "metadata"],
)
def test_what_prep_cannot_carry_is_ingested_whole(runtime, tmp_path, name, content):
    write(data_set(tmp_path / "one", [4.0] * 50) / name, content)
    _, to_replay = load_demo_data(runtime, tmp_path / "one")
    assert to_replay is None
    assert ingested(runtime) == [("files", 50)]
