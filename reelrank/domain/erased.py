"""The users who were erased, known only by keyed hashes of their ids, so that old data cannot bring them back."""

import hashlib
import secrets
from collections.abc import Iterable

import msgspec

from reelrank.domain.files import JsonFile
from reelrank.domain.home import Home
from reelrank.domain.mentions import possible_owners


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
        keyed = ErasedUsers(self.key or secrets.token_bytes(16))
        return ErasedUsers(keyed.key, self.erased_ms | {keyed._hashed(user_id): erased_ms})

    def _hashed(self, user_id: str) -> str:
        return hashlib.blake2b(user_id.encode(errors="replace"), key=self.key, digest_size=16).hexdigest()


def erased_users_file(home: Home) -> JsonFile[ErasedUsers]:
    return JsonFile(home.root / "erased.json", ErasedUsers, ErasedUsers())
