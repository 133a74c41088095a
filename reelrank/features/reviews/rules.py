"""What holds for every review, posted or imported, and checking a new one against it."""

import re
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta

from reelrank.domain.errors import Conflict, InvalidValue, Unknown
from reelrank.domain.ids import MAX_ID_LENGTH, is_id
from reelrank.domain.movies import MAX_URL_LENGTH, web_address
from reelrank.domain.times import DAY_MS

MAX_ID = 10**15 - 1  # JavaScript reads it exactly
MAX_STARS = 5
PHOTO_RULE = f"must be an http or https address of up to {MAX_URL_LENGTH:,} characters"

# Writers that change totals share this lock. An import's chunk and an erasure hold it alone.
TOTALS_LOCK = "review totals"
MAX_LENGTHS = {"summary": 200, "body": 5000, "name": 100, "email": 254, "response": 5000}
MAX_PHOTOS = 10

_DOUBLING_MS = 180 * DAY_MS
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")
EMAIL = re.compile(r"[^@\s]+@[^@\s]+")


class NoSuchReview(Unknown):
    def __init__(self) -> None:
        super().__init__("No review has this review_id.")


class OwnReview(Conflict):
    def __init__(self) -> None:
        super().__init__("This is your own review. Only other people can mark or report it.")


class Reader(NamedTuple):
    """Someone who marks or reports a review."""

    user_id: str
    source: str  # those who share it count as one


class NewReview(msgspec.Struct, frozen=True):
    """`characteristics` gives 1 to 5 for ids from the product's metadata. Only a trusted `user_id` is believed."""

    product_id: str | int
    rating: Annotated[int, Meta(ge=1, le=MAX_STARS)]
    body: str
    recommend: bool
    name: str
    summary: str | None = None
    email: str | None = None
    photos: Annotated[list[str], Meta(max_length=MAX_PHOTOS)] | None = None
    characteristics: dict[str, int] | None = None
    user_id: str | int | None = None


def checked(review: NewReview) -> NewReview:
    """Trimmed. Raises `InvalidValue`, which names the field."""
    if (email := clean_text("email", review.email)) and not EMAIL.fullmatch(email):
        raise InvalidValue("email", "must be an address such as ann@example.com")
    photos = [url.strip() for url in review.photos or ()]
    for index, url in enumerate(photos):
        if not web_address(url) or _UNPRINTABLE.search(url):
            raise InvalidValue(f"photos[{index}]", PHOTO_RULE)
    if any(not 1 <= value <= MAX_STARS for value in (review.characteristics or {}).values()):
        raise InvalidValue("characteristics", f"must have values from 1 to {MAX_STARS}")
    return msgspec.structs.replace(
        review,
        product_id=clean_product_id(review.product_id),
        summary=clean_text("summary", review.summary),
        body=clean_text("body", review.body, required=True),
        name=clean_text("name", review.name, required=True),
        email=email or None,
        photos=photos,
    )


def boost_ms(helpfulness: Any) -> Any:
    """Of one review, or of a column. Its relevance is this plus its time.

    Age is in that only as the review's own time, so the order never shifts as days pass, and an index can hold it.
    """
    return np.round(_DOUBLING_MS * np.log2(1 + helpfulness)).astype(np.int64)


def version_of(review_id: int, edited_ms: int | None) -> str:
    """What a form carries, to say which text it was opened on."""
    return f"{review_id}-{edited_ms or 0}"


def clean_product_id(value: str | int) -> str:
    if not is_id(text := str(value).strip()):
        raise InvalidValue("product_id", f"must be 1 to {MAX_ID_LENGTH} characters, with no control character")
    return text


def clean_text(field: str, text: str | None, *, required: bool = False) -> str:
    text = (text or "").replace("\r\n", "\n").strip()
    if required and not text:
        raise InvalidValue(field, "is required")
    if len(text) > MAX_LENGTHS[field]:
        raise InvalidValue(field, f"is too long: the limit is {MAX_LENGTHS[field]:,} characters")
    if _UNPRINTABLE.search(text):
        raise InvalidValue(field, "must be plain text, with no control character")
    return text
