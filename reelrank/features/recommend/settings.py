"""The settings of recommendations."""

from pydantic import BaseModel, Field


class RecommendationSettings(BaseModel):
    model_movies: int = Field(8000, ge=1, le=40_000)
    outside_timeout_seconds: float = Field(0.5, gt=0, le=30)
