"""Requests and ratings for a published home, spread evenly over its users and movies."""

import random
from bisect import bisect
from itertools import accumulate, product
from urllib.parse import quote, urlencode

from benchmarks.client import Call
from reelrank.app import open_runtime
from reelrank.settings import Settings

_GOLDEN_RATIO = (1 + 5**0.5) / 2  # steps of it fill an interval most evenly
_LEAST_VOTERS = 20_000
_HISTORY, _HISTORY_POOL = 20, 20_000  # ratings


class Traffic:
    def __init__(self, settings: Settings) -> None:
        with open_runtime(settings) as runtime:
            view = runtime.queries.live()
            self.generation, self.genres = view.generation, view.fields().genres
            self.users = list(view.all_users())
            table = view.table()
        self._histograms = {
            movie_id: histogram
            for movie_id, histogram in zip(table.fields.places, table.histograms.tolist(), strict=True)
            if any(histogram)
        }
        self.movies, self.votes = list(self._histograms), list(map(sum, self._histograms.values()))
        self._votes_up_to = list(accumulate(self.votes))
        self._voters = self.users + [f"voter-{number}" for number in range(len(self.users), _LEAST_VOTERS)]
        self._random = random.Random(0)
        self._quantiles = {movie_id: self._random.random() for movie_id in self.movies}

    def ratings(self, count: int) -> list[tuple[str, str, float]]:
        """Each movie gets the share that it has of the stored votes."""
        users = self._random.choices(self.users, k=count)
        movies = self._random.choices(self.movies, cum_weights=self._votes_up_to, k=count)
        return list(zip(users, movies, map(self.rating_of, movies), strict=True))

    def rating_of(self, movie_id: str) -> float:
        """Any run of these is spread as the movie's stored votes are. A flood that leans one way is an attack."""
        self._quantiles[movie_id] = quantile = (self._quantiles[movie_id] + _GOLDEN_RATIO) % 1
        up_to = list(accumulate(self._histograms[movie_id]))
        return self.generation.scale.ratings[bisect(up_to, quantile * up_to[-1])]

    def new_votes(self, count: int) -> list[dict[str, object]]:
        """As bodies of the API. They come from many users even on a small site, and no two are of the same pair."""
        votes = {}
        while (missing := count - len(votes)) > 0:
            for _, movie_id, rating in self.ratings(missing):
                user_id = self._random.choice(self._voters)
                votes[user_id, movie_id] = {"user_id": user_id, "movie_id": movie_id, "rating": rating}
        return list(votes.values())

    def new_histories(self, count: int) -> list[Call]:
        """Each is a draw from so many ratings that none comes twice."""
        entries = [{"movie_id": movie_id, "rating": rating} for _, movie_id, rating in self.ratings(_HISTORY_POOL)]
        bodies = ({"ratings": self._random.sample(entries, _HISTORY)} for _ in range(count))
        return [Call("/api/recommendations", "POST", body) for body in bodies]

    def user_lists(self, count: int) -> list[Call]:
        return self._calls("/recommend/", self.users, count)

    def movie_calls(self, count: int) -> list[Call]:
        return self._calls("/api/movies/", self.movies, count)

    def movie_pages(self, count: int) -> list[Call]:
        return self._calls("/movie_ratings?movie_id=", self.movies, count)

    def ranking_calls(self, count: int) -> list[Call]:
        return self._random.choices(self.first_pages("/api/rankings"), k=count)

    def ranking_pages(self, count: int) -> list[Call]:
        return self._random.choices(self.first_pages("/movie_rankings"), k=count)

    def first_pages(self, path: str) -> list[Call]:
        return [
            Call(f"{path}?{urlencode(genre | {'order': order, 'by': by})}")
            for genre in [{}, *({"genre": genre} for genre in self.genres)]
            for order, by in product(["best", "worst"], ["weighted", "average"])
        ]

    def _calls(self, start: str, ids: list[str], count: int) -> list[Call]:
        return [Call(start + quote(one, safe="")) for one in self._random.choices(ids, k=count)]
