"""Who may write, who may read a user's data, and how often."""

import hmac
from collections.abc import Iterable
from urllib.parse import urlsplit

from flask import request
from flask_wtf.csrf import validate_csrf  # type: ignore[import-untyped]
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import BadRequest, Forbidden, Unauthorized
from wtforms import ValidationError  # type: ignore[import-untyped]

from reelrank.domain.remote import is_loopback
from reelrank.webapp.backend import backend
from reelrank.webapp.clients import subscriber
from reelrank.webapp.visitors import known_visitor


def require_api_access() -> None:
    """The key if one is set. Otherwise anyone on this machine, but no web site by way of their browser."""
    if key := backend().settings.api_key:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        # WSGI hands over a header's bytes as Latin-1.
        matches = hmac.compare_digest(token.strip().encode("latin-1", "replace"), key.get_secret_value().encode())
        if scheme.lower() != "bearer" or not matches:
            raise Unauthorized(
                "Send the API key in the header `Authorization: Bearer KEY`.",
                www_authenticate=WWWAuthenticate("Bearer"),
            )
    elif (origin := request.headers.get("Origin")) is not None and not _is_own_page(origin):
        raise Forbidden("Origin is another web site, and those cannot use this route while no API key is set.")


def limit_api_write(user_ids: Iterable[str]) -> None:
    """A script on this machine may write for any number of users, so loopback has no limit of its own."""
    if not backend().settings.api_key:
        address = backend().proxies.client(request)
        is_local = address and address.is_loopback and "X-Forwarded-For" not in request.headers
        remote = [] if is_local else [f"address {subscriber(address)}"]
        backend().write_limit.charge([*remote, *{f"user_id {user_id}" for user_id in user_ids}])


def admit_page_write() -> str:
    """The visitor who sent this form. Their address is charged too, since a new cookie costs nothing."""
    try:
        validate_csrf(request.form.get("csrf_token", "").encode("ascii", "replace").decode())
        visitor_id = known_visitor()
    except ValidationError:
        visitor_id = None
    if visitor_id is None:
        raise BadRequest(
            "The form's csrf_token is missing or out of date. Allow cookies, reload the page and try again."
        )
    address = subscriber(backend().proxies.client(request))
    backend().write_limit.charge([f"address {address}", f"user_id {visitor_id}"])
    return visitor_id


def _is_own_page(origin: str) -> bool:
    # The same origin is not enough: a site can point its own name at 127.0.0.1.
    return origin == f"{request.scheme}://{request.host}" and is_loopback(urlsplit(origin).hostname or "")
