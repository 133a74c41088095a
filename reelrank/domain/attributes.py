"""A site's own facts about a movie, such as an age rating: what they may be called, and what they may hold."""

import re
from typing import Annotated, Literal

from msgspec import Meta

MAX_ATTRIBUTES = 50  # of one movie
MAX_SITE_ATTRIBUTES = 200  # names, in the whole catalogue
MAX_NAME_LENGTH = 50
MAX_TEXT_LENGTH = 500
MAX_LIST_LENGTH = 250  # enough for every country
MAX_NUMBER = 10**15  # up to here a float holds every whole number

# A filter could not tell an attribute of such a name from its own fields and words.
FILTER_FIELDS = ("type", "year", "runtime", "genre", "tag", "person", "votes", "average")
RESERVED_NAMES = frozenset({*FILTER_FIELDS, "and", "or", "not", "in", "is", "null", "true", "false"})

Attribute = bool | int | float | str | list[str]
Kind = Literal["boolean", "number", "text", "list"]

_Text = Annotated[str, Meta(max_length=MAX_TEXT_LENGTH)]
LimitedAttribute = (
    bool
    | Annotated[int, Meta(ge=-MAX_NUMBER, le=MAX_NUMBER)]
    | Annotated[float, Meta(ge=-MAX_NUMBER, le=MAX_NUMBER)]
    | _Text
    | Annotated[list[_Text], Meta(max_length=MAX_LIST_LENGTH)]
)

NAME_RULE = (
    f"needs a name of up to {MAX_NAME_LENGTH} letters from a to z, digits and underscores, which starts with a letter "
    f"and is none of {', '.join(sorted(RESERVED_NAMES))}"
)
VALUE_RULE = (
    f"must be text of up to {MAX_TEXT_LENGTH} characters, a list of up to {MAX_LIST_LENGTH} such texts, "
    "a number of up to 15 digits, true or false"
)

_KINDS: dict[type, Kind] = {bool: "boolean", int: "number", float: "number", str: "text", list: "list"}
_NAME = re.compile(rf"[a-z][a-z0-9_]{{0,{MAX_NAME_LENGTH - 1}}}")


def kind_of(value: object) -> Kind:
    return _KINDS[type(value)]


def attribute_name(text: str) -> str | None:
    """In lower case, as SQL reads a name. None if it breaks `NAME_RULE`."""
    name = text.lower()
    return name if _NAME.fullmatch(name) and name not in RESERVED_NAMES else None
