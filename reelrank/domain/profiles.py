"""What a field of a user's profile may be called, and may hold."""

import re
from collections.abc import Mapping
from typing import Any

from reelrank.domain.errors import InvalidEvent, Reason
from reelrank.domain.movies import tidied

MAX_AGE = 130
MAX_FIELDS = 100  # in one event
MAX_NAME_LENGTH = 100
MAX_VALUE_LENGTH = 500
SEGMENT_MIN_VOTES = 5  # by default

# Each with the age at which it begins. user_segments.hql has the same.
AGE_BANDS = {"under 18": 0, "18-24": 18, "25-34": 25, "35-44": 35, "45-54": 45, "55-64": 55, "65 and over": 65}

Value = str | int | bool

_WHOLE_NUMBER = re.compile("[0-9]{1,4}")
_NUMBERS = {"age": range(MAX_AGE + 1), "birth_year": range(1870, 2200)}


def field_name(header: str) -> str:
    """`Birth Year` is `birth_year`. profile_fields.hql does the same to the headers of files."""
    name = re.sub(r"[\W_]+", " ", header.lower()).strip().replace(" ", "_")
    return "birth_year" if name in ("birthyear", "year_of_birth") else name


def whole_number(text: str) -> int | None:
    return int(text) if _WHOLE_NUMBER.fullmatch(text) else None


def checked_profile_fields(given: Mapping[str, Any]) -> dict[str, Value | None]:
    """As they are stored. None clears a field, and so does blank text. Raises `InvalidEvent`, which names the field."""
    if not 1 <= len(given) <= MAX_FIELDS:
        raise InvalidEvent(Reason.MALFORMED, "fields", f"must be from 1 to {MAX_FIELDS} in number")
    fields: dict[str, Value | None] = {}
    for header, value in given.items():
        if not 1 <= len(name := field_name(header)) <= MAX_NAME_LENGTH or name in fields:
            problem = f"must have a name of its own, of 1 to {MAX_NAME_LENGTH} letters and digits"
            raise InvalidEvent(Reason.MALFORMED, tidied(header)[:50] or "each field", problem)
        fields[name] = _checked(name, value)
    return fields


def _checked(name: str, value: Any) -> Value | None:
    if isinstance(value, str):
        value = tidied(value) or None
    if value is None or (name == "age" and isinstance(value, str) and value in AGE_BANDS):
        return value
    if numbers := _NUMBERS.get(name):
        number = whole_number(str(value).removesuffix(".0")) if isinstance(value, str | int | float) else None
        if number not in numbers:
            raise InvalidEvent(Reason.MALFORMED, name, f"must be a whole number from {numbers[0]} to {numbers[-1]}")
        return number
    if (isinstance(value, str) and len(value) <= MAX_VALUE_LENGTH) or (isinstance(value, int) and abs(value) < 2**63):
        return value
    problem = f"must be text of up to {MAX_VALUE_LENGTH} characters, a whole number, true, false or null"
    raise InvalidEvent(Reason.MALFORMED, name, problem)
