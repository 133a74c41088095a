"""A page of a product's reviews, and its metadata. Each is one indexed query, however many reviews there are."""

from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal
from typing import Any, Literal

import msgspec
from sqlalchemy import Column, ColumnElement, Integer, Select, Text, bindparam, cast, false, select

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
from reelrank.serving.catalogue.movie_fields import MovieFields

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


def _page_query(key: Column[int], is_of_product: ColumnElement[bool]) -> Select[Any]:
    # The page's ids come from the index alone, so the rows before it are never read.
    page = (
        select(reviews.c.id, key.label("key"))
        .where(is_of_product, reviews.c.reported == false())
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


_KEYS = {"relevant": reviews.c.relevance, "newest": reviews.c.time_ms, "helpful": reviews.c.helpfulness}
_PAGES = {
    sort: _page_query(key, reviews.c.product_id == bindparam("product_id", type_=Text)) for sort, key in _KEYS.items()
}
_METADATA = _metadata_query()


def products_of(fields: MovieFields, product_id: str) -> list[str]:
    """Those whose reviews it shows: none for a hidden movie, and for one that others were merged into, theirs too."""
    target = fields.merged_into.get(product_id, product_id)
    return [] if target in fields.hidden else [target, *fields.merged_from.get(target, ())]


def list_reviews(database: Database, products: Sequence[str], sort: Sort, page: int, count: int) -> list[Review]:
    """`page` starts at 1. Of two that tie, the higher id comes first."""
    paging = {"count": count, "skip": (page - 1) * count}
    if len(products) == 1:
        rows = database.query_often(_PAGES[sort], paging | {"product_id": products[0]})
    else:
        rows = database.query(_page_query(_KEYS[sort], reviews.c.product_id.in_(products)), paging)
    return _as_reviews(rows)


def find_listed(database: Database, products: Sequence[str], review_id: int) -> list[Review]:
    """That review, if it is on show among those of `products`."""
    query = _page_query(reviews.c.time_ms, reviews.c.product_id.in_(products) & (reviews.c.id == review_id))
    return _as_reviews(database.query(query, {"count": 1, "skip": 0}))


def _as_reviews(rows: Sequence[Any]) -> list[Review]:
    found: list[Review] = []
    for review_id, rating, summary, recommend, response, body, time_ms, name, helpfulness, photo_id, url in rows:
        if not found or found[-1].review_id != review_id:
            date = format_timestamp(time_ms)
            found.append(
                Review(review_id, rating, summary, bool(recommend), response, body, date, name, helpfulness, [])
            )
        if photo_id is not None:
            found[-1].photos.append(Photo(photo_id, url))
    return found


def review_metadata(database: Database, product_id: str, products: Sequence[str]) -> ReviewMetadata:
    """The characteristics are those of the first of `products`."""
    each = [database.query_often(_METADATA, {"product_id": product}) for product in products]
    totals = zip([0] * (1 + len(STAR_COLUMNS)), *(rows[0][4:] for rows in each), strict=True)
    recommended, *by_stars = (sum(filter(None, counts)) for counts in totals)
    rows = each[0] if each else []
    return ReviewMetadata(
        product_id,
        {str(stars): count for stars, count in enumerate(by_stars, 1) if count},
        {answer: count for answer, count in (("0", sum(by_stars) - recommended), ("1", recommended)) if count},
        {name: Characteristic(key, _mean(total, count)) for key, name, total, count, *_ in rows if key is not None},
    )


def _mean(total: int | None, count: int | None) -> str | None:
    return str((Decimal(total or 0) / count).quantize(_FOUR_PLACES, ROUND_HALF_UP)) if count else None
