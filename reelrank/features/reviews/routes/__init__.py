"""Written reviews: the storefront API and the pages."""

from apiflask import APIFlask

from reelrank.features.reviews.routes import api, moderation, movie_page, storefronts


def install(app: APIFlask) -> None:
    storefronts.install(app)
    for feature in api, movie_page, moderation:
        app.register_blueprint(feature.blueprint)
