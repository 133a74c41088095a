"""The application factory."""

from apiflask import APIFlask

from reelrank import __version__
from reelrank.runtime import Runtime
from reelrank.webapp import assets, errors, headers, responses, routing, visitors
from reelrank.webapp.api import health, movies, rankings, ratings, watches
from reelrank.webapp.backend import Backend
from reelrank.webapp.pages import layout, movie_rankings, movie_ratings

MAX_BODY_BYTES = 4 << 20


def build_app(runtime: Runtime) -> APIFlask:
    app = APIFlask("reelrank.webapp", title="reelrank", version=__version__, docs_path=None)
    app.config.update(MAX_CONTENT_LENGTH=MAX_BODY_BYTES, VALIDATION_ERROR_STATUS_CODE=400)
    app.extensions["reelrank"] = Backend(runtime)
    visitors.install(app, runtime.home)
    assets.install(app, [feature.package for feature in runtime.features])
    layout.install(app, runtime.features)
    for concern in routing, errors, headers, responses:
        concern.install(app)
    for routes in movies, rankings, ratings, watches, health, movie_ratings, movie_rankings:
        app.register_blueprint(routes.blueprint)
    with app.app_context():
        for feature in runtime.features:
            feature.routes(app)
    return app
