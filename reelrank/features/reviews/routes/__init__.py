"""Written reviews: the storefront API and the pages."""

from apiflask import APIFlask

from reelrank.features.reviews.authors import Authors
from reelrank.features.reviews.routes import api, moderation, movie_page
from reelrank.features.reviews.routes.callers import review_settings
from reelrank.features.reviews.rules import MAX_LENGTHS
from reelrank.webapp.backend import backend
from reelrank.webapp.request.routing import add_json_paths
from reelrank.webapp.response.headers import allow_origins


def install(app: APIFlask) -> None:
    app.extensions["review_authors"] = Authors(backend().database)
    app.jinja_env.globals.update(REVIEW_LENGTHS=MAX_LENGTHS)
    add_json_paths(app, "/reviews/")
    allow_origins(app, "/reviews", review_settings().review_origins)
    for routes in api, movie_page, moderation:
        app.register_blueprint(routes.blueprint)
