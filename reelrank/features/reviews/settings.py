"""The settings of reviews."""

from pydantic import BaseModel, Field

from reelrank.settings import Origins


class ReviewSettings(BaseModel):
    review_origins: Origins = Field([], description="Web sites that may call `/reviews`.")
    review_writes_need_key: bool = Field(
        False, description="Whether writing a review needs a key with the scope `write`."
    )
