"""/dashboard: the page and its data."""

from importlib.util import find_spec
from pathlib import Path

from apiflask import APIBlueprint, APIFlask
from flask import Response, render_template, request, send_file
from werkzeug.exceptions import NotFound

from reelrank.domain.errors import InvalidValue
from reelrank.domain.times import describe_duration, format_timestamp, parse_timestamp
from reelrank.features.dashboard import metrics
from reelrank.features.dashboard.history import SPANS
from reelrank.features.dashboard.overview import overview
from reelrank.features.dashboard.request_counts import count_requests
from reelrank.webapp.access import needs
from reelrank.webapp.backend import backend
from reelrank.webapp.headers import POLICY
from reelrank.webapp.responses import json_response
from reelrank.webapp.routing import add_json_paths

blueprint = APIBlueprint("dashboard", __name__, url_prefix="/dashboard", enable_openapi=False)

# Plotly styles what it draws inline. Scripts stay as restricted as on every other page.
_POLICY = POLICY.replace("style-src 'self'", "style-src 'self' 'unsafe-inline'")


def install(app: APIFlask) -> None:
    count_requests(app, backend().runtime.home)
    add_json_paths(app, "/metrics")
    app.register_blueprint(metrics.blueprint)
    app.register_blueprint(blueprint)
    app.add_url_rule("/static/plotly.min.js", "plotly", app.doc(hide=True)(_plotly))
    app.jinja_env.filters.update(duration=describe_duration, moment=_moment)


@blueprint.get("")
@needs("operator")
def show() -> Response:
    page = render_template("dashboard/page.html", shown=overview(backend().runtime, _span()), spans=SPANS)
    return Response(page, headers={"Content-Security-Policy": _POLICY})


@blueprint.get("/data")
@needs("operator")
def data() -> Response:
    return json_response(overview(backend().runtime, _span()))


def _span() -> str:
    if (span := request.args.get("span", "hour")) not in SPANS:
        raise InvalidValue("span", f"must be one of {', '.join(SPANS)}")
    return span


@needs("open")
def _plotly() -> Response:
    """Found without importing Plotly, of which only this file is used."""
    if not ((package := find_spec("plotly")) and package.origin):
        raise NotFound("The charts need Plotly. Run `pip install plotly`.")
    return send_file(Path(package.origin).parent / "package_data" / "plotly.min.js")


def _moment(time: int | str) -> str:
    time_ms = parse_timestamp(time) if isinstance(time, str) else time
    return format_timestamp(time_ms)[:16].replace("T", " ")
