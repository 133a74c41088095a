"""Which web sites may use the reviews API, and how often they may write."""

import re

from flask import Flask, request
from flask_cors import CORS
from werkzeug.exceptions import Forbidden

from reelrank.settings import Settings
from reelrank.webapp.access import has_api_key, is_own_page, limit_api_write, require_api_access
from reelrank.webapp.backend import backend
from reelrank.webapp.clients import subscriber
from reelrank.webapp.shortcut import Headers

_EXPOSED = "Retry-After"


def install(app: Flask) -> None:
    with app.app_context():
        named = backend().settings.review_origins
    # Flask-CORS would take the brackets of an IPv6 address for a pattern.
    if origins := [re.compile(".*" if origin == "*" else f"{re.escape(origin)}$") for origin in named]:
        CORS(app, resources=r"^/reviews(/.*)?$", origins=origins, expose_headers=[_EXPOSED], max_age=3600)


def cors_headers(settings: Settings, origin: str) -> Headers | None:
    """Those that Flask-CORS gives a named origin, for the reads that are answered below Flask."""
    if not _is_named(settings, origin):
        return None
    return [("Access-Control-Allow-Origin", origin), ("Access-Control-Expose-Headers", _EXPOSED), ("Vary", "Origin")]


def admit_write(*user_ids: str) -> None:
    """A wrong key counts as none, since storefronts made for another service still send its token."""
    settings = backend().settings
    if has_api_key():
        return
    if settings.review_writes_need_key:
        if not settings.api_key:
            raise Forbidden("`review_writes_need_key` is set, and no API key is. Set REELRANK_API_KEY.")
        require_api_access()
    # Any site can make a browser POST, and CORS would only keep the answer from it.
    origin = request.headers.get("Origin")
    if origin is not None and not (_is_named(settings, origin) or is_own_page(origin)):
        raise Forbidden("Origin is a web site that the setting `review_origins` does not name.")
    if settings.api_key:
        address = subscriber(backend().proxies.client(request))
        backend().write_limit.charge([f"address {address}", *(f"user_id {user_id}" for user_id in user_ids)])
    else:
        limit_api_write(user_ids)


def _is_named(settings: Settings, origin: str) -> bool:
    return origin in settings.review_origins or "*" in settings.review_origins
