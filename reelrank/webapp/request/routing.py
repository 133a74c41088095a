"""Paths. An id may hold any character, so `%2F` in a path is part of an id and never a separator."""

from collections.abc import Iterable
from urllib.parse import quote, unquote
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask, request
from werkzeug.exceptions import RequestURITooLarge
from werkzeug.routing import BaseConverter

from reelrank.webapp.request.clients import Proxies

_JSON_PATHS = ("/api/", "/healthz", "/livez", "/openapi.json")
_MAX_ADDRESS_BYTES = 48_000  # room for a thousand UUIDs


class _IdConverter(BaseConverter):
    regex = ".+?"
    part_isolating = False
    weight = 200

    def to_python(self, value: str) -> str:
        return unquote(value)

    def to_url(self, value: str) -> str:
        return quote(value, safe="")


class _SegmentConverter(_IdConverter):
    """For a route that would otherwise take a longer, unknown path for an id: DELETE /api/users/ann/ratings."""

    regex = "[^/]+"
    part_isolating = True
    weight = 100


def install(app: Flask, proxies: Proxies) -> None:
    app.url_map.converters["segment"] = _SegmentConverter
    app.url_map.converters["id"] = _IdConverter
    app.url_map.merge_slashes = False
    add_json_paths(app, *_JSON_PATHS)
    app.before_request(_refuse_long_address)
    route = app.wsgi_app

    def route_by_raw_path(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        proxies.apply(environ)
        raw_path = environ.get("REQUEST_URI", "").partition("?")[0]
        if "%" in raw_path and raw_path.startswith("/"):
            segments = (unquote(segment, "latin-1") for segment in raw_path.split("/"))
            environ["PATH_INFO"] = "/".join(segment.replace("%", "%25").replace("/", "%2F") for segment in segments)
        return route(environ, start_response)

    app.wsgi_app = route_by_raw_path  # type: ignore[method-assign]


def _refuse_long_address() -> None:
    if len(request.environ.get("REQUEST_URI", "")) > _MAX_ADDRESS_BYTES:
        raise RequestURITooLarge(f"The address is too long: the limit is {_MAX_ADDRESS_BYTES:,} bytes.")


def add_json_paths(app: Flask, *prefixes: str) -> None:
    """Those for programs: their errors are JSON, and they have no cookie."""
    app.config["JSON_PATHS"] = (*app.config.get("JSON_PATHS", ()), *prefixes)


def is_json_path(app: Flask, path: str) -> bool:
    return f"{path}/".startswith(app.config["JSON_PATHS"])
