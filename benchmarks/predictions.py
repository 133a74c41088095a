"""What predicted ratings cost: their fit on a full sample, and a request for a short and a long history.

python -m benchmarks.predictions
"""

import statistics
import tempfile
import time
from pathlib import Path

import click
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measuring import report
from reelrank.app import create_app, load_settings
from reelrank.domain.movies import Movie
from reelrank.features.recommend.fitting.data import Item, TrainingData
from reelrank.features.recommend.fitting.ratings import fit_ratings
from reelrank.features.recommend.inputs.history import History
from reelrank.features.recommend.models.classic import Popularity
from reelrank.features.recommend.parts import open_registry
from reelrank.features.recommend.versions.storage import Trained
from tests.features.recommend.clubs import register
from tests.support.site import Site

_LONG, _USUAL, _ASKED = 10_000, 100, 100
_RATINGS_PER_USER = 125


def _fit(movies: list[Movie], ratings: int) -> Trained:
    random = np.random.default_rng(0)
    levels, places = random.integers(10, size=ratings) / 9, (len(movies) * random.random(ratings) ** 4).astype(int)
    entries = History(places, random.integers(10**12, size=ratings), 0.5 + 4.5 * levels, levels)
    users = random.integers(ratings // _RATINGS_PER_USER, size=ratings)
    items = [Item(movie.movie_id, movie.title, movie.year, movie.genres) for movie in movies]
    data = TrainingData.of(items, users, entries, np.ones(ratings, bool), None, len(items))
    started = time.process_time()
    model = fit_ratings(data, len(items))
    megabytes = sum(array.nbytes for array in model.arrays.values()) / 1e6
    click.echo(f"Fitting {ratings:,} ratings: {time.process_time() - started:.1f} s, {megabytes:.0f} MB of arrays")
    return Trained(Popularity({"popularity": data.viewers}), [item.movie_id for item in data.items], model)


def _compare_histories(site: Site) -> None:
    client, asked = create_app(site.settings).test_client(), ",".join(map(str, range(_LONG, _LONG + _ASKED)))

    def median_ms(size: int) -> float:
        times = []
        for _ in range(99):
            started = time.thread_time()
            if len(client.get(f"/api/users/{size}/predictions?movie_ids={asked}").json["results"]) != _ASKED:
                raise click.ClickException("Some predictions are missing.")
            times.append(time.thread_time() - started)
        return 1000 * statistics.median(times)

    long, usual = median_ms(_LONG), median_ms(_USUAL)
    report(f"{_ASKED} movies with {_LONG:,} ratings", f"{long:.1f} ms", f"{usual:.1f} ms with {_USUAL}", long / usual)


@click.command()
@click.option("--titles", default=80_000, type=click.IntRange(_LONG + _ASKED), show_default=True)
@click.option("--ratings", default=2_000_000, type=click.IntRange(_RATINGS_PER_USER), show_default=True)
def main(titles: int, ratings: int) -> None:
    """Times are of the processor, with one thread."""
    movies = [Movie(str(n), f"Movie {n}", 1950 + n % 71, [f"Genre {n % 13}", f"Kind {n % 7}"]) for n in range(titles)]
    votes = [(str(size), str(movie), 1 + movie % 5, 1000 * movie) for size in (_LONG, _USUAL) for movie in range(size)]
    with tempfile.TemporaryDirectory() as name, threadpool_limits(1, "blas"):
        (site := Site(load_settings(home=Path(name)))).publish(movies, votes)
        registry = open_registry(site.runtime)
        registry.promote(register(registry, _fit(movies, ratings)).label, "a benchmark")
        _compare_histories(site)


if __name__ == "__main__":
    main()
