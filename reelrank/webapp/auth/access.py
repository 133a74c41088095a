"""Who may use each route, and how often."""

import hmac
from collections.abc import Callable, Container, Iterable
from typing import Any, Literal, TypeVar, cast

from flask import Flask, current_app, g, request
from flask_wtf.csrf import validate_csrf  # type: ignore[import-untyped]
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import BadRequest, Forbidden, Unauthorized
from wtforms import ValidationError  # type: ignore[import-untyped]

from reelrank.webapp.auth.api_keys import Key, KeyRing, Scope
from reelrank.webapp.auth.visitors import known_visitor, refuse_unchecked_member, signed_in_member
from reelrank.webapp.backend import backend
from reelrank.webapp.request.clients import is_direct, subscriber

# `open` is for anyone. So is `public`, unless the setting `public_reads` is off.
# `operator` is `admin` for a browser, and `editor_page` is `editor` for one.
Access = Literal["open", "public", "operator", "editor_page", "write or editor"] | Scope
View = TypeVar("View", bound=Callable[..., Any])

_SETTINGS_KEY = Key("api_key", "admin")
_NO_KEY_YET = (
    "This site has no API key, so this works only on its own machine, as localhost and with no proxy. "
    "Make a key with `reelrank keys create NAME --scope SCOPE`, or set `REELRANK_API_KEY`."
)
_STALE_FORM = "The page was out of date, or cookies are off. Allow cookies, reload the page and try again."


def needs(access: Access) -> Callable[[View], View]:
    """Without it, a route is `public`."""

    def mark(view: View) -> View:
        vars(view)["access"] = access
        return view

    return mark


def install(app: Flask, keys: KeyRing) -> None:
    app.extensions["reelrank.keys"] = keys

    @app.before_request
    def admit() -> None:
        endpoint = request.endpoint  # None if no route matches
        g.access = access = cast(Access, getattr(app.view_functions.get(endpoint or ""), "access", "public"))
        if access == "open" or endpoint is None or request.method == "OPTIONS":
            return
        if (key := bearer_key()) and key.requests_per_minute:
            backend().rate_limit.charge([f"the key {key.name}"], key.requests_per_minute, "requests")
        if access == "public":
            _require_reader()
        elif access == "operator":
            _require_in_browser("admin", "operators")
        elif access == "editor_page":
            _require_in_browser("editor", "editors")
        elif access == "write or editor":  # the route then asks for the scope of each thing that it was sent
            require_scope("editor" if has_scope("editor") else "write")
        else:
            require_scope(access)


def has_keys() -> bool:
    return bool(backend().settings.api_key or _key_ring().current())


def bearer_key() -> Key | None:
    if not (header := request.environ.get("HTTP_AUTHORIZATION")):
        return None
    if "key" not in g:
        scheme, _, token = header.partition(" ")
        # WSGI hands over a header's bytes as Latin-1.
        g.key = _find_key(token.strip().encode("latin-1", "replace")) if scheme.lower() == "bearer" else None
    key: Key | None = g.key
    return key


def has_scope(scope: Scope) -> bool:
    return (key := bearer_key()) is not None and key.allows(scope)


def require_scope(scope: Scope) -> None:
    """A key, if the site has any. Otherwise anyone on this machine, but no unnamed web site by way of their browser."""
    if key := bearer_key():
        _check_scope(key, scope)
    elif has_keys():
        raise Unauthorized(
            "Send the API key in the header `Authorization: Bearer KEY`.", www_authenticate=WWWAuthenticate("Bearer")
        )
    elif not is_direct(request):
        raise Forbidden(_NO_KEY_YET)
    elif not has_known_origin(backend().settings.api_origins):
        raise Forbidden("Origin is another web site, and those cannot use this route while no API key is set.")


def caller_name() -> str:
    """For a record of who did something: the key, after the name that was typed with it."""
    if key := bearer_key():
        return key.name
    if (key := _password_key()) and (login := request.authorization):
        return f"{login.username} ({key.name})" if login.username else key.name
    return "local"


def limit_write(user_ids: Iterable[str], *, by_address: bool = True) -> None:
    """The client's address is charged as well as the users, since a new id or cookie costs nothing."""
    addresses = [f"address {subscriber(backend().proxies.client(request))}"] if by_address else []
    writers = [*addresses, *{f"user_id {user_id}" for user_id in user_ids}]
    backend().rate_limit.charge(writers, backend().settings.writes_per_minute)


def limit_api_write(user_ids: Iterable[str]) -> None:
    """A script on this machine may write for any number of users, so loopback has no limit of its own."""
    if not bearer_key():
        limit_write(user_ids, by_address=not is_direct(request))


def limit_api_read(what: str) -> None:
    """For a keyless read that no cache can answer. It has an allowance of its own, as large as that of writes."""
    if not (bearer_key() or is_direct(request)):
        reader = f"address {subscriber(backend().proxies.client(request))} here"
        backend().rate_limit.charge([reader], backend().settings.writes_per_minute, what)


def admit_page_write() -> str:
    """The visitor who sent this form."""
    refuse_unchecked_member()
    if not _has_csrf_token() or (visitor_id := known_visitor()) is None:
        raise BadRequest(_STALE_FORM)
    limit_write([visitor_id])
    return visitor_id


def has_known_origin(named: Container[str]) -> bool:
    """It is from no web page, from one of `named`, or from this site's own on localhost."""
    origin = request.origin
    return origin is None or origin in named or (origin == f"{request.scheme}://{request.host}" and is_direct(request))


def _require_reader() -> None:
    if not (backend().settings.public_reads or bearer_key() or signed_in_member() or _password_key()):
        refuse_unchecked_member()
        message = "This site is private. Sign in, or send an API key in the header `Authorization: Bearer KEY`."
        raise Unauthorized(message, www_authenticate=WWWAuthenticate("Bearer"))


def _require_in_browser(scope: Scope, people: str) -> None:
    """A browser asks for the key as a password, and its forms need their `csrf_token`."""
    if key := bearer_key():
        return _check_scope(key, scope)  # no other site can make a browser send this header
    if not has_keys():
        if not is_direct(request):
            raise Forbidden(_NO_KEY_YET)
    elif not ((key := _password_key()) and key.allows(scope)):
        raise Unauthorized(
            f"This page is for {people}. Sign in with your name, and an {scope} API key as the password.",
            www_authenticate=WWWAuthenticate("Basic", {"realm": f"reelrank {people}", "charset": "UTF-8"}),
        )
    if request.method not in ("GET", "HEAD") and not _has_csrf_token():
        raise BadRequest(_STALE_FORM)
    return None


def _check_scope(key: Key, scope: Scope) -> None:
    if not key.allows(scope):
        raise Forbidden(f"This needs a key with the scope `{scope}`, and the key {key.name} has `{key.scope}`.")


def _password_key() -> Key | None:
    login = request.authorization
    return _find_key(login.password.encode()) if login and login.type == "basic" and login.password else None


def _key_ring() -> KeyRing:
    return cast(KeyRing, current_app.extensions["reelrank.keys"])


def _find_key(given: bytes) -> Key | None:
    own = backend().settings.api_key
    if own and hmac.compare_digest(given, own.get_secret_value().encode()):
        return _SETTINGS_KEY
    return _key_ring().find(given)


def _has_csrf_token() -> bool:
    try:
        validate_csrf(request.form.get("csrf_token", "").encode("ascii", "replace").decode())
    except ValidationError:
        return False
    return True
