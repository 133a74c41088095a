"""The four files: their names, their columns, and what a row must be like by itself."""

from collections.abc import Callable
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc
from sqlalchemy import Table

from reelrank.data_prep.parse.headers import Synonyms
from reelrank.data_prep.validate.checks import ID_RULE
from reelrank.domain.movies import MAX_URL_LENGTH, WEB_ADDRESS
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.features.reviews import tables
from reelrank.features.reviews.importing.cells import Cells
from reelrank.features.reviews.importing.chunk import Chunk
from reelrank.features.reviews.quarantine import Reason
from reelrank.features.reviews.rules import MAX_STARS, PHOTO_RULE, boost_ms

_PRODUCT, _REVIEW = ("productid", "product", "movieid"), ("reviewid", "review")
_NUMBER_RULE = "must be a whole number of up to 15 digits"
_STAR_RULE = f"must be a whole number from 1 to {MAX_STARS}"

# What is said of a row whose cell for this column could not be read.
_FAULTS = {
    "id": (Reason.BAD_ID, f"id {_NUMBER_RULE}"),
    "review_id": (Reason.BAD_ID, f"review_id {_NUMBER_RULE}"),
    "characteristic_id": (Reason.BAD_ID, f"characteristic_id {_NUMBER_RULE}"),
    "product_id": (Reason.BAD_PRODUCT_ID, f"product_id {ID_RULE}"),
    "rating": (Reason.BAD_RATING, f"rating {_STAR_RULE}"),
    "value": (Reason.BAD_RATING, f"value {_STAR_RULE}"),
    "time_ms": (Reason.BAD_DATE, "date must be ISO 8601 or epoch milliseconds, from 1970 until now"),
    "recommend": (Reason.BAD_VALUE, "recommend must be true, false, 1 or 0"),
    "reported": (Reason.BAD_VALUE, "reported must be true, false, 1 or 0"),
    "helpfulness": (Reason.BAD_VALUE, f"helpfulness {_NUMBER_RULE}"),
    "name": (Reason.BAD_VALUE, "name is empty"),
    "url": (Reason.BAD_URL, f"url {PHOTO_RULE}"),
}


@dataclass(frozen=True)
class Subject:
    name: str  # in reports and the quarantine
    file_name: str
    table: Table
    read: Callable[[Cells], dict[str, pa.Array]]
    identity: tuple[str, ...]  # a row that repeats an id is a duplicate if it repeats these too
    review_id: str | None  # the column that names its review
    required: Synonyms
    optional: Synonyms = field(default_factory=dict)

    def checked(self, rows: pa.Table, cells: Cells) -> Chunk:
        columns = self.read(cells)
        chunk = Chunk(rows, columns, self.review_id)
        for name in filter(_FAULTS.__contains__, columns):
            chunk.require(name, *_FAULTS[name])
        return chunk


def _reviews(cells: Cells) -> dict[str, pa.Array]:
    times, helpfulness = cells.time_ms("date"), cells.whole("helpfulness", default="0")
    reported = cells.truth("reported", default="0")
    return {
        "id": cells.whole("id"),
        "product_id": cells.product_id(),
        "rating": cells.whole("rating", 1, MAX_STARS),
        "time_ms": pc.if_else(pc.and_(pc.greater_equal(times, 0), pc.less(times, now_ms() + DAY_MS)), times, None),
        "recommend": cells.truth("recommend"),
        "reported": reported,
        "kept_hidden": pc.if_else(reported, False, None),
        "helpfulness": helpfulness,
        "relevance": pc.add(times, boost_ms(helpfulness.fill_null(0).to_numpy())),
        **{name: cells.text(name) for name in ("reviewer_name", "summary", "body")},
        **{name: cells.text_or_null(name) for name in ("reviewer_email", "response")},
    }


def _photos(cells: Cells) -> dict[str, pa.Array]:
    urls = cells.text("url")
    is_fit = pc.and_(pc.match_substring_regex(urls, WEB_ADDRESS), pc.less_equal(pc.utf8_length(urls), MAX_URL_LENGTH))
    return {"id": cells.whole("id"), "review_id": cells.whole("review_id"), "url": pc.if_else(is_fit, urls, None)}


def _characteristics(cells: Cells) -> dict[str, pa.Array]:
    return {"id": cells.whole("id"), "product_id": cells.product_id(), "name": cells.text_or_null("name")}


def _values(cells: Cells) -> dict[str, pa.Array]:
    ids = {name: cells.whole(name) for name in ("id", "characteristic_id", "review_id")}
    return ids | {"value": cells.whole("value", 1, MAX_STARS)}


REVIEWS = Subject(
    "reviews",
    "reviews.csv",
    tables.reviews,
    _reviews,
    identity=("product_id", "time_ms", "rating", "reviewer_name"),
    review_id="id",
    required={
        "id": ("id", "reviewid"),
        "product_id": _PRODUCT,
        "rating": ("rating", "stars"),
        "date": ("date", "createdat", "timestamp"),
        "body": ("body", "text"),
        "recommend": ("recommend", "recommended"),
        "reviewer_name": ("reviewername", "name"),
    },
    optional={
        "summary": ("summary", "title"),
        "reported": ("reported",),
        "reviewer_email": ("revieweremail", "email"),
        "response": ("response",),
        "helpfulness": ("helpfulness", "helpful"),
    },
)
PHOTOS = Subject(
    "photos",
    "reviews_photos.csv",
    tables.photos,
    _photos,
    identity=("review_id", "url"),
    review_id="review_id",
    required={"id": ("id", "photoid"), "review_id": _REVIEW, "url": ("url", "photourl")},
)
CHARACTERISTICS = Subject(
    "characteristics",
    "characteristics.csv",
    tables.characteristics,
    _characteristics,
    identity=("product_id", "name"),
    review_id=None,
    required={"id": ("id", "characteristicid"), "product_id": _PRODUCT, "name": ("name",)},
)
VALUES = Subject(
    "values",
    "characteristic_reviews.csv",
    tables.values,
    _values,
    identity=("characteristic_id", "review_id", "value"),
    review_id="review_id",
    required={"id": ("id",), "characteristic_id": ("characteristicid",), "review_id": _REVIEW, "value": ("value",)},
)
SUBJECTS = REVIEWS, PHOTOS, CHARACTERISTICS, VALUES  # each after those that it refers to
