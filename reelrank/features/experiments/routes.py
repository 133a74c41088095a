"""What the buttons on an experiment's card do."""

from apiflask import APIBlueprint, APIFlask
from flask import request
from flask.typing import ResponseReturnValue

from reelrank.domain.errors import InvalidValue
from reelrank.features.experiments.parts import open_evaluator
from reelrank.webapp.auth.access import needs
from reelrank.webapp.backend import backend
from reelrank.webapp.pages.forms import back_to_dashboard

blueprint = APIBlueprint("experiments", __name__, enable_openapi=False)


def install(app: APIFlask) -> None:
    app.register_blueprint(blueprint)


@blueprint.post("/dashboard/experiments")
@needs("operator")
def act_on_experiment() -> ResponseReturnValue:
    """A second click changes nothing."""
    action, name = request.form.get("action"), request.form.get("experiment", "")
    if action not in ("stop", "promote"):
        raise InvalidValue("action", "must be stop or promote")
    evaluator = open_evaluator(backend().runtime)
    if action == "promote":
        evaluator.promote_winner(name, request.form.get("winner", ""))
    elif evaluator.experiments.find(name).status == "running":
        evaluator.stop(name)
    return back_to_dashboard(f"experiment-{name}")
