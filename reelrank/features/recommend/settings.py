"""The settings of recommendations."""

from pydantic import BaseModel, Field

from reelrank.settings import Days


class RecommendationSettings(BaseModel):
    model_movies: int = Field(8000, ge=1, le=40_000)
    outside_timeout_seconds: float = Field(0.5, gt=0, le=30)
    keep_served_days: Days = 90
    keep_models: int = Field(5, ge=1)
