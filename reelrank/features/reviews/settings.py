"""The settings of reviews."""

from pydantic import BaseModel, Field

from reelrank.settings import Origins


class ReviewSettings(BaseModel):
    review_origins: Origins = Field([], description="Web sites that may call `/reviews`.")
    review_writes_need_key: bool = Field(
        False, description="Whether writing a review needs a key with the scope `write`."
    )
    review_reports_to_hide: int = Field(3, ge=1, description="How many different reporters it takes to hide a review.")
    review_keyless_report_hides: bool = Field(
        False,
        description="Whether a stranger's report to the API hides a review. If not, `review_reports_to_hide` applies.",
    )
