"""`python -m tests.ops.homes.make` keeps a small home of today's format here, with what its site answered."""

import json
import shutil
import tarfile
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from reelrank.domain.home import FORMAT_VERSION
from reelrank.domain.settings import load_settings
from reelrank.webapp.app import create_app
from tests.reviews.support import post
from tests.support.processes import run

HERE = Path(__file__).parent
TESTS = HERE.parents[1]
ROUTES = [
    "/api/movies?ids=1,2,3",
    "/api/rankings?by=average",
    "/api/users/1/ratings",
    "/api/users/ann/ratings",
    "/api/users/ann/watches",
    "/api/users/ann/recommendations",
    "/reviews?product_id=2&sort=newest",
    "/reviews/meta?product_id=2",
]
WORKING_FILES = {"hive", "logs", "locks", "checkpoints", "scratch", "web", "derived"}


def fill(settings):
    shutil.copytree(TESTS / "data_prep/samples/movielens-csv", "ratings")
    shutil.copytree(TESTS / "reviews/samples", "reviews")
    run(settings, "ingest", "ratings")
    run(settings, "reviews", "import", "reviews")
    client = create_app(settings).test_client()
    client.post("/api/ratings", json={"user_id": "gone", "movie_id": "1", "rating": 1})
    client.post("/api/watches", json={"user_id": "ann", "movie_id": "2"})
    run(settings, "user", "erase", "gone", "--yes")
    run(settings, "batch")
    run(settings, "train")
    client.post("/api/ratings", json={"user_id": "ann", "movie_id": "1", "rating": 5})
    post(client)
    run(settings, "stream", "--once")
    answers = {route: client.get(route).json for route in ROUTES}
    client.post("/api/ratings", json={"user_id": "waiting", "movie_id": "uncatalogued", "rating": 3})
    return answers


def without_working_files(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return None if WORKING_FILES & {*Path(member.name).parts} else member


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        answers = fill(load_settings(home="home", buckets=2))
        with tarfile.open(HERE / f"format-{FORMAT_VERSION}.tar.xz", "x:xz") as tar:
            tar.add("home", filter=without_working_files)
    (HERE / f"format-{FORMAT_VERSION}.json").write_text(json.dumps(answers, indent=1) + "\n")
