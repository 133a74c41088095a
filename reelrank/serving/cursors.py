"""Paging cursors: opaque to clients, and never trusted."""

import base64
from typing import Generic, NamedTuple, TypeVar

import msgspec

from reelrank.domain.errors import InvalidValue, ReelrankError

T = TypeVar("T")


class Page(NamedTuple, Generic[T]):
    results: list[T]
    next: str | None


class BadCursor(InvalidValue):
    def __init__(self) -> None:
        super().__init__("cursor", "is not one that this request gave out")


class CursorExpired(ReelrankError):
    def __init__(self) -> None:
        super().__init__("The cursor has expired, since the rankings were rebuilt. Start again from the first page.")


def encode_cursor(place: msgspec.Struct) -> str:
    return base64.urlsafe_b64encode(msgspec.msgpack.encode(place)).decode().rstrip("=")


def decode_cursor(cursor: str, place_type: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(base64.urlsafe_b64decode(cursor + "=="), type=place_type)
    except (ValueError, RecursionError, msgspec.DecodeError):
        raise BadCursor from None
