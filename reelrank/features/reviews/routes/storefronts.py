"""Which web sites may use the reviews API, which callers it believes, and how often they may write."""

from flask import Flask, request
from werkzeug.exceptions import Forbidden

from reelrank.features.reviews.settings import ReviewSettings
from reelrank.webapp.access import has_keys, has_known_origin, has_scope, limit_write, require_scope
from reelrank.webapp.backend import backend
from reelrank.webapp.clients import is_direct
from reelrank.webapp.headers import allow_origins


def review_settings() -> ReviewSettings:
    return backend().settings.section(ReviewSettings)


def install(app: Flask) -> None:
    allow_origins(app, "/reviews", review_settings().review_origins)


def is_trusted() -> bool:
    """Whether the caller may speak for any user, as it may in `/api`. An origin that only `*` lets in may not."""
    if has_keys():
        return has_scope("write")
    return is_direct(request) and has_known_origin(review_settings().review_origins)


def admit_write(*user_ids: str) -> None:
    """A wrong key counts as none, since storefronts made for another service still send its token."""
    named = review_settings().review_origins
    if has_scope("write"):
        return
    if review_settings().review_writes_need_key:
        if not has_keys():
            raise Forbidden("`review_writes_need_key` is set, and no API key is. Set REELRANK_API_KEY.")
        require_scope("write")
    # Any site can make a browser POST, and CORS would only keep the answer from it.
    if not ("*" in named or has_known_origin(named)):
        raise Forbidden("Origin is a web site that the setting `review_origins` does not name.")
    limit_write(user_ids, by_address=not is_trusted())
