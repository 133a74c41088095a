"""Every failure becomes JSON with a `message` on a JSON path, and a page anywhere else."""

import logging
from collections.abc import Iterable

from apiflask import APIFlask, HTTPError
from flask import Response, current_app, render_template, request
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from reelrank.domain.errors import Conflict, InvalidValue, ReelrankError, Unavailable, Unknown
from reelrank.serving.cursors import CursorExpired
from reelrank.serving.queries import NothingPublished
from reelrank.serving.schema.generation_pointer import OutdatedStore
from reelrank.serving.store.base import NoSuchTable
from reelrank.webapp.request.routing import is_json_path
from reelrank.webapp.response.json_answers import json_response

logger = logging.getLogger(__name__)

_RETRY_SOON = [("Retry-After", "5")]
_REBUILDING = "The store is being rebuilt after an upgrade. Try again shortly."
_HEADINGS = {
    404: "There is nothing here",
    429: "Not so fast",
    500: "Something went wrong",
    503: "Back in a moment",
}


def install(app: APIFlask) -> None:
    app.register_error_handler(HTTPError, _invalid_parameters)
    app.register_error_handler(HTTPException, _http_error)
    app.register_error_handler(RequestEntityTooLarge, _too_large)
    app.register_error_handler(InvalidValue, lambda error: failure(400, str(error)))
    app.register_error_handler(Unknown, lambda error: failure(404, str(error)))
    app.register_error_handler(Conflict, lambda error: failure(409, str(error)))
    app.register_error_handler(CursorExpired, lambda error: failure(410, str(error)))
    app.register_error_handler(NothingPublished, lambda error: failure(503, str(error), _RETRY_SOON, "No movies yet"))
    app.register_error_handler(OutdatedStore, lambda _: failure(503, _REBUILDING, _RETRY_SOON))
    app.register_error_handler(NoSuchTable, lambda _: _unavailable(Unavailable("store", "Its tables are gone.")))
    app.register_error_handler(ReelrankError, _unavailable)


def _invalid_parameters(error: HTTPError) -> Response:
    faults = [f"{field}: {texts[0]}" for fields in dict(error.detail).values() for field, texts in fields.items()]
    return failure(error.status_code, "; ".join(faults))


def _http_error(error: HTTPException) -> Response:
    headers = [header for header in error.get_headers() if header[0] != "Content-Type"]
    return failure(error.code or 500, error.description or error.name, headers)


def _too_large(_: RequestEntityTooLarge) -> Response:
    return failure(413, f"body is too large: the limit is {request.max_content_length:,} bytes")


def _unavailable(error: ReelrankError) -> Response:
    """The cause can name files and hosts, so it goes to the operator alone."""
    logger.warning("%s", error)
    part = error.part if isinstance(error, Unavailable) else "service"
    return failure(503, f"The {part} is unavailable just now. Try again shortly.", _RETRY_SOON)


def failure(status: int, message: str, headers: Iterable[tuple[str, str]] = (), heading: str = "") -> Response:
    if is_json_path(current_app, request.path):
        response = json_response({"message": message}, status)
    else:
        heading = heading or _HEADINGS.get(status, "That did not work")
        response = Response(render_template("error.html", status=status, heading=heading, message=message), status)
    response.headers.extend(headers)
    return response
