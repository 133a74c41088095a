"""Members: the API for the site's back end, and the pages that sign them in and out."""

from apiflask import APIFlask

from reelrank.features.members.routes import api, lists, sign_in


def install(app: APIFlask) -> None:
    for routes in api, lists, sign_in:
        app.register_blueprint(routes.blueprint)
