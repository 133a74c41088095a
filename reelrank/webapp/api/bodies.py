"""Reading a JSON body that holds one item or a list of them."""

import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import msgspec
from flask import request
from werkzeug.exceptions import RequestEntityTooLarge, UnsupportedMediaType

from reelrank.domain.errors import InvalidValue, ReelrankError, at_index
from reelrank.domain.ids import MAX_ID_LENGTH, is_id

MAX_ITEMS = 10_000

Item = TypeVar("Item")
Checked = TypeVar("Checked")


def read_items(item_type: type[Item], check: Callable[[Item], Checked]) -> list[Checked]:
    """Raises `InvalidValue` for the first fault, with its field and, in a list, its index."""
    body = _parsed_body()
    if not isinstance(body, list):
        return [check(converted(body, item_type))]
    if not 1 <= len(body) <= MAX_ITEMS:
        raise InvalidValue("body", f"must list from 1 to {MAX_ITEMS:,} items")
    return checked_items(dict(enumerate(body)), lambda item: check(converted(item, item_type)))


def checked_items(items: Mapping[int, Item], check: Callable[[Item], Checked]) -> list[Checked]:
    """Of some of a list's items, by their index."""
    checked = []
    for index, item in items.items():
        try:
            checked.append(check(item))
        except ReelrankError:
            with at_index(index):  # only now, since it costs as much as a check
                raise
    return checked


def read_item(item_type: type[Item], max_bytes: int) -> Item:
    """Numbers and truths may come as text, as a form's fields do."""
    request.max_content_length = max_bytes
    return converted(_parsed_body(), item_type, strict=False)


class Merge(msgspec.Struct):
    into: str | int


def read_merge() -> str:
    """The id to merge into."""
    if not is_id(into := str(converted(_parsed_body(), Merge).into).strip()):
        raise InvalidValue("into", f"must be 1 to {MAX_ID_LENGTH} characters, none of them a control character")
    return into


def read_object() -> dict[str, Any]:
    if not isinstance(body := _parsed_body(), dict):
        raise InvalidValue("body", "must be a JSON object")
    return body


def _parsed_body() -> object:
    # No form can send this type, and another site's script cannot without asking first.
    if not request.is_json:
        raise UnsupportedMediaType("Content-Type must be application/json.")
    body = request.get_data()
    if request.content_length is None and len(body) == request.max_content_length:
        raise RequestEntityTooLarge  # Werkzeug cuts a chunked body off at the limit, and says nothing
    try:
        return json.loads(body)  # unlike msgspec it reads NaN, which can then be refused by field name
    except RecursionError:
        raise InvalidValue("body", "is nested too deeply") from None
    except ValueError as error:
        raise InvalidValue("body", f"is not valid JSON: {error}") from None


def converted(item: object, item_type: type[Item], *, strict: bool = True) -> Item:
    try:
        return msgspec.convert(item, item_type, strict=strict)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        problem, _, field = str(error).partition(" - at `$.")
        raise InvalidValue(field.rstrip("`") or "body", f"is not valid: {problem}") from None
