"""Stand-ins for people who are known only by an e-mail or network address."""

import hmac
from functools import cached_property

from sqlalchemy import select

from reelrank.db.database import Database
from reelrank.features.reviews.tables import author_secret

PREFIX = "reviewer-"


class Authors:
    """The hash is keyed, so nobody without the database can test a guessed address against an id."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def user_id(self, email: str) -> str:
        return PREFIX + self.digest(email.strip().lower())

    def digest(self, text: str) -> str:
        return hmac.digest(self._secret, text.encode(errors="replace"), "sha256")[:12].hex()

    def of_imported(self, review_id: int, email: str | None) -> str:
        return self.user_id(email or f"review {review_id}")

    @cached_property
    def _secret(self) -> bytes:
        return bytes.fromhex(self._database.query(select(author_secret))[0].secret)
