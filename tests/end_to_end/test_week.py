"""A week of an editor's and a back end's work, on a site that `reelrank up` runs."""

import json
import re
import shutil

import pandas as pd
import psutil
import pytest
import requests

from reelrank.data_prep.sources.sample import write_sample
from reelrank.system.network import free_port
from tests.data_prep.support import REAL_DATA
from tests.support import quick_spark
from tests.support.commands import invoke, invoke_json
from tests.support.processes import run, running
from tests.support.waiting import wait_until

pytestmark = pytest.mark.cluster

RETITLED, HIDDEN, DUPLICATE, KEPT = "1", "2", "3", "6"


@pytest.fixture(params=["embedded", "on servers"])
def place(request, settings):
    if request.param != "embedded":
        settings = request.getfixturevalue("servers").site_settings(request.getfixturevalue("postgres_settings"))
    changes = {"port": free_port(), "workers": 1, "spark_memory": "1g", "spark_conf": quick_spark.CONF}
    return settings.model_copy(update=changes | {"schedule": "0 0 29 2 *"})


@pytest.fixture
def files(tmp_path):
    real = REAL_DATA / "ml-latest-small"
    return shutil.copytree(real, tmp_path / "files") if real.is_dir() else write_sample(tmp_path / "files")


def test_each_change_shows_and_stands_after_a_kill_a_batch_and_the_catalogue_again(place, files):
    votes = pd.read_csv(files / "ratings.csv", dtype=str)
    voters = votes.groupby("movieId")["userId"].agg(set).to_dict()
    spammer, busiest = votes["userId"].mode()[0], votes["movieId"].mode()[0]
    invoke(place, "ingest", files)
    run(place, "batch")
    site, backend, guest = f"http://127.0.0.1:{place.port}", requests.Session(), requests.Session()
    backend.trust_env = guest.trust_env = False
    backend.headers["Authorization"] = (
        f"Bearer {invoke_json(place, 'keys', 'create', 'site', '--scope', 'admin')['key']}"
    )

    def get(path):
        return backend.get(f"{site}/api/{path}").json()

    def send(method, path, body=None):
        assert backend.request(method, f"{site}/api/{path}", json=body).status_code == 202

    def ids(path):
        return [movie["movie_id"] for movie in get(path)["results"]]

    facts = {
        "the new film": lambda: (
            get("movies/new").get("count") == 2 and ids("movies?q=opening night tonight") == ["new"]
        ),
        "the edit": lambda: ids("rankings?genre=Toys") == ids("movies?q=a story of toys")[:1] == [RETITLED],
        "the hidden film": lambda: "count" not in get(f"movies/{HIDDEN}") and HIDDEN not in ids("rankings?limit=1000"),
        "the unban": lambda: get(f"movies/{busiest}")["count"] == len(voters[busiest]),
        "the sign-up": lambda: ids("users/member/ratings") == ["new"],
        "the merged id": lambda: get(f"movies/{DUPLICATE}")["movie_id"] == KEPT,
        "the merged counts": lambda: get(f"movies/{KEPT}")["count"] == len(voters[DUPLICATE] | voters[KEPT]),
    }

    def see(*names):
        for name in names or facts:
            wait_until(facts[name], name, 180)

    with running(place, "up") as up:
        up.wait_for_output("Following the log")
        send("POST", "ratings", {"user_id": "early", "movie_id": "new", "rating": 5})
        send("PATCH", "movies/new", {"title": "Opening Night Tonight", "genres": ["Drama"]})
        wait_until(lambda: get("movies/new").get("count") == 1, "the early vote")
        send("PATCH", f"movies/{RETITLED}", {"title": "A Story of Toys", "genres": ["Toys"]})
        send("PATCH", f"movies/{HIDDEN}", {"hidden": True})
        see("the edit", "the hidden film")

        assert spammer in voters[busiest]
        send("PUT", f"users/{spammer}/ban")
        wait_until(lambda: get(f"movies/{busiest}")["count"] == len(voters[busiest]) - 1, "the ban")
        send("DELETE", f"users/{spammer}/ban")
        [stream] = (
            process for process in psutil.Process(up.process.pid).children() if process.cmdline()[-1:] == ["stream"]
        )
        stream.kill()

        token = re.search(r'"csrf_token" value="([^"]+)"', guest.get(f"{site}/movie_ratings?movie_id=new").text)[1]
        assert guest.post(f"{site}/movie_ratings", {"csrf_token": token, "movie_id": "new", "rating": 4}).ok
        assert "Signed in as" in guest.get(backend.post(f"{site}/api/users/member/sign-in").json()["url"]).text
        see("the unban", "the sign-up", "the new film")

        with (files / "movies.csv").open("a") as catalogue:  # tonight's file says the same, and a little more
            catalogue.write("900000,A Late Arrival (2026),Drama\n")
        assert invoke_json(place, "ingest", files / "movies.csv")["new"]
        send("POST", f"movies/{DUPLICATE}/merge", {"into": KEPT})
        see("the merged id", "the merged counts")
        assert get("movies/900000")["title"] == "A Late Arrival"
        see()

        send("PUT", f"users/{spammer}/ban")
        send("POST", "ratings", {"user_id": "late", "movie_id": DUPLICATE, "rating": 5})
        expected = len((voters[DUPLICATE] | voters[KEPT]) - {spammer}) + 1
        wait_until(lambda: get(f"movies/{KEPT}")["count"] == expected and ids("users/late/ratings"), "a vote for both")
        assert "Traceback" not in up.output()
    if (files / "tags.csv").exists():
        invoke(place, "user", "erase", pd.read_csv(files / "tags.csv")["userId"][0], "--yes")
    assert json.loads(run(place, "audit", "--json").stdout)["differences"] == []
