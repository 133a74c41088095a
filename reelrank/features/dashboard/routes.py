"""/dashboard: the page and its data."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from apiflask import APIBlueprint, APIFlask
from flask import Response, render_template, request, send_file
from flask.typing import ResponseReturnValue
from markupsafe import Markup, escape
from werkzeug.exceptions import NotFound

from reelrank.domain.errors import InvalidValue
from reelrank.domain.times import DAY_MS, describe_duration, describe_moment, now_ms
from reelrank.domain.wording import counted
from reelrank.features.dashboard import metrics
from reelrank.features.dashboard.alert_list import alert_with_accounts
from reelrank.features.dashboard.overview import overview
from reelrank.features.dashboard.request_counts import count_requests
from reelrank.features.dashboard.samples import SPANS
from reelrank.monitoring.alerts import close_alerts, dismiss_alert
from reelrank.system.disk import describe_size
from reelrank.webapp.auth.access import caller_name, has_keys, needs
from reelrank.webapp.backend import backend
from reelrank.webapp.pages.forms import back_to_dashboard
from reelrank.webapp.request.routing import add_json_paths
from reelrank.webapp.response.headers import POLICY
from reelrank.webapp.response.json_answers import json_response

blueprint = APIBlueprint("dashboard", __name__, url_prefix="/dashboard", enable_openapi=False)

# Plotly styles what it draws inline. Scripts stay as restricted as on every other page.
_POLICY = POLICY.replace("style-src 'self'", "style-src 'self' 'unsafe-inline'")


def install(app: APIFlask) -> None:
    count_requests(app, backend().runtime.home)
    add_json_paths(app, "/metrics")
    app.register_blueprint(metrics.blueprint)
    app.register_blueprint(blueprint)
    app.add_url_rule("/static/plotly.min.js", "plotly", app.doc(hide=True)(_plotly))
    app.jinja_env.filters.update(duration=describe_duration, moment=_moment, size=describe_size, commands=_commands)
    app.jinja_env.filters.update(counted=counted, second=describe_moment)


@blueprint.get("")
@needs("operator")
def show() -> Response:
    """With `alert`, that one and its accounts."""
    runtime, operator = backend().runtime, caller_name() if has_keys() else None
    if key := request.args.get("alert"):
        problems = [problem.as_json() for problem in runtime.health.full().problems]
        shown = alert_with_accounts(runtime.database, runtime.queries, key, _page()) | {"problems": problems}
        page = render_template("dashboard/alert.html", shown=shown, operator=operator)
    else:
        page = render_template("dashboard/page.html", shown=_overview(), spans=SPANS, operator=operator)
    return Response(page, headers={"Content-Security-Policy": _POLICY})


@blueprint.get("/data")
@needs("operator")
def data() -> Response:
    return json_response(_overview())


@blueprint.post("/dismissals")
@needs("operator")
def dismiss() -> ResponseReturnValue:
    """One alert or all, as the page showed them. What came after the page stays open."""
    key, shown_ms = request.form.get("alert"), request.form.get("shown_ms", type=int)
    if shown_ms is not None and not 0 < shown_ms <= now_ms() + DAY_MS:
        raise InvalidValue("shown_ms", "must be when the page was shown")
    if key:
        dismiss_alert(backend().database, key, seen_ms=shown_ms)
    elif shown_ms:
        close_alerts(backend().database, seen_ms=shown_ms)
    else:
        raise InvalidValue("alert", "must name the alert to dismiss")
    return back_to_dashboard("alerts")


def _overview() -> dict[str, Any]:
    if (span := request.args.get("span", "hour")) not in SPANS:
        raise InvalidValue("span", f"must be one of {', '.join(SPANS)}")
    return overview(backend().runtime, span, _page())


def _page() -> int:
    return max(1, request.args.get("page", 1, type=int))


@needs("open")
def _plotly() -> Response:
    """Found without importing Plotly, of which only this file is used."""
    if not ((package := find_spec("plotly")) and package.origin):
        raise NotFound("The charts need Plotly. Run `pip install plotly`.")
    return send_file(Path(package.origin).parent / "package_data" / "plotly.min.js")


def _moment(time: int | str) -> str:
    return describe_moment(time)[:16]


def _commands(text: str) -> Markup:
    return Markup(re.sub("`(reelrank [^`]+)`", r"<code>\1</code>", str(escape(text))))
