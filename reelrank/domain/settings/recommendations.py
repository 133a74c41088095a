"""The settings of recommendations."""

from pydantic import BaseModel


class RecommendationSettings(BaseModel):
    pass
