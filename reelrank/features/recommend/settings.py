"""The settings of recommendations."""

from pydantic import BaseModel, Field

from reelrank.settings import Days


class RecommendationSettings(BaseModel):
    model_movies: int = Field(
        8000, ge=1, le=40_000, description="For how many movies a model learns who else saw them."
    )
    model_sample: int = Field(
        2_000_000, ge=1000, description="About how many votes and watches training samples, by user."
    )
    outside_timeout_seconds: float = Field(0.5, gt=0, le=30, description="The wait for an outside recommender.")
    keep_served_days: Days = Field(90, description="Days that impressions are kept.")
    keep_models: int = Field(5, ge=1, description="Model versions that are kept, besides those in use.")
