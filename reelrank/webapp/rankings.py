"""A page of a ranking, as both the JSON route and the page ask for it."""

from pydantic import Field, field_validator

from reelrank.serving.cursors import Page
from reelrank.serving.generation import RankBy
from reelrank.serving.queries import LiveView
from reelrank.serving.rankings import Order, RankingQuery
from reelrank.serving.rows import ALL_GENRES, RankedMovie
from reelrank.webapp.parameters import Limit, Parameters, Text


class RankingParameters(Parameters):
    genre: Text = Field(ALL_GENRES, description="In any letter case. An unknown genre has no results.")
    order: Order = "best"
    by: RankBy = "weighted"
    min_votes: int = Field(1, ge=0)
    limit: Limit = 20
    cursor: str = ""

    @field_validator("order", "by", mode="before")
    @classmethod
    def _in_lower_case(cls, value: str) -> str:
        return value.lower()


def ranking_page(view: LiveView, asked: RankingParameters) -> Page[RankedMovie]:
    query = RankingQuery(view.find_genre(asked.genre) or asked.genre, asked.order, asked.by, asked.min_votes)
    return view.rankings(query, asked.limit, asked.cursor)
