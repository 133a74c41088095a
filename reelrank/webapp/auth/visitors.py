"""A visitor is a user id in a signed cookie: a random one, or a member's once they have signed in.

A member's cookie also names their session, and is worth nothing once that has ended.
"""

import hashlib
import logging
import secrets
from datetime import timedelta
from functools import cache
from typing import cast

from flask import Flask, Request, Response, current_app, g, request, session
from flask.sessions import SecureCookieSession, SecureCookieSessionInterface, SessionMixin

from reelrank.db.database import Database
from reelrank.domain.errors import Unavailable
from reelrank.identity import cookie_secret
from reelrank.system.files import write_atomically
from reelrank.system.home import Home
from reelrank.webapp.auth.sessions import LIFETIME_DAYS, Sessions
from reelrank.webapp.backend import backend
from reelrank.webapp.request.routing import is_json_path

logger = logging.getLogger(__name__)


class _PageSessions(SecureCookieSessionInterface):
    def __init__(self, sessions: Sessions) -> None:
        self.sessions = sessions
        # Flask would make another for each cookie that it reads or writes.
        self.get_signing_serializer = cache(super().get_signing_serializer)  # type: ignore[method-assign]

    def open_session(self, app: Flask, request: Request) -> SecureCookieSession | None:
        # Where reads are closed, the search field's suggestions need to know the member too.
        has_none = is_json_path(app, request.path) and backend().settings.public_reads
        opened = None if has_none or request.path.startswith("/static/") else super().open_session(app, request)
        if opened is not None and opened.get("is_member"):
            try:
                if not ("token" in opened and self.sessions.is_open(opened["token"])):
                    opened.clear()
            except Unavailable as outage:
                g.unchecked_member = outage  # they get a stranger's pages meanwhile, and keep their cookie
                opened.clear()
        return opened

    def save_session(self, app: Flask, session: SessionMixin, response: Response) -> None:
        if "unchecked_member" not in g:
            super().save_session(app, session, response)

    def get_cookie_secure(self, app: Flask) -> bool:
        return request.is_secure

    def get_cookie_path(self, app: Flask) -> str:
        return request.script_root or "/"


def install(app: Flask, secret: bytes, sessions: Sessions) -> None:
    app.session_interface = _PageSessions(sessions)
    app.config.update(
        SECRET_KEY=secret,
        # Cookies ignore the port, and two sites may share a host. A restored home keeps its visitors.
        SESSION_COOKIE_NAME=f"reelrank_{hashlib.sha256(secret).hexdigest()[:8]}",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_REFRESH_EACH_REQUEST=False,  # or a slow poll would put an older cookie back
        PERMANENT_SESSION_LIFETIME=timedelta(days=LIFETIME_DAYS),
        WTF_CSRF_TIME_LIMIT=None,
    )


def _sessions() -> Sessions:
    return cast(_PageSessions, current_app.session_interface).sessions


def known_visitor() -> str | None:
    return session.get("visitor")


def signed_in_member() -> str | None:
    return known_visitor() if session.get("is_member") else None


def sign_in(user_id: str) -> None:
    """Nothing of the session before it stays, so neither does its CSRF token."""
    token = _sessions().begin(user_id)
    end_session()
    session.update(visitor=user_id, is_member=True, token=token)
    session.permanent = True


def end_session() -> None:
    """The browser forgets the session even if the database cannot."""
    try:
        if "token" in session:
            _sessions().end(session["token"])
    except Unavailable as error:
        logger.warning("A session was left without being ended. %s", error)
    g.pop("unchecked_member", None)
    session.clear()


def refuse_unchecked_member() -> None:
    """For what a stranger may not do in their place."""
    if "unchecked_member" in g:
        raise g.unchecked_member


def current_visitor() -> str:
    if (visitor_id := known_visitor()) is None:
        session["visitor"] = visitor_id = f"visitor-{secrets.token_hex(12)}"
        session.permanent = g.is_new_visitor = True
    return visitor_id


def is_new_visitor() -> bool:
    """Whether they get their id with this answer, so that nothing can be stored under it."""
    return known_visitor() is None or "is_new_visitor" in g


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
