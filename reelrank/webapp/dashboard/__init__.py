"""The operator's dashboard and the metrics."""

from apiflask import APIFlask

from reelrank.webapp.dashboard import measuring, metrics, page


def install(app: APIFlask) -> None:
    measuring.install(app)
    page.install(app)
    app.register_blueprint(metrics.blueprint)
