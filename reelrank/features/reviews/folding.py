"""A long text as a page shows it: its beginning, and the rest behind a fold."""

import re

_LINES, _CHARACTERS = 8, 700  # above the fold
_SLACK = 1.5  # a text is folded only if that hides a fair part of it
_BLANK_LINES = re.compile(r"\n\s*\n")


def folded(text: str) -> tuple[str, str]:
    """The rest is empty if there is no need of a fold. In both parts, a run of blank lines is one."""
    lines = text.splitlines()
    text = "\n".join(lines)
    end = len(text)
    if len(lines) > _SLACK * _LINES or end > _SLACK * _CHARACTERS:
        end = len("\n".join(lines[:_LINES]))
        if end > _CHARACTERS:
            space = text.rfind(" ", _CHARACTERS // 2, _CHARACTERS)
            end = space if space > 0 else _CHARACTERS
    beginning, rest = (_BLANK_LINES.sub("\n\n", part).strip() for part in (text[:end], text[end:]))
    return beginning, rest
