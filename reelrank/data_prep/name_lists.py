"""Lists of names in one cell: separated, or written as a Python or JSON list of names or of objects that have one."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress

from reelrank.domain.movies import NAME_COMMA

_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ENTRY = re.compile(rf"""{_STRING}|\{{(?:[^{{}}'"]++|{_STRING})*+\}}""")
_NAME = re.compile(rf"""['"]name['"]\s*:\s*({_STRING})""")
_JOB = re.compile(r"""['"]job['"]\s*:\s*['"](?!Director['"])""")


def names_in(text: str, separators: str = "") -> Iterator[str]:
    """Without `separators`, the first of bar, semicolon and comma that it holds. Of a crew, only the directors."""
    if (text := text.strip()).startswith("[") and text.endswith("]"):
        if re.match(r"""\[\s*['"{]""", text):
            return _in_list(text)
        text = text[1:-1]
    if separators := separators or next((one for one in "|;" if one in text), ""):
        return iter(re.split(f"[{separators}]", text))
    return iter(NAME_COMMA.split(text))


def _in_list(text: str) -> Iterator[str]:
    """Entry by entry, since parsing whole cells of Kaggle's credits would take minutes."""
    position = text.index("[") + 1
    while match := _ENTRY.match(text, position := _past_gap(text, position)):
        entry, position = match[0], match.end()
        if not entry.startswith("{"):
            yield _unquoted(entry)
        elif not _JOB.search(entry) and (name := _NAME.search(entry)):
            yield _unquoted(name[1])


def _past_gap(text: str, position: int) -> int:
    while text[position] in ", \t\r\n":
        position += 1
    return position


def _unquoted(literal: str) -> str:
    if "\\" in literal:
        with suppress(ValueError):
            return str(json.loads(literal))
        with suppress(ValueError, SyntaxError):
            return str(ast.literal_eval(literal))
    return literal[1:-1]
