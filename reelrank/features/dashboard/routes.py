"""/dashboard: the page, its data, and the action on an alert."""

from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from apiflask import APIBlueprint, APIFlask
from flask import Response, redirect, render_template, request, send_file, url_for
from werkzeug.exceptions import NotFound
from werkzeug.wrappers import Response as Redirect

from reelrank.domain.errors import InvalidValue
from reelrank.domain.times import describe_duration, format_timestamp, parse_timestamp
from reelrank.features.dashboard import measuring, metrics
from reelrank.features.dashboard.history import SPANS
from reelrank.features.dashboard.overview import overview
from reelrank.monitoring.exclusions import exclude_alert, undo_exclusion
from reelrank.webapp.access import require_operator
from reelrank.webapp.backend import backend
from reelrank.webapp.responses import json_response
from reelrank.webapp.routing import add_json_paths

blueprint = APIBlueprint("dashboard", __name__, url_prefix="/dashboard", enable_openapi=False)
blueprint.before_request(require_operator)


def install(app: APIFlask) -> None:
    measuring.install(app)
    add_json_paths(app, "/metrics")
    app.register_blueprint(metrics.blueprint)
    app.register_blueprint(blueprint)
    app.add_url_rule("/static/plotly.min.js", "plotly", app.doc(hide=True)(_plotly))
    app.jinja_env.filters.update(duration=describe_duration, moment=_moment)
    respond = app.wsgi_app

    def respond_with_inline_styles_allowed(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if environ["PATH_INFO"] != blueprint.url_prefix:
            return respond(environ, start_response)

        def start(status: str, headers: list[tuple[str, str]], *exc_info: Any) -> Any:
            return start_response(status, list(map(_allowing_inline_styles, headers)), *exc_info)

        return respond(environ, start)

    app.wsgi_app = respond_with_inline_styles_allowed  # type: ignore[method-assign]


@blueprint.get("")
def show() -> str:
    return render_template("dashboard/page.html", shown=overview(backend().runtime, _span()), spans=SPANS)


@blueprint.get("/data")
def data() -> Response:
    return json_response(overview(backend().runtime, _span()))


@blueprint.post("/alerts")
def act_on_alert() -> Redirect:
    action, key = request.form.get("action"), request.form.get("alert", "")
    if action == "exclude":
        exclude_alert(backend().database, key)
    elif action == "undo":
        undo_exclusion(backend().database, key)
    else:
        raise InvalidValue("action", "must be exclude or undo")
    return redirect(url_for(".show", _anchor="alerts"), 303)


def _span() -> str:
    if (span := request.args.get("span", "hour")) not in SPANS:
        raise InvalidValue("span", f"must be one of {', '.join(SPANS)}")
    return span


def _plotly() -> Response:
    """Found without importing Plotly, of which only this file is used."""
    if not ((package := find_spec("plotly")) and package.origin):
        raise NotFound("The charts need Plotly. Run `pip install plotly`.")
    return send_file(Path(package.origin).parent / "package_data" / "plotly.min.js")


def _allowing_inline_styles(header: tuple[str, str]) -> tuple[str, str]:
    """Plotly styles what it draws inline. Scripts stay as restricted as on every other page."""
    name, value = header
    if name == "Content-Security-Policy":
        return name, value.replace("style-src 'self'", "style-src 'self' 'unsafe-inline'")
    return header


def _moment(time: int | str) -> str:
    time_ms = parse_timestamp(time) if isinstance(time, str) else time
    return format_timestamp(time_ms)[:16].replace("T", " ")
