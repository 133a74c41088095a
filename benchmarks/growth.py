"""Costs that should not grow: a large catalogue's in each worker, and a long history's in each request.

python -m benchmarks.growth
"""

import random
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import click
import psutil

from benchmarks.measuring import report
from reelrank.app import create_app, load_settings, open_runtime
from reelrank.domain.movies import Movie
from reelrank.features.recommend.parts import open_recommender
from tests.support.site import Site

_LONG, _USUAL = 100_000, 100


def _publish(home: Path, titles: int) -> None:
    rng = random.Random(0)
    words = ["".join(rng.choices("aeioubcdfghklmnprst", k=rng.randint(3, 9))) for _ in range(titles // 5)]
    movies = [
        Movie(str(number), " ".join(rng.choices(words, k=rng.randint(1, 4))), rng.randint(1920, 2020), ["Drama"])
        for number in range(titles)
    ]
    votes = [(f"visitor-{size}", str(movie), 4.0, 1000 * movie) for size in (_LONG, _USUAL) for movie in range(size)]
    Site(load_settings(home=home)).publish(movies, votes)


def _start_worker(home: Path) -> str:
    """What its background threads do. Mapped files are left out of its memory, since workers share them."""
    runtime, lines = open_runtime(load_settings(home=home)), []
    for name, load in (
        ("movies", lambda: runtime.queries.live().fields()),
        ("titles", runtime.queries.load),
        ("descriptions", open_recommender(runtime).load),
    ):
        started = time.process_time()
        load()
        memory = psutil.Process().memory_info()
        lines.append(f"{name} {time.process_time() - started:.1f} s, then {(memory.rss - memory.shared) / 1e6:.0f} MB")
    return "; ".join(lines)


def _compare_histories(home: Path) -> None:
    client = create_app(load_settings(home=home)).test_client()

    def median_ms(path: str, size: int) -> float:
        with client.session_transaction() as session:
            session["visitor"] = f"visitor-{size}"
        times = []
        for _ in range(9):
            started = time.thread_time()
            if client.get(path.format(f"visitor-{size}")).status_code != 200:
                raise click.ClickException(f"{path} failed.")
            times.append(time.thread_time() - started)
        return 1000 * statistics.median(times)

    for path in "/api/users/{}/ratings?limit=1", "/for_you":
        long, usual = median_ms(path, _LONG), median_ms(path, _USUAL)
        report(f"{path} with {_LONG:,} ratings", f"{long:.1f} ms", f"{usual:.1f} ms with {_USUAL}", long / usual)


@click.command()
@click.option("--titles", default=500_000, type=click.IntRange(2 * _LONG), show_default=True)
def main(titles: int) -> None:
    """Times are of the processor."""
    with (
        tempfile.TemporaryDirectory() as name,
        ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        fresh.submit(_publish, home := Path(name), titles).result()
        for worker in "the first worker", "any other":
            click.echo(f"{worker}: {fresh.submit(_start_worker, home).result()}")
        _compare_histories(home)


if __name__ == "__main__":
    main()
