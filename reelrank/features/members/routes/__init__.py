"""Members: the API for the site's back end, their own page, and signing in and out."""

from apiflask import APIFlask

from reelrank.features.members.routes import api, lists, me, sign_in, upload
from reelrank.webapp.api.events import take_records
from reelrank.webapp.backend import backend
from reelrank.webapp.request.clients import RateLimit


def install(app: APIFlask) -> None:
    app.extensions["upload_rows"] = RateLimit(backend().runtime.home.upload_counts, "day")
    take_records(app, "ban", api.BANS)
    for routes in api, lists, me, sign_in, upload:
        app.register_blueprint(routes.blueprint)
