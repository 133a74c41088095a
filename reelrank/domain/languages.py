"""The languages of translated titles."""

import re
from collections.abc import Iterable

MAX_LANGUAGES = 200  # of one movie's titles

LANGUAGE_RULE = "needs a language code such as de, pt-BR or zh-Hant"

_TAG = re.compile(r"([a-z]{2,3})(?:-([a-z]{4}))?(?:-([a-z]{2}|[0-9]{3}))?")


def language_tag(text: str) -> str | None:
    """A language, a script and a region as BCP 47 writes them, so that each has one spelling. None if it is not one."""
    if not (match := _TAG.fullmatch(text.lower().replace("_", "-"))):
        return None
    language, script, region = match.groups(default="")
    return "-".join(filter(None, (language, script.title(), region.upper())))


def with_fallbacks(wanted: Iterable[str], main: str) -> list[str]:
    """The languages to look for, in order: after de-AT comes de.

    They end at `main`, that of the main titles. Who reads it best is not given their second language instead.
    """
    found: dict[str, None] = {}
    for tag in wanted:
        parts = tag.split("-")
        found |= dict.fromkeys("-".join(parts[:length]) for length in range(len(parts), 0, -1))
        if parts[0] == main:
            break
    return list(found)
