"""Which web sites may use the reviews API, and how often they may write."""

import re

from flask import Flask, request
from flask_cors import CORS
from werkzeug.exceptions import Forbidden

from reelrank.features.reviews.settings import ReviewSettings
from reelrank.webapp.access import has_api_key, is_own_page, limit_api_write, limit_write, require_api_access
from reelrank.webapp.backend import backend


def review_settings() -> ReviewSettings:
    return backend().settings.section(ReviewSettings)


def install(app: Flask) -> None:
    named = review_settings().review_origins
    # Flask-CORS would take the brackets of an IPv6 address for a pattern.
    if origins := [re.compile(".*" if origin == "*" else f"{re.escape(origin)}$") for origin in named]:
        CORS(app, resources=r"^/reviews(/.*)?$", origins=origins, expose_headers=["Retry-After"], max_age=3600)


def admit_write(*user_ids: str) -> None:
    """A wrong key counts as none, since storefronts made for another service still send its token."""
    settings, named = backend().settings, review_settings().review_origins
    if has_api_key():
        return
    if review_settings().review_writes_need_key:
        if not settings.api_key:
            raise Forbidden("`review_writes_need_key` is set, and no API key is. Set REELRANK_API_KEY.")
        require_api_access()
    # Any site can make a browser POST, and CORS would only keep the answer from it.
    origin = request.headers.get("Origin")
    if origin is not None and not (origin in named or "*" in named or is_own_page(origin)):
        raise Forbidden("Origin is a web site that the setting `review_origins` does not name.")
    if settings.api_key:
        limit_write(user_ids)
    else:
        limit_api_write(user_ids)
