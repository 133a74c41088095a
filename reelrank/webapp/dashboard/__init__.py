"""The operator's dashboard and the metrics."""

from apiflask import APIFlask


def install(app: APIFlask) -> None:
    pass
