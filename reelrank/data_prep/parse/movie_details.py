"""What a catalogue may say beyond titles, genres and links. Each parser gives None for what it cannot read."""

import ast
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from reelrank.data_prep.options import DateOrder, name_key
from reelrank.data_prep.parse.dates import REMARK, parse_times
from reelrank.domain.ids import MAX_ID_LENGTH
from reelrank.domain.movies import (
    MAX_NAMES,
    MAX_OVERVIEW_LENGTH,
    MAX_RUNTIME,
    MOVIE_TYPE,
    NAME_COMMA,
    distinct_names,
    parse_type,
    tidied,
    tidied_lines,
    web_address,
)
from reelrank.domain.titles import MAX_TITLE_LENGTH

DETAILS = ("overview", "runtime", "release_date", "poster_url", "directors", "cast", "tags")
STATED = ("type", "original_title", *DETAILS)  # enrichment does not look for the first two
TOP_BILLED = 20  # of a cast, which in a file can run to hundreds
TMDB_POSTERS = "https://image.tmdb.org/t/p/w342"

_NOT_KNOWN = {"", "-", "0", "0.0", "[]", "na", "n/a", "#n/a", "nan", "none", "null", "\\n", "(no genres listed)"}
_NO_OVERVIEW = {"no overview", "no overview found", "no movie overview available"}  # TMDB's placeholders
# IMDb's words, and other names for a movie, which would otherwise be left out of the rankings.
_TYPES = {
    **dict.fromkeys(["movie", "movies", "film", "films", "feature", "featurefilm", "tvmovie"], MOVIE_TYPE),
    **dict.fromkeys(["tvseries", "tvminiseries"], "series"),
    **dict.fromkeys(["tvepisode", "tvpilot"], "episode"),
    "tvshort": "short",
    "tvspecial": "special",
    "videogame": "game",
}
_TMDB_PATH = re.compile(r"/\w+\.(?:jpe?g|png)")
_DURATION = re.compile(
    r"(?:pt)?(?:(\d{1,3}) ?(?:h|hrs?|hours?|:)\.? ?)?(?:(\d{1,6})(?:[.,]\d+)? ?(?:m|mins?|minutes?|')?\.?)?(?::00)?"
)

_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_LIST_START = re.compile(r"""^[\[(](?=\s*u?['"])|\[(?=\s*\{)""")
_NEXT_ENTRY = re.compile(rf"""[\s,;]*+u?({_STRING}|\{{(?:[^{{}}'"]++|{_STRING})*+\}})""")
_BRACED_ENTRY = re.compile(rf"\s*+(?:(?:{_STRING})\s*+(?=,|$)|[^,]+)")
_NAME = re.compile(rf"""['"]name['"]\s*:\s*({_STRING})""")
_JOB = re.compile(r"""['"]job['"]\s*:\s*['"](?!Director['"])""")


def is_blank(text: str) -> bool:
    return text.strip().lower() in _NOT_KNOWN


def overview(text: str) -> str | None:
    text = tidied_lines(text)
    return None if text.lower().removesuffix(".") in _NOT_KNOWN | _NO_OVERVIEW else text[:MAX_OVERVIEW_LENGTH]


def title_type(text: str) -> str | None:
    return None if is_blank(text) else _TYPES.get(name_key(text)) or parse_type(tidied(text))


def other_title(text: str) -> str | None:
    return None if is_blank(text) or len(text) > MAX_TITLE_LENGTH else tidied(text) or None


def minutes(text: str) -> int | None:
    """142, 142 min, 2h 22m, 2:22 or PT2H22M."""
    match = _DURATION.fullmatch(text.strip().lower())
    return total if match and 0 < (total := 60 * int(match[1] or 0) + int(match[2] or 0)) <= MAX_RUNTIME else None


def poster_url(text: str) -> str | None:
    """An address, or a path as TMDB gives it."""
    return TMDB_POSTERS + text if _TMDB_PATH.fullmatch(text := text.strip()) else web_address(text)


def names_in(text: str, separators: str = "") -> Iterator[str]:
    """Without `separators`, the first of bar, semicolon and comma that it holds. Of a crew, only the directors.

    The cell may also be a Python or JSON list, of names or of objects that have one.
    """
    text = text.strip()
    if opening := _LIST_START.search(text):
        return _in_list(text, opening.end())
    if text.startswith("{") and text.endswith("}"):  # one object, a Python set or a PostgreSQL array
        return _in_list(text, 0) if _NAME.search(text) else map(_in_braces, _BRACED_ENTRY.findall(text[1:-1]))
    if text == "()" or (text.startswith("[") and text.endswith("]")):
        text = text[1:-1]
    if separators := separators or next((one for one in "|;" if one in text), ""):
        return iter(re.split(f"[{separators}]", text))
    return iter(NAME_COMMA.split(text))


def _in_list(text: str, position: int) -> Iterator[str]:
    """Entry by entry, since parsing whole cells of Kaggle's credits would take minutes."""
    while match := _NEXT_ENTRY.match(text, position):
        entry, position = match[1], match.end()
        if not entry.startswith("{"):
            yield _unquoted(entry)
        elif not _JOB.search(entry) and (name := _NAME.search(entry)):
            yield _unquoted(name[1])


def _in_braces(entry: str) -> str:
    return _unquoted(entry.strip()) if re.fullmatch(_STRING, entry.strip()) else entry.strip()


def _unquoted(literal: str) -> str:
    if "\\" in literal:
        with suppress(ValueError):
            return str(json.loads(literal))
        with suppress(ValueError, SyntaxError):
            return str(ast.literal_eval(literal))
    return literal[1:-1]


def kept_names(names: Iterable[str], most: int = MAX_NAMES) -> list[str] | None:
    fitting = (name for name in names if not is_blank(name) and len(name) <= MAX_ID_LENGTH)
    return distinct_names(islice(fitting, most)) or None


def release_dates(cells: pa.Array, date_order: Callable[[], DateOrder]) -> pa.Array:
    """A bare year is no date."""
    cells = pc.replace_substring_regex(cells, rf"^\s*\d{{4}}(\.0)?\s*$|{REMARK}", "")
    times = parse_times(cells, date_order, numbers_are_days=True).cast(pa.timestamp("ms"))
    is_sound = pc.and_(pc.greater_equal(pc.year(times), 1800), pc.less(pc.year(times), 2200))
    return pc.strftime(pc.if_else(is_sound, times, None), "%Y-%m-%d")


PARSERS: dict[str, Callable[[str], object]] = {
    "type": title_type,
    "original_title": other_title,
    "overview": overview,
    "runtime": minutes,
    "poster_url": poster_url,
    "directors": lambda text: kept_names(names_in(text)),
    "cast": lambda text: kept_names(names_in(text), TOP_BILLED),
    "tags": lambda text: kept_names(names_in(text)),
}
