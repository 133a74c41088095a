"""Requests and ratings for a published home, spread evenly over its users and movies."""

import random
from bisect import bisect
from itertools import accumulate
from urllib.parse import quote, urlencode

from benchmarks.http_load import Call
from reelrank.app import open_runtime
from reelrank.settings import Settings

_CALLS = 20_000
_GOLDEN_RATIO = (1 + 5**0.5) / 2  # steps of it fill an interval most evenly
_MOST_MIN_VOTES = 100_000  # every order of magnitude up to this is as likely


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
        self._random = random.Random(0)
        self._quantiles = {movie_id: self._random.random() for movie_id in self.movies}

    def ratings(self, count: int) -> list[tuple[str, str, float]]:
        """Each movie gets the share that it has of the stored votes."""
        users = self._random.choices(self.users, k=count)
        movies = self._random.choices(self.movies, self.votes, k=count)
        return list(zip(users, movies, map(self.rating_of, movies), strict=True))

    def rating_of(self, movie_id: str) -> float:
        """Any run of these is spread as the movie's stored votes are. A flood that leans one way is an attack."""
        self._quantiles[movie_id] = quantile = (self._quantiles[movie_id] + _GOLDEN_RATIO) % 1
        up_to = list(accumulate(self._histograms[movie_id]))
        return self.generation.scale.ratings[bisect(up_to, quantile * up_to[-1])]

    def reads(self) -> dict[str, list[Call]]:
        movies, users = (self._random.choices(ids, k=_CALLS) for ids in (self.movies, self.users))
        return {
            "movie": [Call(f"/api/movies/{quote(movie, safe='')}") for movie in movies],
            "rankings": [Call(f"/api/rankings?{urlencode(self._ranking())}") for _ in range(_CALLS)],
            "recommendations": [Call(f"/recommend/{quote(user, safe='')}") for user in users],
        }

    def _ranking(self) -> dict[str, object]:
        return {
            "genre": self._random.choice(["ALL", *self.genres]),
            "order": self._random.choice(["best", "worst"]),
            "by": self._random.choice(["weighted", "average"]),
            "min_votes": round(_MOST_MIN_VOTES ** self._random.random()),
        }
