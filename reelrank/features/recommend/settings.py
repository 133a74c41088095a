"""The settings of recommendations."""

from pydantic import BaseModel, Field

from reelrank.settings import Days


class RecommendationSettings(BaseModel):
    model_movies: int = Field(8000, ge=1, le=40_000, description="How many of the most seen movies a model knows.")
    outside_timeout_seconds: float = Field(0.5, gt=0, le=30, description="The wait for an outside recommender.")
    keep_served_days: Days = Field(90, description="Days that impressions are kept.")
    keep_models: int = Field(5, ge=1, description="Model versions that are kept, besides those in use.")
