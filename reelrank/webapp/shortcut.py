"""A shortcut past Flask for the busiest public reads, which cost less than Flask's own handling of a request.

Such a read is written once, as a function of the backend, and is an ordinary route as well. The shortcut gives only
plain successes. Anything else, from a bad parameter to an unknown origin, takes the ordinary route.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import wraps
from typing import Any, NamedTuple
from urllib.parse import parse_qsl
from wsgiref.types import StartResponse, WSGIEnvironment

from apiflask import APIBlueprint
from flask import Flask, Response, request
from werkzeug.exceptions import HTTPException

from reelrank.settings import Settings
from reelrank.webapp.backend import Backend, backend
from reelrank.webapp.parameters import Parameters
from reelrank.webapp.responses import encode_json, json_response

Read = Callable[..., object]
Headers = list[tuple[str, str]]
Cors = Callable[[Settings, str], Headers | None]  # for an origin; None leaves the request to Flask

_RULE, _FAILURE = "reelrank.rule", "reelrank.failure"  # keys of the WSGI environment


class _Shortcut(NamedTuple):
    read: Read
    parameters: type[Parameters] | None
    cors: Cors


def with_shortcut(
    blueprint: APIBlueprint, parameters: type[Parameters] | None = None, cors: Cors = lambda *_: None
) -> Callable[[Read], Any]:
    """The read gets the backend, the parts of the path, and any `parameters` as `asked`. It cannot use `request`."""

    def as_view(read: Read) -> Any:
        @wraps(read)
        def view(**arguments: object) -> Response:
            if failure := request.environ.pop(_FAILURE, None):
                raise failure  # to read again would be to wait twice for a server that is down
            return json_response(read(backend(), **arguments))

        vars(view)["shortcut"] = _Shortcut(read, parameters, cors)
        return blueprint.input(parameters, location="query", arg_name="asked")(view) if parameters else view

    return as_view


def install(app: Flask) -> None:
    """First, so that all else that wraps the app wraps this too."""
    ordinary, routes = app.wsgi_app, app.url_map.bind("")
    parts: Backend = app.extensions["reelrank"]

    def answer(environ: WSGIEnvironment) -> tuple[bytes, Headers] | None:
        path, query = environ["PATH_INFO"], environ.get("QUERY_STRING", "")
        if environ["REQUEST_METHOD"] != "GET" or not (path + query).isascii():
            return None
        with suppress(HTTPException, ValueError):
            rule, arguments = routes.match(path, return_rule=True)
            if not (shortcut := getattr(app.view_functions[rule.endpoint], "shortcut", None)):
                return None
            origin = environ.get("HTTP_ORIGIN")
            headers = shortcut.cors(parts.settings, origin) if origin else []
            if headers is None:
                return None
            if shortcut.parameters:
                given = dict(reversed(parse_qsl(query, keep_blank_values=True, errors="strict")))  # the first wins
                arguments = {**arguments, "asked": shortcut.parameters.model_validate(given)}
            environ[_RULE] = rule
            try:
                return encode_json(shortcut.read(parts, **arguments)), headers
            except Exception as failure:
                environ[_FAILURE] = failure
        return None

    def respond(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if (answered := answer(environ)) is None:
            return ordinary(environ, start_response)
        body, headers = answered
        start_response("200 OK", [("Content-Type", "application/json"), ("Content-Length", str(len(body))), *headers])
        return [body]

    app.wsgi_app = respond  # type: ignore[method-assign]


def matched_route(environ: WSGIEnvironment) -> str | None:
    """The pattern of the route that is answering, by either way."""
    rule = environ.get(_RULE) or environ["werkzeug.request"].url_rule
    return rule.rule if rule else None
