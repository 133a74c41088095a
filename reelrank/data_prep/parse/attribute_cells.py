"""Reading a column of attributes: the one kind that all its cells fit, and each cell as that kind."""

import re
from collections import Counter
from collections.abc import Collection

from reelrank.data_prep.parse.movie_details import names_in
from reelrank.domain.attributes import MAX_LIST_LENGTH, MAX_TEXT_LENGTH, Attribute, Kind
from reelrank.domain.movies import tidied_attribute

_NO_VALUE = {"", "\\n", "null", "n/a", "#n/a"}
_NO_NUMBER = {"-", "na", "nan", "none"}  # as text they may mean something: NA is Namibia
_BOOLEANS = dict.fromkeys(["true", "yes", "t", "y"], True) | dict.fromkeys(["false", "no", "f", "n"], False)
# Not 007, which is a code, nor 1,250, which is one number or another by the country.
_NUMBER = re.compile(r"[+-]?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+|,[0-9]{1,2})?(?:e-[0-9]{1,2})?|[+-]?\.[0-9]+", re.I)
_PLAINLY_A_LIST = re.compile(r".*\|.*|\[[^\[\]]*\]|\{[^{}:]*\}", re.DOTALL)
_CODE = re.compile(r"[A-Z]{2,3}")


def has_value(cell: str, kind: Kind = "text") -> bool:
    return cell.lower() not in _NO_VALUE and (kind in ("text", "list") or cell.lower() not in _NO_NUMBER)


def kind_of_column(cells: Collection[str]) -> Kind:
    """`cells` are its distinct ones. A single word among numbers makes it text, so that nothing is lost."""
    if plain := [cell for cell in cells if has_value(cell, "number")]:
        if all(cell.lower() in _BOOLEANS for cell in plain):
            return "boolean"
        if all(map(_NUMBER.fullmatch, plain)):
            return "number"
    return "list" if any(map(_PLAINLY_A_LIST.fullmatch, cells)) or _commas_separate(plain) else "text"


def _commas_separate(cells: Collection[str]) -> bool:
    """They do if most of the pieces are codes, or are whole cells elsewhere. The commas of a sentence do not."""
    pieces = (piece.strip() for cell in cells if len(own := list(names_in(cell))) > 1 for piece in own)
    whole = set(cells)
    are_values = Counter(piece in whole or bool(_CODE.fullmatch(piece)) for piece in pieces)
    return are_values[True] >= max(1, are_values[False])


def attribute_in(cell: str, kind: Kind) -> Attribute | None:
    """None if it has no value, is not of that kind, or is too long."""
    if not has_value(cell, kind):
        return None
    if kind == "boolean":
        return (_BOOLEANS | {"1": True, "0": False}).get(cell.lower())
    if kind == "number":
        return tidied_attribute(float(cell.replace(",", "."))) if _NUMBER.fullmatch(cell) else None
    texts = list(names_in(cell)) if kind == "list" else [cell]
    if len(texts) > MAX_LIST_LENGTH or any(len(text) > MAX_TEXT_LENGTH for text in texts):
        return None
    return tidied_attribute(texts if kind == "list" else cell)
