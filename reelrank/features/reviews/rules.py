"""What holds for every review, posted or imported."""

from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import DAY_MS

MAX_ID = 10**15 - 1  # JavaScript reads it exactly
MAX_STARS = 5
MAX_URL_LENGTH = 2000
PHOTO_URL = r"(?i)^https?://[^\x00-\x20\x7f/\\?#][^\x00-\x1f\x7f]*$"
PHOTO_RULE = f"must be an http or https address of up to {MAX_URL_LENGTH:,} characters"

# relevance = time_ms + DOUBLING_MS * log2(1 + helpfulness). Age is in it only as the review's own time, so the
# order never shifts as days pass, and an index can hold it.
DOUBLING_MS = 180 * DAY_MS

# Writers that change totals share this lock. An import's chunk and an erasure hold it alone.
TOTALS_LOCK = "review totals"


class NoSuchReview(ReelrankError):
    def __init__(self) -> None:
        super().__init__("No review has this review_id.")
