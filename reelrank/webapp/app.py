"""The application factory."""

from apiflask import APIFlask

from reelrank import __version__
from reelrank.features import dashboard
from reelrank.features.recommend import routes as recommendations
from reelrank.features.reviews import routes as reviews
from reelrank.settings import Settings
from reelrank.webapp import assets, errors, headers, routing, shortcut, visitors
from reelrank.webapp import responses as openapi
from reelrank.webapp.api import health, movies, rankings, ratings, watches
from reelrank.webapp.backend import Backend
from reelrank.webapp.pages import layout, movie_rankings, movie_ratings

MAX_BODY_BYTES = 4 << 20


def create_app(settings: Settings) -> APIFlask:
    """Call this after any fork: the app holds connections."""
    app = APIFlask("reelrank.webapp", title="reelrank", version=__version__, docs_path=None)
    app.config.update(MAX_CONTENT_LENGTH=MAX_BODY_BYTES, VALIDATION_ERROR_STATUS_CODE=400)
    app.extensions["reelrank"] = backend = Backend(settings)
    assets.install(
        app,
        [
            "reelrank.features.dashboard",
            "reelrank.features.recommend",
            "reelrank.features.reviews",
        ],
    )
    visitors.install(app, backend.master.home)
    for concern in shortcut, routing, errors, headers, openapi, layout, recommendations, reviews, dashboard:
        concern.install(app)
    for feature in movies, rankings, ratings, watches, health, movie_ratings, movie_rankings:
        app.register_blueprint(feature.blueprint)
    return app
