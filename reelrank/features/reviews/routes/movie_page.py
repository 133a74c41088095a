"""The reviews on a movie's page, and the forms among them."""

import logging
from typing import NamedTuple, get_args

from apiflask import APIBlueprint
from flask import redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import Forbidden, HTTPException

from reelrank.domain.errors import InvalidValue, ReelrankError, Unavailable
from reelrank.features.reviews import moderation
from reelrank.features.reviews.outbox import review_vote
from reelrank.features.reviews.queries import Review, ReviewMetadata, Sort, list_reviews, products_of, review_metadata
from reelrank.features.reviews.routes.api import REVIEW_ID
from reelrank.features.reviews.routes.storefronts import review_settings
from reelrank.features.reviews.rules import MAX_LENGTHS, NewReview, checked
from reelrank.features.reviews.writing import add_review, mark_helpful, marked_by
from reelrank.webapp.access import admit_page_write
from reelrank.webapp.api.bodies import converted
from reelrank.webapp.backend import backend
from reelrank.webapp.movies import find_movie
from reelrank.webapp.pages.layout import page_view
from reelrank.webapp.visitors import current_visitor
from reelrank.webapp.voting import remember

logger = logging.getLogger(__name__)

blueprint = APIBlueprint("movie_reviews", __name__, url_prefix="/movie_reviews", enable_openapi=False)
blueprint.record_once(lambda state: state.app.jinja_env.globals.update(REVIEW_LENGTHS=MAX_LENGTHS))

_PAGE_SIZE = 10
_TRAIT = "characteristic-"


class Section(NamedTuple):
    metadata: ReviewMetadata
    reviews: list[Review]
    marked: set[int]  # those that this visitor found helpful
    sort: Sort
    page: int
    pages: int
    takes_writes: bool


@blueprint.app_template_global()
def review_section(movie_id: str) -> Section | None:
    """None while the database is down, which must not take the rest of the page with it."""
    database, products = backend().database, products_of(page_view().fields(), movie_id)
    sort = next((sort for sort in get_args(Sort) if sort == request.args.get("reviews")), get_args(Sort)[0])
    try:
        metadata = review_metadata(database, movie_id, products)
        pages = -(-sum(metadata.ratings.values()) // _PAGE_SIZE)
        page = max(1, min(pages, request.args.get("reviews_page", 1, type=int)))
        reviews = list_reviews(database, products, sort, page, _PAGE_SIZE) if pages else []
        marked = marked_by(database, current_visitor(), [review.review_id for review in reviews]) if pages else set()
    except ReelrankError as error:
        logger.warning("%s", error)
        return None
    return Section(metadata, reviews, marked, sort, page, pages, not review_settings().review_writes_need_key)


@blueprint.post("")
def write() -> ResponseReturnValue:
    movie = find_movie(page_view(), request.form.get("movie_id", "")).movie
    try:
        _add_from_form(movie.movie_id)
    except InvalidValue as error:
        status, failure = 400, f"The {error}."
    except HTTPException as error:
        status, failure = error.code or 400, error.description or error.name
    except Unavailable as error:
        logger.warning("%s", error)
        status, failure = 503, "Reviews cannot be saved just now. Try again shortly."
    else:
        back = url_for("movie_ratings.show", movie_id=movie.movie_id, reviews="newest", _anchor="reviews")
        return redirect(back, 303)
    return render_template("review_again.html", movie=movie, failure=failure), status


@blueprint.post(f"/{REVIEW_ID}/helpful")
def helpful(review_id: int) -> ResponseReturnValue:
    mark_helpful(backend().database, review_id, _admit())
    return _back(_anchor=f"review-{review_id}")


@blueprint.post(f"/{REVIEW_ID}/report")
def report(review_id: int) -> ResponseReturnValue:
    _admit()
    moderation.report(backend().database, review_id)
    return _back(reported="1", _anchor="reviews")


def _admit() -> str:
    if review_settings().review_writes_need_key:
        raise Forbidden("This site takes no reviews from its pages.")
    return admit_page_write()


def _add_from_form(movie_id: str) -> None:
    visitor_id, form = _admit(), request.form
    fields = {name: form.get(name, "") for name in ("rating", "summary", "body", "name")} | {
        "product_id": movie_id,
        "recommend": "recommend" in form,
        "photos": form.get("photos", "").split(),
        "characteristics": {
            key.removeprefix(_TRAIT): form[key] for key in form if key.startswith(_TRAIT) and form[key]
        },
    }
    review = checked(converted(fields, NewReview, strict=False))
    time_ms = backend().clock.received_ms(visitor_id, movie_id)
    add_review(backend().database, review, visitor_id, time_ms)
    remember(review_vote(page_view().generation.scale, visitor_id, movie_id, review.rating, time_ms))


def _back(**more: str) -> ResponseReturnValue:
    place = {name: request.form.get(name) for name in ("movie_id", "reviews", "reviews_page")}
    return redirect(url_for("movie_ratings.show", **place, **more), 303)  # type: ignore[arg-type]
