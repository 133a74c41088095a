"""What every template can use, with the site's own logo and accent colour."""

import re
import zlib
from collections.abc import Sequence
from datetime import date

from apiflask import APIBlueprint
from flask import Flask, Response, current_app, g, send_file
from flask.typing import ResponseReturnValue
from flask_wtf.csrf import generate_csrf  # type: ignore[import-untyped]

from reelrank.domain.errors import Unavailable
from reelrank.domain.movies import Movie
from reelrank.domain.scale import MICRO
from reelrank.feature import Feature
from reelrank.serving.queries import LiveView
from reelrank.serving.schema.movie_rows import ALL_GENRES
from reelrank.settings import LookSettings
from reelrank.webapp.auth.access import needs
from reelrank.webapp.auth.visitors import signed_in_member
from reelrank.webapp.backend import backend, live_view
from reelrank.webapp.pages.forms import page_numbers
from reelrank.webapp.pages.rendering import address, remembered

_TINTS = 8  # as many as site.css defines
_LINKS = {"movie_ratings.show": "Ratings", "movie_rankings.show": "Rankings"}

blueprint = APIBlueprint("look", __name__, url_prefix="/static/site", enable_openapi=False)

# Its lightness is bounded, so that links can be read on both the light and the dark page.
_ACCENT = """
:root {{ --gold: {0}; --accent: oklch(from {0} min(l, 0.48) c h); }}
@media (prefers-color-scheme: dark) {{
  :root {{ --gold: oklch(from {0} max(l, 0.7) c h); --accent: oklch(from {0} max(l, 0.8) c h); }}
}}
"""


def install(app: Flask, features: Sequence[Feature], look: LookSettings) -> None:
    def panels(place: str) -> list[str]:
        return [feature.panels[place] for feature in features if place in feature.panels]

    links = _LINKS | {endpoint: label for feature in features for endpoint, label in feature.links.items()}
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    app.jinja_env.globals.update(panels=panels, links=links, ALL_GENRES=ALL_GENRES, csrf_token=generate_csrf)
    app.jinja_env.globals.update(url_for=address, remembered=remembered)
    app.jinja_env.globals.update(signed_in_member=signed_in_member, page_numbers=page_numbers)
    app.jinja_env.globals.update(
        site_name=look.site_name, has_logo=bool(look.site_logo), has_accent=bool(look.accent_colour)
    )
    app.add_template_global(_has_generated_ratings, "has_generated_ratings")
    app.jinja_env.filters.update(
        votes=lambda count: f"{count:,} vote{'' if count == 1 else 's'}",
        compact=_compact,
        rating=lambda rating: f"{rating:g}",
        score=_two_places,
        released=_released,
        plural=_plural,
        spaced=lambda field: field.replace("_", " "),
        tint=lambda movie_id: zlib.crc32(movie_id.encode()) % _TINTS,
    )


def page_view() -> LiveView:
    """One view for the whole of a page."""
    if "view" not in g:
        g.view = None  # so that the error page does not wait for a dead store a second time
        g.view = live_view()
    view: LiveView | None = g.view
    if view is None:
        raise Unavailable("store", "The store did not answer.")
    return view


def _has_generated_ratings() -> bool:
    try:
        return page_view().generation.has_generated_ratings
    except Unavailable:
        return False


def _two_places(score: float) -> str:
    """Halves up, from a score that is exact to a millionth. Formatting a float would take 4.225 down."""
    return f"{(round(score * MICRO) + 5000) // 10_000 / 100:.2f}"


def _released(movie: Movie) -> str:
    day = movie.release_date and date.fromisoformat(movie.release_date)
    return f"{day.day} {day:%b %Y}" if day else str(movie.year or "")


def _plural(noun: str) -> str:
    """Of a type, such as `episode`, `series` or `documentary`."""
    return noun if noun.endswith("s") else re.sub(r"(?<=[^aeiou])y$", "ie", noun) + "s"


def _compact(count: int) -> str:
    """Short enough to stand on a bar of the chart on a phone."""
    if count < 1000:
        return str(count)
    return f"{count / 1000:.3g}k" if count < 999_500 else f"{count / 1e6:.3g}M"


@blueprint.get("/logo")
@needs("open")
def logo() -> ResponseReturnValue:
    own = backend().settings.site_logo
    return send_file(own.resolve()) if own else current_app.send_static_file("logo.svg")


@blueprint.get("/accent.css")
@needs("open")
def accent() -> Response:
    colour = backend().settings.accent_colour
    return Response(_ACCENT.format(colour) if colour else "", mimetype="text/css")
