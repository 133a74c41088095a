"""Recommendations and similar movies, as routes and pages."""

from apiflask import APIFlask
from threadpoolctl import threadpool_limits

from reelrank.features.recommend.routes import api, pages
from reelrank.features.recommend.routes.lists import Lists


def install(app: APIFlask) -> None:
    threadpool_limits(1, "blas")  # a request's matrices are small, and the other cores have requests of their own
    app.extensions["recommendations"] = Lists(app.extensions["reelrank"])
    app.jinja_env.globals.update(similar_movies=pages.similar_movies)
    app.register_blueprint(api.blueprint)
    app.register_blueprint(pages.blueprint)
