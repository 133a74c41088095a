"""The moderators' page: what was reported, and the responses to reviews."""

from contextlib import suppress
from typing import Any, Literal

from apiflask import APIBlueprint
from flask import redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import Field
from sqlalchemy import ColumnElement

from reelrank.domain.errors import Conflict, InvalidValue
from reelrank.domain.ids import is_id
from reelrank.domain.times import format_timestamp
from reelrank.features.reviews import moderation
from reelrank.features.reviews.routes.api import REVIEW_ID
from reelrank.features.reviews.routes.callers import review_settings
from reelrank.features.reviews.rules import MAX_ID, NoSuchReview, clean_product_id, version_of
from reelrank.features.reviews.tables import reviews
from reelrank.serving.catalogue.movie_fields import MovieFields
from reelrank.serving.queries import NothingPublished
from reelrank.webapp.auth.access import needs
from reelrank.webapp.backend import backend
from reelrank.webapp.request.parameters import Parameters, Text

blueprint = APIBlueprint("moderation", __name__, url_prefix="/moderation", enable_openapi=False)

_PAGE_SIZE = 20
_MATCHES = 20
_QUEUES = {"reported": moderation.WAITING, "cleared": moderation.CLEARED, "hidden": moderation.KEPT_HIDDEN}

_DECISIONS = "respond", "restore", "hide"


class Selection(Parameters):
    queue: Literal["reported", "cleared", "hidden"] = "reported"
    product_id: str = ""
    movie: Text = ""  # a title or an id
    below: int = Field(MAX_ID + 1, ge=0, le=MAX_ID + 1)


@blueprint.get("")
@blueprint.input(Selection, location="query", arg_name="asked")
@needs("editor_page")
def show(asked: Selection) -> str:
    if asked.product_id:
        condition = reviews.c.product_id == clean_product_id(asked.product_id)
    else:
        condition = reviews.c.product_id.in_(_products_called(asked.movie)) if asked.movie else _QUEUES[asked.queue]
    return _page(asked, condition)


@blueprint.post(f"/{REVIEW_ID}")
@blueprint.input(Selection, location="query", arg_name="asked")
@needs("editor_page")
def decide(review_id: int, asked: Selection) -> ResponseReturnValue:
    database, decision = backend().database, request.form.get("decision")
    if decision not in _DECISIONS:
        raise InvalidValue("decision", "must be respond, restore or hide")
    version = request.form.get("version")
    try:
        _save_response(review_id, version, is_asked_for=decision == "respond")
        if decision == "restore":
            moderation.restore(database, review_id, version)
        elif decision == "hide":
            moderation.hide(database, review_id, version, for_good=True)
    except NoSuchReview:
        pass  # the queue says so
    except InvalidValue as error:
        return _page(asked, reviews.c.id == review_id, failure=f"The {error}."), 400
    except Conflict as error:
        return _page(asked, reviews.c.id == review_id, failure=str(error)), 409
    place = asked.model_dump(exclude_defaults=True)
    return redirect(url_for(".show", **place, done=decision, review=review_id, _anchor=f"review-{review_id}"), 303)


def _save_response(review_id: int, version: str | None, *, is_asked_for: bool) -> None:
    """Whichever button was pressed, what was typed is kept. A field that was left alone says nothing."""
    typed, seen = request.form.get("response"), request.form.get("seen_response")
    if typed is not None and ((is_asked_for and seen is None) or not moderation.is_same_text(typed, seen or "")):
        moderation.respond(backend().database, review_id, typed, seen, version)


def _products_called(words: str) -> list[str]:
    """The movies of just that title, or else the nearest, and the product of that id."""
    products = [words] if is_id(words) else []
    with suppress(NothingPublished):
        view = backend().queries.live()
        matches = view.listed_matches(words)
        for movie_id in [movie_id for movie_id, is_exact in matches.items() if is_exact] or list(matches)[:_MATCHES]:
            products += [movie_id, *view.fields().merged_from.get(movie_id, ())]
    return products


def _page(asked: Selection, condition: ColumnElement[bool], failure: str = "") -> str:
    database, fields = backend().database, backend().queries.known_fields()
    acted_on = request.args.get("review", -1, type=int)
    done = _outcome(moderation.standing_of(database, acted_on)) if 0 <= acted_on <= MAX_ID else None
    rows = moderation.find_reviews(database, condition, asked.below, _PAGE_SIZE + 1)
    return render_template(
        "moderation.html",
        asked=asked,
        place=asked.model_dump(exclude_defaults=True),
        reviews=[_shown(row, fields) for row in rows[:_PAGE_SIZE]],
        has_more=len(rows) > _PAGE_SIZE,
        waiting=moderation.count_waiting(database),
        needed=review_settings().review_reports_to_hide,
        failure=failure,
        done=done,
        acted_on=acted_on if done else None,
    )


def _outcome(standing: moderation.Standing) -> str | None:
    """Only while it is still true, since Back returns to the same address."""
    match request.args.get("done"), standing:
        case _, "deleted":
            return "That review has been deleted, so there is nothing to decide."
        case "restore", "not hidden":
            return "The review is cleared."
        case "hide", "kept hidden":
            return "The review is hidden."
        case "respond", _:
            return "The response is saved."
    return None


def _shown(row: dict[str, Any], fields: MovieFields) -> dict[str, Any]:
    return row | {
        "date": format_timestamp(row["time_ms"]),
        "cleared": row["cleared_ms"] and format_timestamp(row["cleared_ms"])[:10],
        "edited": row["edited_ms"] and format_timestamp(row["edited_ms"])[:10],
        "version": version_of(row["id"], row["edited_ms"]),
        "movie": fields.get(row["product_id"]),
    }
