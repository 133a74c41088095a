"""What forms share. A filter that is not understood is named beside its form, and the rest still apply."""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar
from urllib.parse import urlencode

from flask import Response, redirect, request
from flask.typing import ResponseReturnValue
from pydantic import ValidationError

from reelrank.webapp.request.parameters import Parameters

Asked = TypeVar("Asked", bound=Parameters)
T = TypeVar("T")

_LABELS = {"min_votes": "Minimum votes", "year_from": "From year", "year_to": "To year", "by": "Rank by"}


def read_filters(kind: type[Asked]) -> tuple[Asked, list[str]]:
    """The parameters, and a sentence for each that was left out."""
    given = request.args.to_dict()
    try:
        return kind.model_validate(given), []
    except ValidationError as error:
        faults = {str(fault["loc"][0]): fault["msg"] for fault in error.errors()}
    sentences = [
        f"{_LABELS.get(name, name.capitalize())} {_in_words(text)}, so it was left out."
        for name, text in faults.items()
    ]
    return kind.model_validate({name: value for name, value in given.items() if name not in faults}), sentences


def filtered_page(html: str, faults: Sequence[str]) -> Response:
    """It is never kept: Back would show its filters as they were left, above the list from before they applied."""
    response = Response(html, 400 if faults else 200)
    response.headers["Cache-Control"] = "no-store"
    if "" in request.args.values():  # only the form without its script sends blanks
        # Chromium keeps even such a page, until a cookie changes.
        response.set_cookie("filtered", "1", max_age=1, path=request.script_root or "/", httponly=True, samesite="Lax")
    return response


def _in_words(message: str) -> str:
    rule = "be a whole number, in digits" if "integer" in message else message.partition("should ")[2]
    return "must " + rule.replace("greater than or equal to", "at least").replace("less than or equal to", "at most")


class OnePage(NamedTuple, Generic[T]):
    entries: Sequence[T]
    page: int
    pages: int
    total: int


def one_page(entries: Sequence[T], page: int, size: int) -> OnePage[T]:
    """Beyond the end, it is the last."""
    pages = -(-len(entries) // size)
    page = max(1, min(page, pages))
    return OnePage(entries[(page - 1) * size : page * size], page, pages, len(entries))


def page_numbers(page: int, pages: int) -> list[int | None]:
    """The first, the last and those around `page`, with None for a gap."""
    shown = sorted(number for number in {1, page - 1, page, page + 1, pages} if 1 <= number <= pages)
    return [
        each
        for before, number in zip([0, *shown], shown, strict=False)
        for each in [None] * (number - before > 1) + [number]
    ]


def back_to_dashboard(anchor: str) -> ResponseReturnValue:
    """As the operator had it: a form's address carries the page's query."""
    query = f"?{urlencode(request.args)}" if request.args else ""
    return redirect(f"{request.script_root}/dashboard{query}#{anchor}", 303)  # not `url_for`: a site may have none
