"""What the buttons beside an alert on the dashboard do."""

from apiflask import APIBlueprint, APIFlask
from flask import request
from flask.typing import ResponseReturnValue

from reelrank.domain.errors import InvalidValue
from reelrank.monitoring.exclusions import exclude_alert, undo_exclusion
from reelrank.webapp.auth.access import needs
from reelrank.webapp.backend import backend
from reelrank.webapp.pages.forms import back_to_dashboard

blueprint = APIBlueprint("abuse", __name__, enable_openapi=False)


def install(app: APIFlask) -> None:
    app.register_blueprint(blueprint)


@blueprint.post("/dashboard/alerts")
@needs("operator")
def act_on_alert() -> ResponseReturnValue:
    action, key = request.form.get("action"), request.form.get("alert", "")
    if action == "exclude":
        exclude_alert(backend().database, key)
    elif action == "undo":
        undo_exclusion(backend().database, key)
    else:
        raise InvalidValue("action", "must be exclude or undo")
    return back_to_dashboard("alerts")
