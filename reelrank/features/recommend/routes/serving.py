"""What the routes and the pages share: their filters, and serving a list on the record."""

import time
from typing import Literal

from flask import current_app
from pydantic import Field

from reelrank.domain.times import now_ms
from reelrank.feature import TrafficSplit
from reelrank.features.recommend.impressions.log import Impression, ImpressionLog
from reelrank.features.recommend.lists.recommender import Recommendations, Recommender
from reelrank.serving.catalogue.filter import NO_FILTER, Filter, Term, all_of, shorthand
from reelrank.webapp.movies import MovieFilters
from reelrank.webapp.request.parameters import Year

LIST_LENGTH = 20
_POPULAR_SHARE, _FEWEST_POPULAR, _POPULAR_LIKES = 0.1, 100, 5  # of the catalogue, in movies, and for each

Ground = Literal["liked", "trending", "popular", "unrated", "similar", "other"]


class ListFilters(MovieFilters):
    year: Year | None = Field(None, description="Only movies of this year.")
    min_votes: int = Field(0, ge=0, le=10**12)

    def wanted(self) -> Filter:
        votes = Term("votes", ">=", (self.min_votes,)) if self.min_votes else NO_FILTER
        return all_of(super().wanted(), shorthand(year_from=self.year, year_to=self.year), votes)


class Lists:
    """The user's arm picks the model, and what they are given goes into the impression log."""

    def __init__(self, recommender: Recommender, impression_log: ImpressionLog, split: TrafficSplit) -> None:
        self.recommender = recommender
        self.impression_log = impression_log
        self._split = split

    def serve(
        self, user_id: str, count: int = LIST_LENGTH, wanted: Filter = NO_FILTER, *, with_reasons: bool = False
    ) -> Recommendations:
        experiment, label = self._split.arm_for(user_id) or (None, None)
        started = time.perf_counter()
        made = self.recommender.recommend(user_id, count, wanted, label=label, with_reasons=with_reasons)
        impression = Impression(
            user_id,
            now_ms(),
            made.model,
            [pick.movie_id for pick in made.picks],
            experiment=experiment,
            arm=label,
            fallback=made.failed,
            failed=made.failed,
            latency_ms=round((time.perf_counter() - started) * 1000, 3),
            asked=made.asked,
        )
        self.impression_log.record(impression)
        return made


def lists() -> Lists:
    found: Lists = current_app.extensions["recommendations"]
    return found


def grounds(made: Recommendations) -> list[Ground]:
    """Why each movie is there."""
    standings, places = made.catalogue.standings, made.catalogue.places
    trending = set(standings.trending.tolist())
    leading = standings.popular[: max(_FEWEST_POPULAR, int(_POPULAR_SHARE * len(standings.popular)))]
    fewest_likes = standings.scores[leading[-1:]].max(initial=_POPULAR_LIKES)

    def of_crowd(place: int) -> Ground:
        if place in trending:
            return "trending"
        if standings.scores[place] >= fewest_likes:
            return "popular"
        return "other" if standings.scores[place] or standings.votes[place] else "unrated"

    return ["liked" if pick.because else of_crowd(places[pick.movie_id]) for pick in made.picks]
