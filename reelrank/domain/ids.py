"""User and movie ids are opaque text: numbers, GUIDs or slugs."""

import re

from reelrank.domain.errors import InvalidEvent, Reason

MAX_ID_LENGTH = 200

_VALID_ID = re.compile(rf"[^\x00-\x1f\x7f\ud800-\udfff]{{1,{MAX_ID_LENGTH}}}")
_IMDB_NUMBER = re.compile(r"(?:tt)?0*([1-9][0-9]{0,9})", re.IGNORECASE)
_ID_RULE = f"must be 1 to {MAX_ID_LENGTH} characters, none of them a control character"


def is_id(text: str) -> bool:
    return _VALID_ID.fullmatch(text) is not None


def clean_user_id(value: str | int) -> str:
    if not is_id(text := str(value).strip()):
        raise InvalidEvent(Reason.BAD_USER_ID, "user_id", _ID_RULE)
    return text


def clean_movie_id(value: str | int) -> str:
    if not is_id(text := str(value).strip()):
        raise InvalidEvent(Reason.BAD_MOVIE_ID, "movie_id", _ID_RULE)
    return text


def parse_imdb_id(text: str) -> str | None:
    """`tt0114709` from `114709`, `0114709` or `tt0114709`. IMDb pads to seven digits and no further."""
    match = _IMDB_NUMBER.fullmatch(text.strip())
    return f"tt{match[1]:0>7}" if match else None
