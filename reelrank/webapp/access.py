"""Who may write, who may read a user's data, and how often."""

import hmac
from collections.abc import Iterable
from urllib.parse import urlsplit

from flask import request
from flask_wtf.csrf import validate_csrf  # type: ignore[import-untyped]
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import BadRequest, Forbidden, Unauthorized
from wtforms import ValidationError  # type: ignore[import-untyped]

from reelrank.system.network import is_loopback
from reelrank.webapp.backend import backend
from reelrank.webapp.clients import subscriber
from reelrank.webapp.visitors import known_visitor

_STALE_FORM = "The form's csrf_token is missing or out of date. Allow cookies, reload the page and try again."


def has_api_key() -> bool:
    """Whether a key is set and this request carries it."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    # WSGI hands over a header's bytes as Latin-1.
    return scheme.lower() == "bearer" and _is_key(token.strip().encode("latin-1", "replace"))


def require_api_access() -> None:
    """The key if one is set. Otherwise anyone on this machine, but no web site by way of their browser."""
    if backend().settings.api_key:
        if not has_api_key():
            raise Unauthorized(
                "Send the API key in the header `Authorization: Bearer KEY`.",
                www_authenticate=WWWAuthenticate("Bearer"),
            )
    elif (origin := request.headers.get("Origin")) is not None and not is_own_page(origin):
        raise Forbidden("Origin is another web site, and those cannot use this route while no API key is set.")


def require_operator() -> None:
    """For an operator's pages. A browser asks for the key as a password, and its forms need their `csrf_token`."""
    if has_api_key():
        return  # no other site can make a browser send this header
    if not backend().settings.api_key:
        # A site can point its own name at 127.0.0.1, and would then read these pages as its own.
        if not is_loopback(urlsplit(f"//{request.host}").hostname or ""):
            raise Forbidden("Open this page as localhost, or set `REELRANK_API_KEY` to use it under another name.")
    elif not ((login := request.authorization) and _is_key((login.password or "").encode())):
        raise Unauthorized(
            "This page is for operators. Sign in with any name, and the API key as the password.",
            www_authenticate=WWWAuthenticate("Basic", {"realm": "reelrank operators", "charset": "UTF-8"}),
        )
    if request.method not in ("GET", "HEAD", "OPTIONS") and not _has_csrf_token():
        raise BadRequest(_STALE_FORM)


def limit_write(user_ids: Iterable[str], *, by_address: bool = True) -> None:
    """The client's address is charged as well as the users, since a new id or cookie costs nothing."""
    addresses = [f"address {subscriber(backend().proxies.client(request))}"] if by_address else []
    backend().write_limit.charge([*addresses, *{f"user_id {user_id}" for user_id in user_ids}])


def limit_api_write(user_ids: Iterable[str]) -> None:
    """A script on this machine may write for any number of users, so loopback has no limit of its own."""
    if not backend().settings.api_key:
        address = backend().proxies.client(request)
        is_local = address and address.is_loopback and "X-Forwarded-For" not in request.headers
        limit_write(user_ids, by_address=not is_local)


def admit_page_write() -> str:
    """The visitor who sent this form."""
    if not _has_csrf_token() or (visitor_id := known_visitor()) is None:
        raise BadRequest(_STALE_FORM)
    limit_write([visitor_id])
    return visitor_id


def is_own_page(origin: str) -> bool:
    # The same origin is not enough: a site can point its own name at 127.0.0.1.
    return origin == f"{request.scheme}://{request.host}" and is_loopback(urlsplit(origin).hostname or "")


def _is_key(given: bytes) -> bool:
    key = backend().settings.api_key
    return bool(key and hmac.compare_digest(given, key.get_secret_value().encode()))


def _has_csrf_token() -> bool:
    try:
        validate_csrf(request.form.get("csrf_token", "").encode("ascii", "replace").decode())
    except ValidationError:
        return False
    return True
