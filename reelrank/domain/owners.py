"""Whose a rejected row or record is. Only its user field says so: a title or a tag may hold anyone's name."""

import re
from collections import defaultdict
from collections.abc import Mapping

import msgspec

_SEARCHED = 2000  # as much as the quarantine keeps
_STRING = r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_HAS_KEYS = re.compile(r"""[^,;\t|]*(?:\{|["']\w+["']\s*:)|\w+=""")
_FIRST_CELL = re.compile(r'\s*(?:"(?P<quoted>[^"]*)"|"?(?P<plain>.*?))\s*(?:[,;\t|]|::|$)')
_BEFORE_REQUEST = re.compile(r'[^,;\t]*[,;\t] *"?([^,;\t"]*)"? *[,;\t] *"?[A-Z]+ +/')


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
