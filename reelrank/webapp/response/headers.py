"""The headers that tell a browser what to trust, which other sites may read an answer, and who may keep it."""

import hashlib
import re
from collections.abc import Sequence
from wsgiref.types import WSGIEnvironment

from flask import Flask, Response, g, request
from flask_cors import CORS

from reelrank.settings import WebSettings
from reelrank.webapp.auth.visitors import signed_in_member
from reelrank.webapp.request.routing import is_json_path

# Only posters come from elsewhere.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' https: http:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_READS = "GET", "HEAD"
_FOR_PAGES = [
    ("Cross-Origin-Opener-Policy", "same-origin"),
    ("Referrer-Policy", "same-origin"),
    ("X-Frame-Options", "DENY"),
]


def install(app: Flask, settings: WebSettings) -> None:
    allow_origins(app, "/api", settings.api_origins)

    @app.after_request
    def add_headers(response: Response) -> Response:
        headers, path, environ = response.headers, request.path, request.environ
        headers.add("X-Content-Type-Options", "nosniff")
        if not is_json_path(app, path):
            headers.setdefault("Content-Security-Policy", POLICY)
            if not path.startswith("/static/"):
                _protect_page(response)
            return response
        headers.add("Content-Security-Policy", POLICY)
        if response.status_code == 200 and g.get("access") == "public" and environ["REQUEST_METHOD"] in _READS:
            _make_cacheable(response, environ, settings, is_api=path.startswith("/api/"))
        else:
            headers.add("Cache-Control", "no-store")
        return response


def allow_origins(app: Flask, prefix: str, named: Sequence[str]) -> None:
    # Flask-CORS would take the brackets of an IPv6 address for a pattern.
    if origins := [re.compile(".*" if origin == "*" else f"{re.escape(origin)}$") for origin in named]:
        exposed, paths = ["ETag", "Retry-After", "X-Request-ID"], rf"^{prefix}(/.*)?$"
        # It would add a second Vary, and nginx before 1.23 reads only the last.
        CORS(app, resources=paths, origins=origins, expose_headers=exposed, max_age=3600, vary_header=False)


def _protect_page(response: Response) -> None:
    # Back shows whatever the browser has kept, without asking, also after a sign-out.
    response.headers.setdefault("Cache-Control", "no-store" if signed_in_member() else "private, no-cache")
    response.headers.extend(_FOR_PAGES)
    response.vary.add("Accept-Language")


def _make_cacheable(response: Response, environ: WSGIEnvironment, settings: WebSettings, *, is_api: bool) -> None:
    """Werkzeug's `make_conditional` would cost a fifth of a request, for ranges and dates that are not used here."""
    tag = f'"{hashlib.blake2b(response.get_data(), digest_size=12).hexdigest()}"'
    if not settings.public_reads or "HTTP_AUTHORIZATION" in environ:
        control = "private, no-cache"
    else:
        control = f"public, max-age={settings.cache_seconds}" if settings.cache_seconds and is_api else "no-cache"
    response.headers.add("ETag", tag)
    response.headers.add("Cache-Control", control)
    response.headers.add("Vary", "Authorization, Origin" if settings.api_origins or not is_api else "Authorization")
    if (known := environ.get("HTTP_IF_NONE_MATCH")) and (tag in known or known == "*"):
        response.status_code = 304
