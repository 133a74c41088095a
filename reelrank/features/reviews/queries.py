"""A page of a product's reviews, and its metadata. Each is one indexed query, however many reviews there are."""

from decimal import ROUND_HALF_UP, Decimal
from typing import Any, Literal

import msgspec
from sqlalchemy import Column, Integer, Select, Text, bindparam, cast, false, select

from reelrank.db.database import Database
from reelrank.domain.times import format_timestamp
from reelrank.features.reviews.tables import (
    STAR_COLUMNS,
    characteristic_totals,
    characteristics,
    photos,
    product_totals,
    reviews,
)

Sort = Literal["relevant", "newest", "helpful"]

_FOUR_PLACES = Decimal("0.0001")


class Photo(msgspec.Struct, gc=False):
    id: int
    url: str


class Review(msgspec.Struct, gc=False):
    review_id: int
    rating: int
    summary: str
    recommend: bool
    response: str | None
    body: str
    date: str
    reviewer_name: str
    helpfulness: int
    photos: list[Photo]


class Characteristic(msgspec.Struct, gc=False):
    """`value` is the mean, to four places. It is null until a review gives one."""

    id: int
    value: str | None


class ReviewMetadata(msgspec.Struct, gc=False):
    """Counts of zero are left out. In `recommended`, 1 is yes and 0 is no."""

    product_id: str
    ratings: dict[str, int]
    recommended: dict[str, int]
    characteristics: dict[str, Characteristic]


def _page_query(key: Column[int]) -> Select[Any]:
    # The page's ids come from the index alone, so the rows before it are never read.
    page = (
        select(reviews.c.id, key.label("key"))
        .where(reviews.c.product_id == bindparam("product_id", type_=Text), reviews.c.reported == false())
        .order_by(key.desc(), reviews.c.id.desc())
        .limit(bindparam("count", type_=Integer))
        .offset(bindparam("skip", type_=Integer))
        .subquery("page")
    )
    shown = "id", "rating", "summary", "recommend", "response", "body", "time_ms", "reviewer_name", "helpfulness"
    return (
        select(*(reviews.c[name] for name in shown), photos.c.id, photos.c.url)
        .select_from(page.join(reviews, reviews.c.id == page.c.id).outerjoin(photos, photos.c.review_id == page.c.id))
        .order_by(page.c.key.desc(), page.c.id.desc(), photos.c.id)
    )


def _metadata_query() -> Select[Any]:
    asked = select(cast(bindparam("product_id", type_=Text), Text).label("product_id")).subquery("asked")
    sums = characteristic_totals.c.value_sum, characteristic_totals.c.value_count
    counts = [product_totals.c[name] for name in ("recommended", *STAR_COLUMNS.values())]
    return (
        select(characteristics.c.id, characteristics.c.name, *sums, *counts)
        .select_from(asked)
        .outerjoin(product_totals, product_totals.c.product_id == asked.c.product_id)
        .outerjoin(characteristics, characteristics.c.product_id == asked.c.product_id)
        .outerjoin(characteristic_totals, characteristic_totals.c.characteristic_id == characteristics.c.id)
        .order_by(characteristics.c.id)
    )


_PAGES = {
    "relevant": _page_query(reviews.c.relevance),
    "newest": _page_query(reviews.c.time_ms),
    "helpful": _page_query(reviews.c.helpfulness),
}
_METADATA = _metadata_query()


def list_reviews(database: Database, product_id: str, sort: Sort, page: int, count: int) -> list[Review]:
    """`page` starts at 1. Of two that tie, the higher id comes first."""
    found: list[Review] = []
    rows = database.query_often(_PAGES[sort], {"product_id": product_id, "count": count, "skip": (page - 1) * count})
    for review_id, rating, summary, recommend, response, body, time_ms, name, helpfulness, photo_id, url in rows:
        if not found or found[-1].review_id != review_id:
            date = format_timestamp(time_ms)
            found.append(
                Review(review_id, rating, summary, bool(recommend), response, body, date, name, helpfulness, [])
            )
        if photo_id is not None:
            found[-1].photos.append(Photo(photo_id, url))
    return found


def review_metadata(database: Database, product_id: str) -> ReviewMetadata:
    rows = database.query_often(_METADATA, {"product_id": product_id})
    recommended, *by_stars = (count or 0 for count in rows[0][4:])
    return ReviewMetadata(
        product_id,
        {str(stars): count for stars, count in enumerate(by_stars, 1) if count},
        {answer: count for answer, count in (("0", sum(by_stars) - recommended), ("1", recommended)) if count},
        {name: Characteristic(key, _mean(total, count)) for key, name, total, count, *_ in rows if key is not None},
    )


def _mean(total: int | None, count: int | None) -> str | None:
    return str((Decimal(total or 0) / count).quantize(_FOUR_PLACES, ROUND_HALF_UP)) if count else None
