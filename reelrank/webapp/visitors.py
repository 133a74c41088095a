"""A visitor is a random user id in a signed cookie."""

import hashlib
import secrets
from datetime import timedelta

from flask import Flask, Request, request, session
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface

from reelrank.system.files import write_atomically
from reelrank.system.home import Home
from reelrank.webapp.backend import backend
from reelrank.webapp.routing import is_json_path


class _PageSessions(SecureCookieSessionInterface):
    def open_session(self, app: Flask, request: Request) -> SecureCookieSession | None:
        return None if is_json_path(app, request.path) else super().open_session(app, request)

    def get_cookie_secure(self, app: Flask) -> bool:
        return backend().proxies.is_https(request)


def install(app: Flask, home: Home) -> None:
    app.session_interface = _PageSessions()
    secret = _signing_secret(home)
    app.config.update(
        SECRET_KEY=secret,
        # Cookies ignore the port, and two homes may share a host. A restored home keeps its visitors.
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


def _signing_secret(home: Home) -> bytes:
    path = home.root / "web" / "cookie-secret"
    with home.lock("cookie-secret"):
        if not path.exists():
            write_atomically(path, secrets.token_hex(32).encode())
        return path.read_bytes()
