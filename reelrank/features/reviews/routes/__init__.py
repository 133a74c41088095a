"""Written reviews: the storefront API and the pages."""

from apiflask import APIFlask

from reelrank.features.reviews.authors import Authors
from reelrank.features.reviews.routes import api, moderation, movie_page, storefronts
from reelrank.webapp.backend import backend
from reelrank.webapp.routing import add_json_paths


def install(app: APIFlask) -> None:
    app.extensions["review_authors"] = Authors(backend().database)
    add_json_paths(app, "/reviews/")
    storefronts.install(app)
    for routes in api, movie_page, moderation:
        app.register_blueprint(routes.blueprint)
