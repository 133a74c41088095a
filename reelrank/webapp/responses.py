"""JSON answers, and their description in /openapi.json from the msgspec types that routes really use."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import msgspec
from apiflask import APIBlueprint, APIFlask
from flask import Response

T = TypeVar("T")

encode_json = msgspec.json.Encoder().encode
View = TypeVar("View", bound=Callable[..., Any])

_ERROR = {"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]}
_BODIES = "x-bodies"  # carries a route's types from `documented` to `_describe_bodies`, which removes it


class Results(msgspec.Struct, Generic[T]):
    results: list[T]


class PagedResults(msgspec.Struct, Generic[T]):
    """Send `next` as `cursor` to get the following page. It is null on the last."""

    results: list[T]
    next: str | None


def json_response(value: object, status: int = 200) -> Response:
    return Response(encode_json(value), status, content_type="application/json")


def install(app: APIFlask) -> None:
    app.config.update(
        OPENAPI_VERSION="3.1.0",
        AUTO_200_RESPONSE=False,
        AUTO_404_RESPONSE=False,
        AUTO_SERVERS=False,
        HTTP_ERROR_SCHEMA=_ERROR,
        VALIDATION_ERROR_SCHEMA=_ERROR,
        SECURITY_SCHEMES={"key": {"type": "http", "scheme": "bearer", "description": "Needed if `api_key` is set."}},
    )
    app.spec_processor(_describe_bodies)


def documented(
    blueprint: APIBlueprint, gives: Any, *, status: int = 200, takes: Any = None, keyed: bool = False, errors: list[int]
) -> Callable[[View], View]:
    return blueprint.doc(
        responses=[status, *errors], security="key" if keyed else None, extensions={_BODIES: (takes, status, gives)}
    )


def _describe_bodies(spec: Any) -> Any:
    def content(body_type: Any) -> dict[str, Any]:
        [schema], named = msgspec.json.schema_components([body_type], ref_template="#/components/schemas/{name}")
        spec["components"]["schemas"].update(named)
        return {"application/json": {"schema": schema}}

    for operations in spec["paths"].values():
        for operation in operations.values():
            if _BODIES in operation:
                takes, status, gives = operation.pop(_BODIES)
                if gives is None:
                    operation["responses"][str(status)].pop("content", None)
                else:
                    operation["responses"][str(status)]["content"] = content(gives)
                if takes:
                    operation["requestBody"] = {"required": True, "content": content(takes)}
    return spec
