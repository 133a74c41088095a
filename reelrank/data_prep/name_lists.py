"""Lists of names in one cell: separated, or written as a Python or JSON list of names or of objects that have one."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress

from reelrank.domain.movies import NAME_COMMA

_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_LIST_START = re.compile(r"""^[\[(](?=\s*u?['"])|\[(?=\s*\{)""")
_NEXT_ENTRY = re.compile(rf"""[\s,;]*+u?({_STRING}|\{{(?:[^{{}}'"]++|{_STRING})*+\}})""")
_NAME = re.compile(rf"""['"]name['"]\s*:\s*({_STRING})""")
_JOB = re.compile(r"""['"]job['"]\s*:\s*['"](?!Director['"])""")


def names_in(text: str, separators: str = "") -> Iterator[str]:
    """Without `separators`, the first of bar, semicolon and comma that it holds. Of a crew, only the directors."""
    text = text.strip()
    if opening := _LIST_START.search(text):
        return _in_list(text, opening.end())
    if text.startswith("{") and text.endswith("}"):  # one object, a Python set or a PostgreSQL array
        return _in_list(text, 0) if _NAME.search(text) else (name.strip(" '\"") for name in text[1:-1].split(","))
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


def _unquoted(literal: str) -> str:
    if "\\" in literal:
        with suppress(ValueError):
            return str(json.loads(literal))
        with suppress(ValueError, SyntaxError):
            return str(ast.literal_eval(literal))
    return literal[1:-1]
