"""Who a mark or a report is from. A new cookie costs nothing, so all but members count once for each address."""

from flask import current_app, request

from reelrank.features.reviews.authors import Authors
from reelrank.features.reviews.reporting import file_report
from reelrank.features.reviews.routes.storefronts import review_settings
from reelrank.features.reviews.rules import Reader
from reelrank.webapp.backend import backend
from reelrank.webapp.clients import is_direct, subscriber
from reelrank.webapp.visitors import signed_in_member


def site_authors() -> Authors:
    authors: Authors = current_app.extensions["review_authors"]
    return authors


def reader_of(review_id: int, visitor_id: str | None = None) -> Reader:
    is_known = visitor_id and (is_direct(request) or signed_in_member())
    who = f"user {visitor_id}" if is_known else subscriber(backend().proxies.client(request))
    source = site_authors().digest(f"{review_id} {who}")  # which cannot be followed from one review to another
    return Reader(visitor_id or f"address-{source}", source)


def take_report(review_id: int, visitor_id: str | None = None) -> None:
    file_report(
        backend().database, review_id, reader_of(review_id, visitor_id), review_settings().review_reports_to_hide
    )
