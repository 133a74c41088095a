"""A member's session is a row of the database, which their cookie names. Only a hash of its token is stored."""

import hashlib
import secrets
import time
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Table, bindparam, delete, insert, select

from reelrank.db.database import Database
from reelrank.db.sqlite import SqliteFile
from reelrank.db.tables import sessions
from reelrank.domain.errors import Unavailable
from reelrank.domain.times import DAY_MS, now_ms

LIFETIME_DAYS = 400  # the most that browsers allow a cookie

_OUTAGE_SECONDS = 10
_EXPIRY = select(sessions.c.expires_ms).where(sessions.c.digest == bindparam("digest"))
_COPY_SCHEMA = "CREATE TABLE seen (digest TEXT PRIMARY KEY, expires_ms INTEGER NOT NULL)"


class Sessions:
    """A web worker's. The host notes those that it last saw open, and goes by that while the database is away."""

    def __init__(self, database: Database, copy: Path) -> None:
        self._database = database
        self._copy = SqliteFile(copy, part="list of sessions", synchronous="NORMAL", schema=_COPY_SCHEMA)
        self._ask_at = 0.0

    def begin(self, user_id: str) -> str:
        """Returns its token."""
        expires_ms = now_ms() + LIFETIME_DAYS * DAY_MS
        token = issue_token(self._database, sessions, user_id, expires_ms)
        self._note(token_digest(token), expires_ms)
        return token

    def end(self, token: str) -> None:
        self._note(token_digest(token), None)
        self._database.execute(delete(sessions).where(sessions.c.digest == token_digest(token)))

    def is_open(self, token: str) -> bool:
        """Raises `Unavailable` if neither the database nor this host can vouch for it."""
        digest = token_digest(token)
        if time.monotonic() >= self._ask_at:
            try:
                [(expires_ms,)] = self._database.query_often(_EXPIRY, {"digest": digest}) or [(None,)]
            except Unavailable:
                self._ask_at = time.monotonic() + _OUTAGE_SECONDS
            else:
                self._note(digest, expires_ms)
                return expires_ms is not None
        if not self._is_noted(digest):
            raise Unavailable("database", "A member's session cannot be checked while the database is away.")
        return True

    def _is_noted(self, digest: str) -> bool:
        return bool(self._copy.query("SELECT 1 FROM seen WHERE digest = ?", [digest]))

    def _note(self, digest: str, expires_ms: int | None) -> None:
        with suppress(Unavailable):  # a full disk must not stop a page
            if self._is_noted(digest) != (expires_ms is not None):
                with self._copy.transaction() as connection:
                    connection.execute("DELETE FROM seen WHERE digest = ? OR expires_ms < ?", [digest, now_ms()])
                    if expires_ms:
                        connection.execute("INSERT INTO seen VALUES (?, ?)", [digest, expires_ms])


def issue_token(database: Database, table: Table, user_id: str, expires_ms: int) -> str:
    token = secrets.token_urlsafe(32)
    with database.transaction() as connection:
        connection.execute(delete(table).where(table.c.expires_ms < now_ms()))
        connection.execute(insert(table).values(digest=token_digest(token), user_id=user_id, expires_ms=expires_ms))
    return token


def token_digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
