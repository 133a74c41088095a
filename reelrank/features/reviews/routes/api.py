"""The routes that storefronts call."""

from typing import Annotated

import msgspec
from apiflask import APIBlueprint
from flask import Response
from pydantic import Field

from reelrank.domain.errors import InvalidValue
from reelrank.domain.ids import clean_user_id
from reelrank.features.reviews import moderation
from reelrank.features.reviews.queries import Review, ReviewMetadata, Sort, list_reviews, products_of, review_metadata
from reelrank.features.reviews.routes.callers import (
    admit_write,
    is_trusted,
    reader_of,
    review_settings,
    site_authors,
    take_report,
)
from reelrank.features.reviews.rules import MAX_ID, NewReview, checked, clean_product_id
from reelrank.features.reviews.writing import add_review, mark_helpful
from reelrank.webapp.api.bodies import read_item
from reelrank.webapp.auth.access import has_scope
from reelrank.webapp.backend import backend
from reelrank.webapp.request.parameters import ANY_CASE, Limit, Parameters
from reelrank.webapp.response.json_answers import documented, json_response

blueprint = APIBlueprint("reviews", __name__, url_prefix="/reviews")

MAX_BODY_BYTES = 128 << 10
REVIEW_ID = f"<int(max={MAX_ID}):review_id>"

PageNumber = Annotated[int, Field(ge=1, le=1_000_000)]


class Product(Parameters):
    product_id: str


class Listing(Product):
    page: PageNumber = 1
    count: Limit = 5
    sort: Annotated[Sort, ANY_CASE] = "relevant"


class ReviewPage(msgspec.Struct, gc=False):
    """`page` is one less than the parameter of that name."""

    product: str
    page: int
    count: int
    results: list[Review]


class AddedReview(msgspec.Struct):
    review_id: int


@blueprint.get("", strict_slashes=False)
@blueprint.input(Listing, location="query", arg_name="asked")
@documented(blueprint, ReviewPage)
def get_reviews(asked: Listing) -> Response:
    """A page of a product's reviews, without the reported ones."""
    product_id = clean_product_id(asked.product_id)
    found = list_reviews(backend().database, _products(product_id), asked.sort, asked.page, asked.count)
    return json_response(ReviewPage(product_id, asked.page - 1, asked.count, found))


@blueprint.get("/meta", strict_slashes=False)
@blueprint.input(Product, location="query", arg_name="asked")
@documented(blueprint, ReviewMetadata)
def get_metadata(asked: Product) -> Response:
    """A product's counts of stars and recommendations, and the mean of each characteristic."""
    product_id = clean_product_id(asked.product_id)
    return json_response(review_metadata(backend().database, product_id, _products(product_id)))


@blueprint.post("", strict_slashes=False)
@documented(blueprint, AddedReview, status=201, takes=NewReview)
def post_review() -> Response:
    """Add a review. From a trusted caller, a review of a movie is also its author's rating."""
    review = checked(read_item(NewReview, MAX_BODY_BYTES))
    user_id = _author(review)
    admit_write(user_id)
    time_ms = backend().clock.received_ms(user_id, review.product_id)
    review_id = add_review(backend().database, review, user_id, time_ms, is_trusted=is_trusted())
    return json_response(AddedReview(review_id), 201)


@blueprint.route(f"/{REVIEW_ID}/helpful", methods=["PUT", "POST"], strict_slashes=False)
@documented(blueprint, None, status=204)
def put_helpful(review_id: int) -> Response:
    """Add one to a review's helpfulness. A caller that is not trusted counts once."""
    admit_write()
    mark_helpful(backend().database, review_id, None if is_trusted() else reader_of(review_id))
    return Response(status=204)


@blueprint.route(f"/{REVIEW_ID}/report", methods=["PUT", "POST"], strict_slashes=False)
@documented(blueprint, None, status=204)
def put_report(review_id: int) -> Response:
    """Bring a review before an operator. An editor, a trusted caller or enough others also hide it meanwhile."""
    if not (is_editor := has_scope("editor")):
        admit_write()
    if is_editor or is_trusted() or review_settings().review_keyless_report_hides:
        moderation.hide(backend().database, review_id)
    else:
        take_report(review_id)
    return Response(status=204)


def _products(product_id: str) -> list[str]:
    return products_of(backend().queries.known_fields(), product_id)


def _author(review: NewReview) -> str:
    if review.user_id is not None and is_trusted():
        return clean_user_id(review.user_id)
    if not review.email:
        raise InvalidValue("email", "is required")
    return site_authors().user_id(review.email)
