"""The users who were erased, known only by keyed hashes of their ids, so that old data cannot bring them back.

Only its user field says whose a rejected row or record is: a title or a tag may hold anyone's name.
"""

import hashlib
import re
import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping

import msgspec

_SEARCHED = 2000  # as much as the quarantine keeps
_STRING = r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_HAS_KEYS = re.compile(r"""[^,;\t|]*(?:\{|["']\w+["']\s*:)|\w+=""")
_FIRST_CELL = re.compile(r'\s*(?:"(?P<quoted>[^"]*)"|"?(?P<plain>.*?))\s*(?:[,;\t|]|::|$)')
_BEFORE_REQUEST = re.compile(r'[^,;\t]*[,;\t] *"?([^,;\t"]*)"? *[,;\t] *"?[A-Z]+ +/')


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


def owner_of(raw: str, cells: Mapping[str, str | None] | None = None) -> str | None:
    """`cells` are those that were found in a row of a file. Without any, the text's own shape must show the field."""
    if cells and any(cells.get(field) for field in ("user_id", "movie_id")):
        return _as_id(cells.get("user_id") or "")
    if _HAS_KEYS.match(raw):
        return named_user(raw.replace('\\"', '"').strip('"') if raw.startswith('"{') else raw)  # encoded twice
    if request := _BEFORE_REQUEST.match(raw):
        return _as_id(request[1])
    first = _FIRST_CELL.match(raw)
    return _as_id(first["quoted"] or first["plain"] or "") if first else None


def named_user(text: str, key: str = "user_?(?:id)?") -> str | None:
    """The outermost value of a `key` in JSON that may be broken or cut off, unless it names several users."""
    field = rf"""(?<!\w)(?P<quote>["']?)(?P<key>{key})(?P=quote)\s*[:=]\s*(?P<value>{_STRING}|[^\s,;"'{{}}\[\]]+)"""
    depth, found = 0, defaultdict[tuple[int, bool], set[str | None]](set)
    for token in re.finditer(rf"{field}|{_STRING}|[{{}}]", text[:_SEARCHED], re.IGNORECASE):
        depth += (token[0] == "{") - (token[0] == "}")
        if token["value"]:
            found[depth, token["key"] != "user_id"].add(_as_text(token["value"]))
    named = found[min(found, default=(0, False))]
    return named.pop() if len(named) == 1 else None


def _as_text(value: str) -> str | None:
    try:
        return msgspec.json.decode(value, type=str).strip() or None
    except (msgspec.DecodeError, UnicodeError):
        return None if value == "null" else _as_id(value.strip("\"'"))


def _as_id(cell: str) -> str | None:
    """As a spreadsheet was given it: `7.0` is `7`, and `'=a` is `=a`."""
    return re.sub(r"^(\d+)[.,]0+$|^'(?='*[=+@-])", r"\1", cell.strip()) or None
