"""One-time links that sign a member in. Only a hash of each is stored."""

from sqlalchemy import ColumnElement, delete

from reelrank.db.database import Database
from reelrank.domain.times import now_ms
from reelrank.features.members.tables import sign_in_links
from reelrank.webapp.auth.sessions import issue_token, token_digest

LIFETIME_MS = 600_000


def new_token(database: Database, user_id: str) -> str:
    return issue_token(database, sign_in_links, user_id, now_ms() + LIFETIME_MS)


def token_owner(database: Database, token: str) -> str | None:
    rows = database.query(sign_in_links.select().where(_is_open(token)))
    return rows[0].user_id if rows else None


def use_token(database: Database, token: str) -> bool:
    """Of two requests at once, one succeeds."""
    return database.execute(delete(sign_in_links).where(_is_open(token))) == 1


def _is_open(token: str) -> ColumnElement[bool]:
    return (sign_in_links.c.digest == token_digest(token)) & (sign_in_links.c.expires_ms >= now_ms())
