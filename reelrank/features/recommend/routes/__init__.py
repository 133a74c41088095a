"""Recommendations and similar movies, as routes and pages."""

from apiflask import APIFlask
from threadpoolctl import threadpool_limits

from reelrank.features.recommend import IMPRESSIONS
from reelrank.features.recommend.impressions.log import ImpressionLog
from reelrank.features.recommend.parts import open_recommender, open_traffic_split
from reelrank.features.recommend.routes import api, pages, predictions
from reelrank.features.recommend.routes.serving import Lists
from reelrank.webapp.backend import backend
from reelrank.webapp.request.routing import add_json_paths


def install(app: APIFlask) -> None:
    threadpool_limits(1, "blas")  # a request's matrices are small, and the other cores have requests of their own
    runtime = backend().runtime
    impression_log = ImpressionLog(runtime.topic(IMPRESSIONS))
    app.extensions["recommendations"] = Lists(open_recommender(runtime), impression_log, open_traffic_split(runtime))
    add_json_paths(app, "/recommend/")
    app.register_blueprint(api.blueprint)
    app.register_blueprint(pages.blueprint)
    app.register_blueprint(predictions.blueprint)
