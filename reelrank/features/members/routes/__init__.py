"""Members: the API for the site's back end, their own page, and signing in and out."""

from apiflask import APIFlask

from reelrank.features.members.routes import api, lists, me, sign_in, upload


def install(app: APIFlask) -> None:
    for routes in api, lists, me, sign_in, upload:
        app.register_blueprint(routes.blueprint)
