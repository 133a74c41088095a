"""What search engines read: the sitemap, robots.txt, and a movie in the terms of schema.org."""

from itertools import compress
from typing import Any
from urllib.parse import quote_plus

from apiflask import APIBlueprint, APIFlask
from flask import Response, render_template, url_for
from werkzeug.exceptions import NotFound

from reelrank.domain.scale import Scale
from reelrank.webapp.auth.access import limit_api_read, needs
from reelrank.webapp.backend import backend, live_view, public_address
from reelrank.webapp.movies import MovieDetails

blueprint = APIBlueprint("seo", __name__, enable_openapi=False)

MOST_ADDRESSES = 50_000  # in one file, by sitemaps.org

_PAGES = "movie_ratings.show", "movie_rankings.show"

_SCHEMA_TYPES = {"movie": "Movie", "series": "TVSeries", "episode": "TVEpisode"}
_CAST = 10  # as many as the page names


def install(app: APIFlask) -> None:
    app.register_blueprint(blueprint)
    app.add_template_global(public_address)
    app.add_template_global(structured_data)
    app.jinja_env.globals["is_public"] = backend().settings.public_reads


@blueprint.before_request
def refuse_if_private() -> None:
    if not backend().settings.public_reads:
        raise NotFound("A private site has no sitemap and no robots.txt.")


@blueprint.get("/robots.txt")
@needs("open")
def robots() -> Response:
    return Response(render_template("seo/robots.txt"), mimetype="text/plain")


@blueprint.get("/sitemap.xml")
@blueprint.get("/sitemap-<int:part>.xml")
@needs("open")
def sitemap(part: int | None = None) -> Response:
    """Every address if one file can hold them, and otherwise the index of the parts."""
    limit_api_read("sitemaps")
    fields = live_view().fields()
    movie_ids = list(compress(fields.places, fields.is_listed.tolist()))
    starts = range(-len(_PAGES), len(movie_ids), MOST_ADDRESSES)  # the pages come before the first movie
    if part is None and len(starts) > 1:
        text = render_template("seo/sitemap_index.xml", parts=range(1, len(starts) + 1))
    elif (part := 1 if part is None else part) in range(1, len(starts) + 1):
        start = starts[part - 1]
        pages = [public_address(url_for(page)) for page in _PAGES if part == 1]
        shown = map(quote_plus, sorted(movie_ids)[max(0, start) : start + MOST_ADDRESSES])
        text = render_template("seo/sitemap.xml", pages=pages, quoted_ids=shown)
    else:
        raise NotFound("The sitemap has no such part.")
    return Response(text, mimetype="application/xml")


def structured_data(movie: MovieDetails, scale: Scale, address: str, shown_average: str | None) -> dict[str, Any]:
    """It holds only what the page shows too, as search engines require."""
    rating = shown_average and {
        "@type": "AggregateRating",
        "ratingValue": float(shown_average),
        "ratingCount": movie.count,
        "worstRating": scale.minimum,
        "bestRating": scale.maximum,
    }
    properties = {
        "@context": "https://schema.org",
        "@type": _SCHEMA_TYPES.get(movie.type, "CreativeWork"),
        "url": address,
        "name": movie.title,
        "description": movie.overview,
        "image": movie.poster_url,
        "genre": movie.genres,
        "datePublished": movie.release_date or (movie.year and f"{movie.year:04d}"),
        "duration": movie.runtime and f"PT{movie.runtime}M",
        "director": _people(movie.directors),
        "actor": _people(movie.cast[:_CAST]),
        "sameAs": movie.imdb_id and f"https://www.imdb.com/title/{movie.imdb_id}/",
        "aggregateRating": rating,
    }
    return {name: value for name, value in properties.items() if value}


def _people(names: list[str]) -> list[dict[str, str]]:
    return [{"@type": "Person", "name": name} for name in names]
