"""Serving a list: the user's arm picks the model, and what they were given goes on record."""

import time
from typing import Annotated

from flask import current_app
from pydantic import Field

from reelrank.domain.times import now_ms
from reelrank.feature import TrafficSplit
from reelrank.features.recommend.catalogue import EVERYTHING, Filter
from reelrank.features.recommend.impressions import Impression, ImpressionLog
from reelrank.features.recommend.recommender import Recommendations, Recommender
from reelrank.serving.rows import ALL_GENRES
from reelrank.webapp.parameters import Parameters, Text

LIST_LENGTH = 20

_Year = Annotated[int, Field(ge=0, le=9999)]


class FilterParameters(Parameters):
    genre: Text = Field(ALL_GENRES, description="In any letter case. An unknown genre has no results.")
    year: _Year | None = Field(None, description="Only movies of this year.")
    year_from: _Year | None = Field(None, description="Only movies of this year or later.")
    year_to: _Year | None = Field(None, description="Only movies of this year or earlier.")

    def filter(self) -> Filter:
        lowest = max((year for year in (self.year, self.year_from) if year is not None), default=None)
        highest = min((year for year in (self.year, self.year_to) if year is not None), default=None)
        return Filter(self.genre, lowest, highest)


class Lists:
    def __init__(self, recommender: Recommender, impression_log: ImpressionLog, split: TrafficSplit) -> None:
        self.recommender = recommender
        self.impression_log = impression_log
        self._split = split

    def serve(
        self, user_id: str, count: int = LIST_LENGTH, wanted: Filter = EVERYTHING, *, with_reasons: bool = False
    ) -> Recommendations:
        experiment, label = self._split.arm_for(user_id) or (None, None)
        started = time.perf_counter()
        made = self.recommender.recommend(user_id, count, wanted, label=label, with_reasons=with_reasons)
        served = Impression(
            user_id,
            now_ms(),
            made.model,
            [pick.movie_id for pick in made.picks],
            experiment=experiment,
            arm=label,
            fallback=made.failed,
            failed=made.failed,
            latency_ms=round((time.perf_counter() - started) * 1000, 3),
        )
        self.impression_log.record(served)
        return made


def lists() -> Lists:
    found: Lists = current_app.extensions["recommendations"]
    return found
