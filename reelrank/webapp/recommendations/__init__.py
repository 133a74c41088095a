"""Recommendations and similar movies, as routes and pages."""

from apiflask import APIFlask


def install(app: APIFlask) -> None:
    pass
