"""The headers that tell a browser to trust nothing but this site's own files."""

from flask import Flask, Response, request

from reelrank.webapp.routing import is_json_path

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_EVERYWHERE = [("X-Content-Type-Options", "nosniff")]
_FOR_JSON = [*_EVERYWHERE, ("Cache-Control", "no-store")]
_FOR_PAGES = [
    *_EVERYWHERE,
    ("Cache-Control", "private, no-cache"),
    ("Cross-Origin-Opener-Policy", "same-origin"),
    ("Referrer-Policy", "same-origin"),
    ("X-Frame-Options", "DENY"),
]


def install(app: Flask) -> None:
    @app.after_request
    def add_headers(response: Response) -> Response:
        path = request.path
        response.headers.setdefault("Content-Security-Policy", POLICY)
        response.headers.extend(
            _FOR_JSON if is_json_path(app, path) else _EVERYWHERE if path.startswith("/static/") else _FOR_PAGES
        )
        return response
