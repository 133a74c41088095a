"""Whose a rejected row is, when it could not be read properly."""

import re

_CELL_BREAK = re.compile(r"""[,;\t|"'\\]|::""")
_NAMED_USER = re.compile(r"""user_?(?:id)?["'\\]*\s*[:=]\s*["'\\]*([^,;"'\\}\s]+)""", re.IGNORECASE)


def possible_owners(raw: str, user_cell: str | None = None) -> set[str]:
    """Any word of the row may be a user's id. A number is one only in the user's place, as it could be anything."""
    cells = [cell.strip() for cell in _CELL_BREAK.split(raw) if cell.strip()]
    words = {word for cell in cells for word in (cell, *cell.split()) if not word.isdecimal()}
    in_users_place = [user_cell.strip()] if user_cell else _NAMED_USER.findall(raw) or cells[:1]
    return words | {form for text in in_users_place for form in (text, re.sub(r"(?<=\d)[.,]0+$", "", text))}


def without_mentions(message: str, user_id: str) -> str:
    """For one of our own messages, which may quote a row or name a file."""
    message = re.sub(
        r""" \((['"]).*?\1\)""", lambda quote: "" if user_id in possible_owners(quote[0][2:-1]) else quote[0], message
    )
    return message if user_id.isdecimal() else re.sub(rf"(?<![^\W_]){re.escape(user_id)}(?![^\W_])", "erased", message)
