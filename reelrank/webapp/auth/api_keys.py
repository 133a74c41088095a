"""Named API keys. Only their hashes are stored, and a change counts from the next request on every host."""

import hashlib
import re
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Literal, get_args

import msgspec
from msgspec.structs import replace

from reelrank.db.database import Database
from reelrank.db.documents import Document
from reelrank.domain.errors import Conflict, InvalidValue, Unavailable, Unknown
from reelrank.domain.times import now_ms
from reelrank.system.files import JsonFile

Scope = Literal["read", "write", "editor", "admin"]
SCOPES: tuple[Scope, ...] = get_args(Scope)

_INCLUDED: dict[Scope, tuple[Scope, ...]] = {"write": ("read",), "admin": SCOPES}
_NAME = re.compile(r"\w[\w.@ -]{0,99}")
_USE_MS = 60_000  # a key's last use is no more exact than this


class Key(msgspec.Struct, frozen=True):
    name: str
    scope: Scope
    requests_per_minute: int | None = None
    created_ms: int = 0
    used_ms: int | None = None
    revoked_ms: int | None = None

    def allows(self, scope: Scope) -> bool:
        return scope == self.scope or scope in _INCLUDED.get(self.scope, ())


Keys = dict[str, Key]  # by hash; revoked ones stay, so that revoking the last does not open the site


def keys_document(database: Database) -> Document[Keys]:
    return Document(database, "keys", Keys, {})


def create_key(database: Database, name: str, scope: Scope, requests_per_minute: int | None = None) -> str:
    """Returns the secret, which nothing else holds."""
    if not _NAME.fullmatch(name):
        raise InvalidValue("The name", "must be up to 100 letters, digits, spaces or any of . @ _ -")
    secret = f"rrk_{secrets.token_urlsafe(32)}"

    def with_key(keys: Keys) -> Keys:
        if any(key.name == name and not key.revoked_ms for key in keys.values()):
            raise Conflict(
                f"There is a key named {name}. Give the new one another name, so that both work for a while."
            )
        return keys | {_hashed(secret.encode()): Key(name, scope, requests_per_minute, now_ms())}

    keys_document(database).update(with_key)
    return secret


def revoke_key(database: Database, name: str) -> None:
    def with_revoked(keys: Keys) -> Keys:
        if not (found := {hashed: key for hashed, key in keys.items() if key.name == name}):
            raise Unknown(f"There is no key named {name[:100]!r}. See `reelrank keys list`.")
        return keys | {hashed: replace(key, revoked_ms=key.revoked_ms or now_ms()) for hashed, key in found.items()}

    keys_document(database).update(with_revoked)


class KeyRing:
    """A web worker's. The host keeps a copy, for a worker that starts while the database is away."""

    def __init__(self, database: Database, copy: Path) -> None:
        self._copy = JsonFile[Keys](copy, Keys, {})
        self._known = self._copy.read()
        self._document = keys_document(database)
        self._noted_ms: dict[str, int] = {}

    def current(self) -> Keys:
        if (keys := self._document.read_or_recall(self._known)) is not self._known:
            with suppress(OSError):
                if keys != self._known:
                    self._copy.write(keys)
            self._known = keys
        return keys

    def find(self, secret: bytes) -> Key | None:
        key, now = self.current().get(hashed := _hashed(secret)), now_ms()
        if key is None or key.revoked_ms:
            return None
        if now - max(key.used_ms or 0, self._noted_ms.get(hashed, 0)) >= _USE_MS:
            self._noted_ms[hashed] = now
            with suppress(Unavailable):
                self._document.update(lambda keys: keys | {hashed: replace(keys[hashed], used_ms=now)})
        return key


def _hashed(secret: bytes) -> str:
    """A secret has 256 random bits, so it needs no salt and no slow hash."""
    return hashlib.sha256(secret).hexdigest()
