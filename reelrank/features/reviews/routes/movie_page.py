"""The reviews on a movie's page, and the forms among them."""

import logging
import re
from contextlib import suppress
from typing import Any, NamedTuple, get_args

from apiflask import APIBlueprint
from flask import Response, after_this_request, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import Forbidden, HTTPException, TooManyRequests

from reelrank.domain.errors import InvalidValue, ReelrankError, Unavailable
from reelrank.features.reviews.authoring import Authored, ChangedMeanwhile, authored_by, delete_review, save_review
from reelrank.features.reviews.moderation import Standing, reported_by, standing_of
from reelrank.features.reviews.outbox import mark_sent, review_vote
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
from reelrank.webapp.auth.visitors import current_visitor, is_new_visitor
from reelrank.webapp.backend import backend
from reelrank.webapp.movies import find_movie
from reelrank.webapp.pages.layout import page_view
from reelrank.webapp.pages.own_movies import own_vote, record_own, uncounted

logger = logging.getLogger(__name__)

blueprint = APIBlueprint("movie_reviews", __name__, url_prefix="/movie_reviews", enable_openapi=False)

_PAGE_SIZE = 10

_LINES, _CHARACTERS = 8, 700  # above the fold
_SLACK = 1.5  # a text is folded only if that hides a fair part of it
_BLANK_LINES = re.compile(r"\n\s*\n")


class Section(NamedTuple):
    metadata: ReviewMetadata
    reviews: list[Review]
    sort: Sort
    page: int
    pages: int
    takes_writes: bool
    # Of this visitor:
    own: Authored | None
    rating: float | None
    form: dict[str, str]
    marked: set[int]
    reported: dict[int, bool]  # and whether it has been cleared
    acted_on: int
    gone: Standing | None  # of that one, if it is not on show


@blueprint.app_template_global()
def review_section(movie_id: str, rating: float | None = None) -> Section | None:
    """`rating` is the visitor's. None while the database is down, which must not take the rest of the page with it."""
    try:
        return _section(movie_id, current_visitor(), rating)
    except ReelrankError as error:
        logger.warning("%s", error)
        return None


def _section(movie_id: str, visitor_id: str, rating: float | None) -> Section:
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
    if "review" in request.args:
        after_this_request(_never_from_cache)
    ids = [review.review_id for review in reviews]
    asked_about = [*ids, acted_on] if is_missing else ids
    is_known = not is_new_visitor()
    own = authored_by(database, visitor_id, products) if is_known else None
    return Section(
        metadata,
        reviews,
        sort,
        page,
        pages,
        takes_writes=not review_settings().review_writes_need_key,
        own=own,
        rating=rating,
        form=filled_form(own, _stars(rating)),
        marked=marked_by(database, visitor_id, ids) if is_known and ids else set(),
        reported=reported_by(database, visitor_id, asked_about) if is_known and asked_about else {},
        acted_on=acted_on,
        gone=standing_of(database, acted_on) if is_missing and acted_on not in ids else None,
    )


def _never_from_cache(response: Response) -> Response:
    """The page says what became of a review, which may be untrue by the time that Back returns to it."""
    response.cache_control.no_store = True
    return response


@blueprint.post("")
def write() -> ResponseReturnValue:
    """Posts or edits the visitor's review. With `delete`, it deletes their review of that id."""
    uncounted()
    movie = find_movie(page_view(), request.form.get("movie_id", "")).movie
    if "delete" in request.form:
        review_id = request.form.get("delete", -1, type=int)
        was_theirs = delete_review(backend().database, review_id, _admit(), _products(movie.movie_id))
        return _back_to(review_id, own=1 if was_theirs else None)
    try:
        review_id = _save(movie.movie_id)
    except ChangedMeanwhile:
        status, words = 409, "Your review has changed since you opened this form, so this is not saved."
    except InvalidValue as error:
        status, words = 400, in_plain_words(error)
    except HTTPException as error:
        status, words = error.code or 400, error.description or error.name
    except Unavailable as error:
        logger.warning("%s", error)
        status, words = 503, "Reviews cannot be saved just now. Try again shortly."
    else:
        return _back_to(review_id, reviews="newest", own=1)
    return render_template("review_again.html", movie=movie, failure=words, is_changed=status == 409), status


@blueprint.post(f"/{REVIEW_ID}/helpful")
def helpful(review_id: int) -> ResponseReturnValue:
    with suppress(NoSuchReview):  # the page says so
        mark_helpful(backend().database, review_id, reader_of(review_id, _admit()))
    return _back_to(review_id)


@blueprint.post(f"/{REVIEW_ID}/report")
def report(review_id: int) -> ResponseReturnValue:
    with suppress(NoSuchReview):
        take_report(review_id, _admit())
    return _back_to(review_id)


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


def _stars(rating: float | None) -> int | None:
    return None if rating is None else stars_for(page_view().generation.scale, rating)


def _save(movie_id: str) -> int:
    visitor_id, sent = _admit(), read_form(request.form, movie_id)
    database, time_ms = backend().database, backend().clock.received_ms(visitor_id, movie_id)
    saved = save_review(database, sent, visitor_id, _products(movie_id), time_ms, _stars(own_vote(movie_id).rating))
    if saved.vote_id is not None:
        scale = page_view().generation.scale
        with suppress(Unavailable):  # it is sent from here for its receipt, or else by the relay
            record_own(review_vote(scale, visitor_id, movie_id, sent.review.rating, time_ms), scale)
            mark_sent(database, saved.vote_id)
    return saved.review_id


def _back_to(review_id: int, **more: Any) -> ResponseReturnValue:
    place: dict[str, Any] = {name: request.form.get(name) for name in ("movie_id", "reviews", "reviews_page")}
    address = url_for("movie_ratings.show", **place | more, review=review_id, _anchor=f"review-{review_id}")
    return redirect(address, 303)


@blueprint.app_template_filter()
def folded(text: str) -> tuple[str, str]:
    """The rest is empty if there is no need of a fold. In both parts, a run of blank lines is one."""
    lines = text.splitlines()
    text = "\n".join(lines)
    end = len(text)
    if len(lines) > _SLACK * _LINES or end > _SLACK * _CHARACTERS:
        end = len("\n".join(lines[:_LINES]))
        if end > _CHARACTERS:
            space = text.rfind(" ", _CHARACTERS // 2, _CHARACTERS)
            end = space if space > 0 else _CHARACTERS
    beginning, rest = (_BLANK_LINES.sub("\n\n", part).strip() for part in (text[:end], text[end:]))
    return beginning, rest
