"""The users who were erased, known only by keyed hashes of their ids, so that old data cannot bring them back."""

import hashlib
import re
import secrets
from collections.abc import Iterable

import msgspec

_CELL_BREAK = re.compile(r"""[,;\t|"'\\]|::""")
_NAMED_USER = re.compile(r"""user_?(?:id)?["'\\]*\s*[:=]\s*["'\\]*([^,;"'\\}\s]+)""", re.IGNORECASE)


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

    def covers_reject(self, raw: str, user_cell: str | None = None) -> bool:
        return bool(self) and any(map(self.time_ms, possible_owners(raw, user_cell)))

    def among(self, user_ids: Iterable[str]) -> dict[str, int]:
        return {user_id: erased_ms for user_id in user_ids if (erased_ms := self.time_ms(user_id))}

    def latest_ms(self) -> int:
        return max(self.erased_ms.values(), default=0)

    def with_user(self, user_id: str, erased_ms: int) -> "ErasedUsers":
        """`latest_ms` rises with every erasure, whatever the hosts' clocks say, so it tells which list is newer."""
        keyed = ErasedUsers(self.key or secrets.token_bytes(16))
        return ErasedUsers(keyed.key, self.erased_ms | {keyed._hashed(user_id): max(erased_ms, self.latest_ms() + 1)})

    def _hashed(self, user_id: str) -> str:
        return hashlib.blake2b(user_id.encode(errors="replace"), key=self.key, digest_size=16).hexdigest()


def possible_owners(raw: str, user_cell: str | None = None) -> set[str]:
    """Any word of the row may be a user's id. A number is one only in the user's place, as it could be anything."""
    cells = [cell.strip() for cell in _CELL_BREAK.split(raw) if cell.strip()]
    words = {word for cell in cells for word in (cell, *cell.split()) if not word.isdecimal()}
    in_users_place = [user_cell.strip()] if user_cell else _NAMED_USER.findall(raw) or cells[:1]
    return words | {form for text in in_users_place for form in (text, re.sub(r"(?<=\d)[.,]0+$", "", text))}


def without_mentions(message: str, user_id: str) -> str:
    """For one of our own messages, which may quote a row or name a file."""
    message = re.sub(
        r""" \((['"]).*?\1\)""", lambda quote: "" if user_id in possible_owners(quote[0][2:-1]) else quote[0], message
    )
    return message if user_id.isdecimal() else re.sub(rf"(?<![^\W_]){re.escape(user_id)}(?![^\W_])", "erased", message)
