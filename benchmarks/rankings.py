"""Filtered, recent and deep pages of a ranking, each beside its first page, through Flask."""

import random
import statistics
import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from flask.testing import FlaskClient

from benchmarks.measuring import report
from benchmarks.rating_files import GENRES, MOVIES
from reelrank.app import create_app, load_settings
from reelrank.domain.movies import Movie
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.settings import EMBEDDED
from tests.support.site import Site

_QUERIES = (
    "page=3000",
    "genre=Drama&page=500",
    "genre=Comedy&genre=Romance&year_from=1990&year_to=1999",
    "tag=tag 7",
    "person=Person 7",
    "min_votes=5&by=average&page=100",
    "by=votes&days=30&page=100",
    "by=trending",
    "by=newest&genre=Horror&page=100",
)
_VOTES = 300_000
_ROUNDS = 200


def compare_rankings(site: Site) -> None:
    """A query after a step of the stream must sort again, so it is timed both ways."""
    rng, now = random.Random(0), now_ms()
    movies = [_movie(rng, number) for number in range(MOVIES)]
    votes = [
        (
            str(number // 100),
            rng.choice(movies).movie_id,
            rng.choice(HALF_STARS.ratings),
            now - rng.randrange(90 * DAY_MS),
        )
        for number in range(_VOTES)
    ]
    site.publish(movies, votes)
    client = create_app(site.settings).test_client()
    for query in _QUERIES:
        pairs = [(_milliseconds(client, query), _milliseconds(client, "")) for _ in range(_ROUNDS)]
        ours, first = map(statistics.median, zip(*pairs, strict=True))
        after_a_step = []
        for _ in range(5):
            site.send(("voter", rng.choice(movies).movie_id, 5.0))
            site.drain()
            after_a_step.append(_milliseconds(client, query))
        shown = f"{ours:.2f} ms, and {statistics.median(after_a_step):.0f} ms once after a step"
        report(query, shown, f"{first:.2f} ms", ours / first)


def _movie(rng: random.Random, number: int) -> Movie:
    return Movie(
        str(number),
        f"Picture {number}",
        rng.randrange(1930, 2024),
        rng.sample(GENRES, rng.randint(1, 3)),
        cast=[f"Person {person}" for person in rng.sample(range(10_000), 5)],
        tags=[f"tag {tag}" for tag in rng.sample(range(500), 3)],
    )


def _milliseconds(client: FlaskClient, query: str) -> float:
    started = time.perf_counter()
    page = client.get(f"/api/rankings?{query}").get_json()
    elapsed = time.perf_counter() - started
    if len(page["results"]) != 20:
        raise ValueError(f"{query} gave no full page")
    return 1000 * elapsed


if __name__ == "__main__":
    with TemporaryDirectory() as home:
        settings = load_settings(home=Path(home), store=EMBEDDED, log=EMBEDDED, db=EMBEDDED, metastore=EMBEDDED)
        with closing(Site(settings.model_copy(update={"warehouse": None, "public_reads": True}))) as scratch:
            compare_rankings(scratch)
