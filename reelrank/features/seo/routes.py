"""The sitemap and robots.txt. A private site has neither."""

from itertools import compress
from urllib.parse import quote_plus

from apiflask import APIBlueprint, APIFlask
from flask import Response, render_template, url_for
from werkzeug.exceptions import NotFound

from reelrank.features.seo.structured_data import structured_data
from reelrank.webapp.auth.access import limit_api_read, needs
from reelrank.webapp.backend import backend, live_view, public_address

blueprint = APIBlueprint("seo", __name__, enable_openapi=False)

MOST_ADDRESSES = 50_000  # in one file, by sitemaps.org

_PAGES = "movie_ratings.show", "movie_rankings.show"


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
