"""The operator's dashboard and the metrics."""

from apiflask import APIFlask

from reelrank.features.dashboard import measuring, metrics, routes


def install(app: APIFlask) -> None:
    measuring.install(app)
    routes.install(app)
    app.register_blueprint(metrics.blueprint)
