"""What the buttons beside an alert on the dashboard do."""

from apiflask import APIBlueprint, APIFlask
from flask import request
from flask.typing import ResponseReturnValue

from reelrank.domain.errors import InvalidValue
from reelrank.monitoring.exclusions import exclude_alert, spare_accounts, undo_exclusion
from reelrank.webapp.auth.access import needs
from reelrank.webapp.backend import backend
from reelrank.webapp.pages.forms import back_to_dashboard

blueprint = APIBlueprint("abuse", __name__, enable_openapi=False)


def install(app: APIFlask) -> None:
    app.register_blueprint(blueprint)


@blueprint.post("/dashboard/alerts")
@needs("operator")
def act_on_alert() -> ResponseReturnValue:
    database, action, key = backend().database, request.form.get("action"), request.form.get("alert", "")
    if action == "exclude":
        if (shown := request.form.get("shown", type=int)) is not None and shown < 1:
            raise InvalidValue("shown", "must be at least 1")
        exclude_alert(database, key, shown=shown)
    elif action == "undo":
        undo_exclusion(database, key)
    elif action in ("spare", "unspare"):
        spare_accounts(database, key, [request.form.get("account", "")], is_spared=action == "spare")
        return back_to_dashboard(f"account-{request.form.get('row', 0, type=int)}")
    else:
        raise InvalidValue("action", "must be exclude, undo, spare or unspare")
    return back_to_dashboard(f"alert-{key}")
