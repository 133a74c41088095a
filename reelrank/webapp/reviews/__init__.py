"""Written reviews: the storefront API and the pages."""

from apiflask import APIFlask


def install(app: APIFlask) -> None:
    pass
