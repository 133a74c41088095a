"""The users who were erased, known only by keyed hashes of their ids, so that old data cannot bring them back."""

import hashlib
import re
import secrets
from collections.abc import Iterable

import msgspec

from reelrank.domain.owners import owner_of


class ErasedUsers(msgspec.Struct, frozen=True):
    key: bytes = b""
    erased_ms: dict[str, int] = {}

    def __bool__(self) -> bool:
        return bool(self.erased_ms)

    def time_ms(self, user_id: str) -> int | None:
        return self.erased_ms.get(self._hashed(user_id)) if self.erased_ms else None

    def covers(self, user_id: str, time_ms: int) -> bool:
        """A later event is of someone who has chosen to come back."""
        return (erased_ms := self.time_ms(user_id)) is not None and time_ms <= erased_ms

    def covers_reject(self, owner: str | None) -> bool:
        """Whatever its time, since that may be what is wrong with it."""
        return owner is not None and self.time_ms(owner) is not None

    def among(self, user_ids: Iterable[str]) -> dict[str, int]:
        return {user_id: erased_ms for user_id in user_ids if (erased_ms := self.time_ms(user_id))}

    def latest_ms(self) -> int:
        return max(self.erased_ms.values(), default=0)

    def with_users(self, user_ids: Iterable[str], erased_ms: int) -> "ErasedUsers":
        """`latest_ms` rises with every erasure, whatever the hosts' clocks say, so it tells which list is newer."""
        keyed, time_ms = ErasedUsers(self.key or secrets.token_bytes(16)), max(erased_ms, self.latest_ms() + 1)
        new = {keyed._hashed(user_id): time_ms for user_id in user_ids if not self.covers(user_id, erased_ms)}
        return ErasedUsers(keyed.key, self.erased_ms | new)

    def _hashed(self, user_id: str) -> str:
        return hashlib.blake2b(user_id.encode(errors="replace"), key=self.key, digest_size=16).hexdigest()


def without_mentions(message: str, user_id: str) -> str:
    """For one of our own messages, which may quote a row or name a file. A number could be anything there."""
    mention = re.compile(r"(?!)" if user_id.isdecimal() else rf"(?<![^\W_]){re.escape(user_id)}(?![^\W_])")

    def unless_theirs(quote: re.Match[str]) -> str:
        return "" if owner_of(quote[2]) == user_id or mention.search(quote[2]) else quote[0]

    return mention.sub("erased", re.sub(r""" \((['"])(.*?)\1\)""", unless_theirs, message))
