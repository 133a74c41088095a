"""`python -m tests.release.make CHECKOUT` keeps a home that the code in CHECKOUT wrote, its backup and its answers.

Format 1 is from commit bc01721, and format 2 from 66c3c65. Run this when a release has a new format. It replaces
nothing: a record that is made again by the code under test proves nothing.
"""

import json
import random
import shutil
import sys
import tarfile
import time
from contextlib import closing
from itertools import product as pairs
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.release.product import HERE, Product
from tests.release.questions import BOMBED, BOMBERS, HOMES, KEYS, OWNER_KEY, STAGES, KeptHome
from tests.support.waiting import wait_until

FIRST_SECOND, DAY = 1_500_000_000, 86_400
GENRES = ["Comedy", "Drama", "Action|Sci-Fi", "Comedy|Romance"]
LEFT_OUT = {"logs", "locks", "reserve"}  # Spark's logs name the machine, and the reserve is 16 MB of noise
NO_NAMES = 'import getpass, socket\ngetpass.getuser, socket.gethostname = lambda: "editor", lambda: "localhost"\n'


def write_files(folder):
    rng = random.Random(1)
    words = pairs(["Amber", "Silent", "Café", "Last", "Paper", "Hollow"], ["Harbour", "Lantern", "Orchard", "Signal"])
    titles = dict(enumerate(map(" ".join, words), 1))
    movies = [f'{number},"{title}, The ({1980 + number})",{GENRES[number % 4]}' for number, title in titles.items()]
    ratings = []
    for user in [*range(1, 151), "gone"]:
        taste = rng.randrange(4)
        for movie in rng.sample(sorted(titles), 8):
            halves = min(10, max(1, round(rng.gauss(8.5 if movie % 4 == taste else 6.5, 1.3))))
            ratings.append(f"{user},{movie},{halves / 2},{FIRST_SECOND + rng.randrange(400 * DAY)}")
    ratings += [f"bomber-{number},{BOMBED},0.5,{FIRST_SECOND + 300 * DAY + 90 * number}" for number in range(BOMBERS)]
    for user in "banned", "banned-later", "visitor":
        ratings += [f"{user},{movie},{movie % 5 + 0.5},{FIRST_SECOND + movie * DAY}" for movie in (1, 9, 10, 13)]
    ahead = int(time.time()) + DAY // 3
    header = "userId,movieId,rating,timestamp"
    for name, lines in {
        "movies.csv": ["movieId,title,genres", *movies, "a/b,Either Or,(no genres listed)"],
        "links.csv": ["movieId,imdbId,tmdbId", "1,9900001,9901", "2,9900002,9902"],
        "ratings.csv": [header, *ratings, ratings[0], f"1,2,eleven,{FIRST_SECOND}"],
        "mistake.csv": [header, f"undone,1,0.5,{FIRST_SECOND}", f"1,3,0.5,{FIRST_SECOND + 500 * DAY}"],
        "tags.csv": ["userId,movieId,tag,timestamp", *(f"{user},4,slow,{FIRST_SECOND}" for user in (1, 2, "visitor"))],
        "ahead.csv": [header, f"ahead-1,14,5,{ahead}", f"ahead-2,14,2,{ahead}"],
    }.items():
        (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    shutil.copytree(HERE.parent / "features/reviews/samples", folder / "reviews")


def fill(product, home):
    home.mkdir()
    (home / "reelrank.toml").write_text("buckets = 2\nprior_votes = 10\n")
    for line in "ingest movies.csv links.csv", "ingest ratings.csv tags.csv", "reviews import reviews":
        product.run(home, line)
    for name, scope in KEYS.items():
        product.ask(home, "create_key", name, scope)
    product.run(home, "keys revoke revoked")
    product.run(home, f"loads undo {product.json(home, 'ingest mistake.csv')['load']} --yes")
    product.run(home, "batch")
    with product.serving(home, OWNER_KEY) as client:
        send(client, "/api/ratings", user_id="gone", movie_id="1", rating=1)
        send(client, "/api/watches", user_id="gone", movie_id="2")
        send(client, "/api/watches", user_id="ann", movie_id="2")
        edit(product, home, client)
    product.run(home, "user erase gone --yes")
    [alert] = product.json(home, "monitor")["alerts"]
    assert product.json(home, f"alerts exclude {alert['id']}")["accounts"] == BOMBERS
    product.run(home, "batch")

    commands = product.ask(product.folder / "empty", "surface")["commands"]
    models = commands["reelrank train"]["parameters"]["--model"]["choices"]
    labels = {model: product.json(home, f"train --model {model} --no-promote")["version"] for model in models}
    product.run(home, f"models promote {labels['blend']}")
    product.run(home, f"experiment start {labels['als']} --name trial")
    with product.serving(home, OWNER_KEY) as client:
        for user in range(1, 21):
            client.get(f"/recommend/{user}").raise_for_status()
    product.run(home, "experiment check")

    with product.serving(home, OWNER_KEY) as client:
        send(client, "/api/ratings", user_id="ann", movie_id="1", rating=5)
        texts = {"summary": "Good", "body": "It fits.", "name": "ann", "email": "ann@example.com"}
        send(client, "/reviews", product_id=2, rating=4, recommend=True, characteristics={"14": 5}, **texts)
        wait_until(lambda: client.get("/healthz").json()["stream_lag"] == 2, "the review's vote")
        product.run(home, "stream --once")
        # These stay in the logs, neither applied nor archived.
        send(client, "/api/ratings", user_id="waiting", movie_id="uncatalogued", rating=3)
        send(client, "/api/ratings", user_id="waiting", movie_id="3", rating=4.5)
        send(client, "/api/watches", user_id="waiting", movie_id="4")
        client.delete(f"/api/ratings/1/{client.get('/api/users/1/ratings').json()['results'][0]['movie_id']}")
        client.put("/api/users/waiting/watchlist/5").raise_for_status()
        client.put("/api/users/banned-later/ban").raise_for_status()
        client.patch("/api/movies/12", json={"overview": "Edited last.", "tags": ["family"]}).raise_for_status()
        client.get("/recommend/1").raise_for_status()


def edit(product, home, client):
    fields = {"title": "Renamed", "genres": ["Drama"], "tags": ["family"], "directors": ["Ida Marsh"], "runtime": 95}
    client.patch("/api/movies/8", json=fields).raise_for_status()
    for path in "ann/watchlist/5", "ann/watchlist/6", "ann/dismissed/15", "visitor/watchlist/16", "banned/ban":
        client.put(f"/api/users/{path}").raise_for_status()
    client.delete("/api/users/ann/watchlist/6").raise_for_status()
    for line in "add added --title Added --year 2001 --genres Drama", "merge 9 10", "hide 11":
        product.run(home, f"movies {line}")
    product.run(home, "user merge visitor ann")
    # They swap the ratings that a file dated ahead, so no count depends on which of them win.
    product.run(home, "ingest ahead.csv")
    send(client, "/api/ratings", user_id="ahead-1", movie_id="14", rating=2)
    send(client, "/api/ratings", user_id="ahead-2", movie_id="14", rating=5)


def send(client, path, **body):
    client.post(path, json=body).raise_for_status()


def anonymous(member):
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return None if LEFT_OUT & {*Path(member.name).parts} else member


def keep(path, record):
    """An answer to a line, so that a diff shows which one changed."""
    parts = [
        f" {json.dumps(part)}: {{\n"
        + ",\n".join(f"  {json.dumps(name)}: {json.dumps(value, sort_keys=True)}" for name, value in entries.items())
        + "\n }"
        for part, entries in record.items()
    ]
    with path.open("x") as file:
        file.write("{\n" + ",\n".join(parts) + "\n}\n")


def make(code, folder):
    (folder / "sitecustomize.py").write_text(NO_NAMES)
    with closing(Product(folder, code, plugins=folder)) as product:
        home = folder / "home"
        assert Path(product.ask(home, "location")).is_relative_to(code)
        write_files(folder)
        fill(product, home)
        version = product.json(home, "status")["format"]
        with tarfile.open(HOMES / f"format-{version}.tar.xz", "x:xz") as tar:
            tar.add(home, "home", filter=anonymous)
        product.run(home, "backup made.tar.gz")  # last, since it archives the logs
        shutil.copyfile(folder / "made.tar.gz", HOMES / f"format-{version}.backup.tar.gz")
        kept = KeptHome(product, version)
        keep(HOMES / f"format-{version}.surface.json", kept.surface)
        keep(HOMES / f"format-{version}.json", {stage: getattr(kept, stage) for stage in STAGES})


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        make(Path(sys.argv[1]).resolve(), Path(scratch))
