"""Editing the catalogue: the API and the editors' pages."""

from apiflask import APIFlask

from reelrank.features.editing.routes import api, pages


def install(app: APIFlask) -> None:
    for routes in api, pages:
        app.register_blueprint(routes.blueprint)
