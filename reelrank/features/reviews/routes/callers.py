"""Who is calling: whether they are believed, how often they may write, and whose a mark or a report is."""

from flask import current_app, request
from werkzeug.exceptions import Forbidden

from reelrank.features.reviews.authors import Authors
from reelrank.features.reviews.moderation import file_report
from reelrank.features.reviews.rules import Reader
from reelrank.features.reviews.settings import ReviewSettings
from reelrank.webapp.auth.access import has_keys, has_known_origin, has_scope, limit_write, require_scope
from reelrank.webapp.auth.visitors import signed_in_member
from reelrank.webapp.backend import backend
from reelrank.webapp.request.clients import is_direct, subscriber


def review_settings() -> ReviewSettings:
    return backend().settings.section(ReviewSettings)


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


def site_authors() -> Authors:
    authors: Authors = current_app.extensions["review_authors"]
    return authors


def reader_of(review_id: int, visitor_id: str | None = None) -> Reader:
    """A new cookie costs nothing, so all but members count once for each address."""
    is_known = visitor_id and (is_direct(request) or signed_in_member())
    who = f"user {visitor_id}" if is_known else subscriber(backend().proxies.client(request))
    source = site_authors().digest(f"{review_id} {who}")  # which cannot be followed from one review to another
    return Reader(visitor_id or f"address-{source}", source)


def take_report(review_id: int, visitor_id: str | None = None) -> None:
    file_report(
        backend().database, review_id, reader_of(review_id, visitor_id), review_settings().review_reports_to_hide
    )
