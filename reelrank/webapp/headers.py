"""The headers that tell a browser to trust nothing but this site's own files."""

from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from flask import Flask

from reelrank.webapp.routing import is_json_path

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_EVERYWHERE = [("Content-Security-Policy", _POLICY), ("X-Content-Type-Options", "nosniff")]
_FOR_JSON = [*_EVERYWHERE, ("Cache-Control", "no-store")]
_FOR_PAGES = [
    *_EVERYWHERE,
    ("Cache-Control", "private, no-cache"),
    ("Cross-Origin-Opener-Policy", "same-origin"),
    ("Referrer-Policy", "same-origin"),
    ("X-Frame-Options", "DENY"),
]


def install(app: Flask) -> None:
    """Below Flask, where adding constant headers costs a request next to nothing."""
    respond = app.wsgi_app

    def respond_with_headers(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        added = _FOR_JSON if is_json_path(app, path) else _EVERYWHERE if path.startswith("/static/") else _FOR_PAGES

        def start(status: str, headers: list[tuple[str, str]], *exc_info: Any) -> Any:
            return start_response(status, headers + added, *exc_info)

        return respond(environ, start)

    app.wsgi_app = respond_with_headers  # type: ignore[method-assign]
