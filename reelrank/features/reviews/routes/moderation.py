"""The operator's page: what was reported, and the responses to reviews."""

from typing import Literal

from apiflask import APIBlueprint
from flask import redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from pydantic import Field

from reelrank.domain.errors import InvalidValue
from reelrank.domain.times import format_timestamp
from reelrank.features.reviews import moderation
from reelrank.features.reviews.routes.api import REVIEW_ID
from reelrank.features.reviews.rules import MAX_ID, clean_product_id
from reelrank.webapp.access import needs
from reelrank.webapp.backend import backend
from reelrank.webapp.parameters import Parameters

blueprint = APIBlueprint("moderation", __name__, url_prefix="/moderation", enable_openapi=False)

_PAGE_SIZE = 20
_QUEUES = {"reported": moderation.WAITING, "hidden": moderation.KEPT_HIDDEN}


class Selection(Parameters):
    queue: Literal["reported", "hidden"] = "reported"
    product_id: str = ""
    below: int = Field(MAX_ID + 1, ge=0, le=MAX_ID + 1)


@blueprint.get("")
@blueprint.input(Selection, location="query", arg_name="asked")
@needs("operator")
def show(asked: Selection) -> str:
    condition = moderation.of_product(clean_product_id(asked.product_id)) if asked.product_id else _QUEUES[asked.queue]
    rows = moderation.find_reviews(backend().database, condition, asked.below, _PAGE_SIZE + 1)
    return render_template(
        "moderation.html",
        asked=asked,
        place=asked.model_dump(exclude_defaults=True),
        reviews=[row | {"date": format_timestamp(row["time_ms"])} for row in rows[:_PAGE_SIZE]],
        has_more=len(rows) > _PAGE_SIZE,
    )


@blueprint.post(f"/{REVIEW_ID}")
@blueprint.input(Selection, location="query", arg_name="asked")
@needs("operator")
def decide(review_id: int, asked: Selection) -> ResponseReturnValue:
    database, decision = backend().database, request.form.get("decision")
    if decision not in ("respond", "restore", "hide"):
        raise InvalidValue("decision", "must be respond, restore or hide")
    if "response" in request.form:  # whichever button was pressed, so that what was typed is kept
        moderation.respond(database, review_id, request.form["response"])
    if decision == "restore":
        moderation.restore(database, review_id)
    elif decision == "hide":
        moderation.keep_hidden(database, review_id)
    return redirect(url_for(".show", **asked.model_dump(exclude_defaults=True), _anchor=f"review-{review_id}"), 303)
