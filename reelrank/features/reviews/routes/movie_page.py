"""The reviews on a movie's page, and the forms among them."""

import logging
from contextlib import suppress
from typing import Any, NamedTuple, get_args

from apiflask import APIBlueprint
from flask import Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import Forbidden, HTTPException, TooManyRequests

from reelrank.domain.errors import InvalidValue, ReelrankError, Unavailable
from reelrank.features.reviews.authoring import Authored, authored_by, delete_review, save_review
from reelrank.features.reviews.moderation import reported_by
from reelrank.features.reviews.outbox import review_vote
from reelrank.features.reviews.queries import (
    Review,
    ReviewMetadata,
    Sort,
    find_listed,
    list_reviews,
    products_of,
    review_metadata,
)
from reelrank.features.reviews.rerating import stars_for
from reelrank.features.reviews.routes.api import REVIEW_ID
from reelrank.features.reviews.routes.callers import reader_of, review_settings, take_report
from reelrank.features.reviews.routes.review_form import filled_form, in_plain_words, read_form
from reelrank.features.reviews.rules import MAX_ID, NoSuchReview
from reelrank.features.reviews.writing import mark_helpful, marked_by
from reelrank.webapp.auth.access import admit_page_write
from reelrank.webapp.auth.visitors import current_visitor
from reelrank.webapp.backend import backend
from reelrank.webapp.movies import find_movie
from reelrank.webapp.pages.layout import page_view
from reelrank.webapp.pages.own_movies import own_vote, record_own
from reelrank.webapp.response.errors import failure

logger = logging.getLogger(__name__)

blueprint = APIBlueprint("movie_reviews", __name__, url_prefix="/movie_reviews", enable_openapi=False)
blueprint.add_app_template_global(filled_form, "filled_review_form")

_PAGE_SIZE = 10


class Section(NamedTuple):
    metadata: ReviewMetadata
    reviews: list[Review]
    sort: Sort
    page: int
    pages: int
    takes_writes: bool
    # Of this visitor:
    own: Authored | None
    marked: set[int]
    reported: dict[int, bool]  # and whether it has been cleared
    gone: int | None  # the one that they have just acted on, if it is not on show


@blueprint.app_template_global()
def review_section(movie_id: str) -> Section | None:
    """None while the database is down, which must not take the rest of the page with it."""
    try:
        return _section(movie_id, current_visitor())
    except ReelrankError as error:
        logger.warning("%s", error)
        return None


def _section(movie_id: str, visitor_id: str) -> Section:
    database, products = backend().database, _products(movie_id)
    sort = next((sort for sort in get_args(Sort) if sort == request.args.get("reviews")), get_args(Sort)[0])
    metadata = review_metadata(database, movie_id, products)
    pages = -(-sum(metadata.ratings.values()) // _PAGE_SIZE)
    page = max(1, min(pages, request.args.get("reviews_page", 1, type=int)))
    reviews = list_reviews(database, products, sort, page, _PAGE_SIZE) if pages else []
    # A mark can move a review to another page. It stays in view on this one, so that they see it counted.
    acted_on = request.args.get("review", -1, type=int)
    if is_missing := 0 <= acted_on <= MAX_ID and all(review.review_id != acted_on for review in reviews):
        reviews = find_listed(database, products, acted_on) + reviews
    ids = [review.review_id for review in reviews]
    return Section(
        metadata,
        reviews,
        sort,
        page,
        pages,
        takes_writes=not review_settings().review_writes_need_key,
        own=authored_by(database, visitor_id, products),
        marked=marked_by(database, visitor_id, ids) if ids else set(),
        reported=reported_by(database, visitor_id, ids) if ids else {},
        gone=acted_on if is_missing and acted_on not in ids else None,
    )


@blueprint.post("")
def write() -> ResponseReturnValue:
    """Posts or edits the visitor's review. With `delete`, it deletes their review of that id."""
    movie = find_movie(page_view(), request.form.get("movie_id", "")).movie
    if "delete" in request.form:
        review_id = request.form.get("delete", -1, type=int)
        delete_review(backend().database, review_id, _admit(), _products(movie.movie_id))
        return _back(deleted=1, _anchor="reviews")
    try:
        review_id = _save(movie.movie_id)
    except InvalidValue as error:
        status, words = 400, in_plain_words(error)
    except HTTPException as error:
        status, words = error.code or 400, error.description or error.name
    except Unavailable as error:
        logger.warning("%s", error)
        status, words = 503, "Reviews cannot be saved just now. Try again shortly."
    else:
        return _back_to(review_id, reviews="newest")
    return render_template("review_again.html", movie=movie, failure=words), status


@blueprint.post(f"/{REVIEW_ID}/helpful")
def helpful(review_id: int) -> ResponseReturnValue:
    mark_helpful(backend().database, review_id, reader_of(review_id, _admit()))
    return _back_to(review_id)


@blueprint.post(f"/{REVIEW_ID}/report")
def report(review_id: int) -> ResponseReturnValue:
    take_report(review_id, _admit())
    return _back_to(review_id, reported=1)


@blueprint.errorhandler(NoSuchReview)
def _deleted(_: NoSuchReview) -> Response:
    return failure(404, "That review has been deleted.")


def _admit() -> str:
    if review_settings().review_writes_need_key:
        raise Forbidden("This site takes no reviews from its pages.")
    try:
        return admit_page_write()
    except TooManyRequests as error:
        words = "Too many changes in a short time. Wait a minute and try again."
        raise TooManyRequests(words, retry_after=error.retry_after) from None


def _products(movie_id: str) -> list[str]:
    return products_of(page_view().fields(), movie_id)


def _save(movie_id: str) -> int:
    visitor_id, review = _admit(), read_form(request.form, movie_id)
    view, time_ms = page_view(), backend().clock.received_ms(visitor_id, movie_id)
    scale, rating = view.generation.scale, own_vote(movie_id).rating
    rated = None if rating is None else stars_for(scale, rating)
    saved = save_review(backend().database, review, visitor_id, _products(movie_id), time_ms, rated)
    if saved.has_new_vote:
        with suppress(Unavailable):  # for its receipt; the outbox sends it too, which changes nothing
            record_own(review_vote(scale, visitor_id, movie_id, review.rating, time_ms), scale)
    return saved.review_id


def _back_to(review_id: int, **more: Any) -> ResponseReturnValue:
    return _back(review=review_id, _anchor=f"review-{review_id}", **more)


def _back(**more: Any) -> ResponseReturnValue:
    place: dict[str, Any] = {name: request.form.get(name) for name in ("movie_id", "reviews", "reviews_page")}
    return redirect(url_for("movie_ratings.show", **place | more), 303)
