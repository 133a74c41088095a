"""JSON answers, and their description in /openapi.json from the msgspec types that routes really use."""

from collections.abc import Callable, Sequence
from functools import cache, wraps
from typing import Any, Generic, NamedTuple, TypeVar, cast
from wsgiref.types import WSGIEnvironment

import msgspec
from apiflask import APIBlueprint, APIFlask
from flask import Response, request
from werkzeug.datastructures import Headers

from reelrank.webapp.auth.access import Access, View, needs
from reelrank.webapp.receipts import WAIT_SECONDS, takes_receipt
from reelrank.webapp.request.parameters import Parameters

T = TypeVar("T")

encode_json = msgspec.json.Encoder().encode

_ERROR = {"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]}
_OWN = "x-route"  # carries a `_Route` from `documented` to `_describe_routes`, which removes it
_USUAL_ERRORS = 400, 401, 403, 404, 429, 503
_BODY_ERRORS = 413, 415
_AFTER = {
    "name": "after",
    "in": "query",
    "schema": {"type": "string"},
    "description": f"A write's `receipt`. The answer waits until that is counted, or is 503 after {WAIT_SECONDS} s.",
}


_LANG = {
    "name": "lang",
    "in": "query",
    "schema": {"type": "string"},
    "description": "A language such as `de`, or several by commas. `title` is then translated where it can be.",
}


class _Route(NamedTuple):
    name: str
    takes: Any
    status: int
    gives: Any
    access: Access


class Results(msgspec.Struct, Generic[T]):
    results: list[T]


class PagedResults(msgspec.Struct, Generic[T]):
    """Send `next` as `cursor` to get the following page. It is null on the last."""

    results: list[T]
    next: str | None


class Receipt(msgspec.Struct):
    """The events are durable in the log. Send `receipt` as `after` to get an answer that counts them."""

    accepted: int
    receipt: str
    dropped: int = 0  # since they are dated before their user was erased or merged into another


class _JsonResponse(Response):
    def get_wsgi_headers(self, environ: WSGIEnvironment) -> Headers:
        """Werkzeug would copy and check them all again, and find nothing to change."""
        return self.headers if self.status_code == 200 else super().get_wsgi_headers(environ)


def json_response(value: object, status: int = 200) -> Response:
    return _JsonResponse(encode_json(value), status, content_type="application/json")


def install(app: APIFlask) -> None:
    app.config.update(
        OPENAPI_VERSION="3.1.0",
        AUTO_200_RESPONSE=False,
        AUTO_404_RESPONSE=False,
        AUTO_SERVERS=False,
        HTTP_ERROR_SCHEMA=_ERROR,
        VALIDATION_ERROR_SCHEMA=_ERROR,
        SECURITY_SCHEMES={
            "key": {
                "type": "http",
                "scheme": "bearer",
                "description": "Needed once the site has any key. See `x-scope`.",
            }
        },
    )
    app.spec_processor(_describe_routes)
    needs("open")(app.view_functions["openapi.spec"])


def documented(
    blueprint: APIBlueprint,
    gives: Any,
    *,
    status: int = 200,
    takes: Any = None,
    access: Access = "public",
    errors: Sequence[int] = (),
) -> Callable[[View], View]:
    """It also says who may use the route. `errors` are those beyond what its access and its body can cause."""
    statuses = {status, *errors, *([] if access == "open" else _USUAL_ERRORS), *(_BODY_ERRORS if takes else [])}
    is_keyed = access not in ("open", "public")

    def describe(view: View) -> View:
        own = _Route(view.__name__, takes, status, gives, access)
        security = "key" if is_keyed else None
        described = blueprint.doc(responses=sorted(statuses), security=security, extensions={_OWN: own})
        return needs(access)(described(_refusing_other_parameters(view, gives)))

    return describe


@cache
def _has_titles(answer_type: Any) -> bool:
    """A route that gives such an answer takes `lang`."""
    _, named = msgspec.json.schema_components([answer_type])
    return any("title" in schema.get("properties", ()) for schema in named.values())


def _refusing_other_parameters(view: View, gives: Any) -> View:
    """A view's own are its argument `asked`. The storefront's routes, outside /api, take any."""

    @wraps(view)
    def checked(**arguments: Any) -> Any:
        if request.query_string and request.path.startswith("/api/"):
            shared = {"after": takes_receipt(), "lang": _has_titles(gives)}
            arguments.get("asked", Parameters).refuse_others(*filter(shared.get, shared))
        return view(**arguments)

    return cast(View, checked)


def _describe_routes(spec: Any) -> Any:
    def content(body_type: Any) -> dict[str, Any]:
        [schema], named = msgspec.json.schema_components([body_type], ref_template="#/components/schemas/{name}")
        spec["components"]["schemas"].update(named)
        return {"application/json": {"schema": schema}}

    for path, operations in spec["paths"].items():
        for method, operation in operations.items():
            name, takes, status, gives, access = operation.pop(_OWN)
            responses = operation["responses"]
            # A view that takes two methods is named for one of them.
            operation["operationId"] = f"{method}_{name[4:]}" if name.startswith("put_") else name
            if operation.get("security"):
                operation["x-scope"] = access
            if access == "public" and method == "get":
                responses["304"] = {"description": "The answer is still that of the ETag in If-None-Match."}
            if method == "get" and path.startswith("/api/"):
                operation["parameters"] = [*operation.get("parameters", ()), _AFTER]
            if _has_titles(gives):
                operation["parameters"] = [*operation.get("parameters", ()), _LANG]
            if gives is None:
                responses[str(status)].pop("content", None)
            else:
                responses[str(status)]["content"] = content(gives)
            if takes:
                operation["requestBody"] = {"required": True, "content": content(takes)}
    spec["servers"] = [{"url": request.script_root or "/"}]
    return spec
