"""JSON answers, encoded in one step."""

from typing import Generic, TypeVar

import msgspec
from flask import Response

T = TypeVar("T")

encode_json = msgspec.json.Encoder().encode


class Results(msgspec.Struct, Generic[T]):
    results: list[T]


class PagedResults(msgspec.Struct, Generic[T]):
    """Send `next` as `cursor` to get the following page. It is null on the last."""

    results: list[T]
    next: str | None


def json_response(value: object, status: int = 200) -> Response:
    return Response(encode_json(value), status, content_type="application/json")
