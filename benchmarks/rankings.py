"""Filtered, recent and deep pages of a ranking, each beside its first page, through Flask and over HTTP."""

import argparse
import json
import random
import statistics
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

from flask.testing import FlaskClient

from benchmarks.measuring import report
from benchmarks.rating_files import GENRES, MOVIES
from reelrank.app import create_app, load_settings
from reelrank.domain.attributes import Attribute
from reelrank.domain.events import Edit
from reelrank.domain.movies import Movie
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.settings import EMBEDDED
from tests.support.site import Site
from tests.webapp.helpers import serving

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
_SHOPS = ["DE", "FR", "GB", "US", "JP", "BR", "IN", "ES"]
_VOTES = 300_000
_ROUNDS, _STEPS = 200, 5


def compare_rankings(site: Site, clock: Callable[[], float]) -> None:
    """A query after a step of the stream must sort again, so it is timed after a vote and after an edit too."""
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

    def after(step: Callable[[], object], queries: Iterable[str]) -> float:
        times = []
        for query in queries:
            step()
            site.drain()
            times.append(_milliseconds(client, query, clock))
        return statistics.median(times)

    def vote() -> None:
        site.send(("voter", rng.choice(movies).movie_id, 5.0))

    def edit() -> None:
        other = _movie(rng, 0)
        fields = {"tags": other.tags, "cast": other.cast, "attributes": {"age": rng.randrange(19)}}
        site.log.send([Edit(rng.choice(movies).movie_id, fields, now_ms())])

    cases = {query: [query] * (_ROUNDS + 2 * _STEPS) for query in _QUERIES}
    cases["five terms, never seen before"] = [_new_filter(rng, number) for number in range(_ROUNDS + 2 * _STEPS)]
    for name, queries in cases.items():
        pairs = [(_milliseconds(client, query, clock), _milliseconds(client, "", clock)) for query in queries[:_ROUNDS]]
        ours, first = map(statistics.median, zip(*pairs, strict=True))
        voted, edited = after(vote, queries[_ROUNDS:-_STEPS]), after(edit, queries[-_STEPS:])
        shown = f"{ours:.2f} ms; once {voted:.0f} ms after a vote, and {edited:.0f} ms after an edit"
        report(name, shown, f"{first:.2f} ms", ours / first)


def compare_served(site: Site) -> None:
    """The new filters again, as a caller meets them: from `serve`, over one connection. The time is the clock's."""
    rng = random.Random(1)
    with (
        serving(site.settings, "--workers", "1") as (_, address),
        closing(HTTPConnection(address.removeprefix("http://"))) as connection,
    ):

        def milliseconds(query: str) -> float:
            started = time.perf_counter()
            connection.request("GET", f"/api/rankings?{query}")
            return _of_full_page(json.load(connection.getresponse()), time.perf_counter() - started, query)

        connection.request("GET", "/api/movies/1/similar")  # it waits for what the worker loads when it starts
        connection.getresponse().read()
        connection.request("GET", "/api/movies?q=picture")
        connection.getresponse().read()
        pairs = [(milliseconds(_new_filter(rng, number)), milliseconds("")) for number in range(_ROUNDS)]
    ours, first = map(statistics.median, zip(*pairs, strict=True))
    report("five terms, never seen before, over HTTP", f"{ours:.2f} ms", f"{first:.2f} ms", ours / first)


def _movie(rng: random.Random, number: int) -> Movie:
    attributes: dict[str, Attribute] = {"age": rng.choice([0, 6, 12, 16, 18]), "shops": rng.sample(_SHOPS, 3)}
    for index in range(6):
        attributes[f"number_{index}"] = rng.randrange(100_000)
        attributes[f"flag_{index}"] = rng.random() < 0.5
        attributes[f"text_{index}"] = f"word {rng.randrange(100)}"
    return Movie(
        str(number),
        f"Picture {number}",
        rng.randrange(1930, 2024),
        rng.sample(GENRES, rng.randint(1, 3)),
        cast=[f"Person {person}" for person in rng.sample(range(10_000), 5)],
        tags=[f"tag {tag}" for tag in rng.sample(range(500), 3)],
        type=rng.choices(["movie", "series"], [9, 1])[0],
        attributes=attributes,
    )


def _new_filter(rng: random.Random, number: int) -> str:
    """`number` makes it unlike any other."""
    terms = [
        f"type = '{rng.choice(['movie', 'series'])}'",
        f"age <= {rng.choice([6, 12, 16])}",
        "shops IN ('{}', '{}')".format(*rng.sample(_SHOPS, 2)),
        f"NOT genre = '{rng.choice(GENRES)}'",
        f"number_{rng.randrange(6)} > {300 * number}",
    ]
    return urlencode({"filter": " AND ".join(terms)})


def _milliseconds(client: FlaskClient, query: str, clock: Callable[[], float]) -> float:
    started = clock()
    return _of_full_page(client.get(f"/api/rankings?{query}").get_json(), clock() - started, query)


def _of_full_page(page: dict[str, list[object]], seconds: float, query: str) -> float:
    if len(page["results"]) != 20:
        raise ValueError(f"{query} gave no full page")
    return 1000 * seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="count the processor's time, for a machine that is busy")
    chosen_clock = time.process_time if parser.parse_args().cpu else time.perf_counter
    with TemporaryDirectory() as home:
        settings = load_settings(home=Path(home), store=EMBEDDED, log=EMBEDDED, db=EMBEDDED, metastore=EMBEDDED)
        with closing(Site(settings.model_copy(update={"warehouse": None, "public_reads": True}))) as scratch:
            compare_rankings(scratch, chosen_clock)
            compare_served(scratch)
