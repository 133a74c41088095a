"""Editing the catalogue: the API and the editors' pages."""

from apiflask import APIFlask

from reelrank.features.editing.routes import api, pages
from reelrank.webapp.api.events import take_records


def install(app: APIFlask) -> None:
    take_records(app, "edit", api.EDITS)
    for routes in api, pages:
        app.register_blueprint(routes.blueprint)
