"""Who a report is from. A new cookie costs nothing, so those who have not signed in count once for each address."""

from flask import current_app, request

from reelrank.features.reviews.authors import Authors
from reelrank.features.reviews.reporting import Reporter, file_report
from reelrank.features.reviews.routes.storefronts import review_settings
from reelrank.webapp.backend import backend
from reelrank.webapp.clients import subscriber
from reelrank.webapp.visitors import signed_in_member


def site_authors() -> Authors:
    authors: Authors = current_app.extensions["review_authors"]
    return authors


def take_report(review_id: int, visitor_id: str | None) -> None:
    address = backend().proxies.client(request)
    is_local = address is not None and address.is_loopback  # as every visitor is, behind a proxy that is not trusted
    who = f"user {visitor_id}" if visitor_id and (is_local or signed_in_member()) else subscriber(address)
    source = site_authors().digest(f"{review_id} {who}")  # which cannot be followed from one review to another
    reporter = Reporter(visitor_id or f"address-{source}", source)
    file_report(backend().database, review_id, reporter, review_settings().review_reports_to_hide)
