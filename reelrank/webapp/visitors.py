"""A visitor is a random user id in a signed cookie."""

import hashlib
import secrets
from datetime import timedelta

from flask import Flask, Request, request, session
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface

from reelrank.db.database import Database
from reelrank.domain.errors import Unavailable
from reelrank.identity import cookie_secret
from reelrank.system.files import write_atomically
from reelrank.system.home import Home
from reelrank.webapp.backend import backend
from reelrank.webapp.routing import is_json_path


class _PageSessions(SecureCookieSessionInterface):
    def open_session(self, app: Flask, request: Request) -> SecureCookieSession | None:
        return None if is_json_path(app, request.path) else super().open_session(app, request)

    def get_cookie_secure(self, app: Flask) -> bool:
        return backend().proxies.is_https(request)


def install(app: Flask, secret: bytes) -> None:
    app.session_interface = _PageSessions()
    app.config.update(
        SECRET_KEY=secret,
        # Cookies ignore the port, and two sites may share a host. A restored home keeps its visitors.
        SESSION_COOKIE_NAME=f"reelrank_{hashlib.sha256(secret).hexdigest()[:8]}",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_REFRESH_EACH_REQUEST=False,  # or a slow poll would put an older cookie back
        PERMANENT_SESSION_LIFETIME=timedelta(days=400),  # the most that browsers allow
        WTF_CSRF_TIME_LIMIT=None,
    )


def known_visitor() -> str | None:
    return session.get("visitor")


def current_visitor() -> str:
    if (visitor_id := known_visitor()) is None:
        session["visitor"] = visitor_id = f"visitor-{secrets.token_hex(12)}"
        session.permanent = True
    return visitor_id


def signing_secret(database: Database, home: Home) -> bytes:
    """The home's file, unless a shared database has the site's. Then the file is a copy, for when that is away."""
    with home.lock("cookie-secret"):
        known = home.cookie_secret.read_text() if home.cookie_secret.exists() else ""
        own = known or secrets.token_hex(32)
        try:
            secret = cookie_secret(database).update(lambda shared: (database.is_shared and shared) or own)
        except Unavailable:
            if not known and database.is_shared:
                raise
            secret = own
        if secret != known:
            write_atomically(home.cookie_secret, secret.encode())
    return secret.encode()
