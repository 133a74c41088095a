"""The site's own logo and accent colour."""

from apiflask import APIBlueprint
from flask import Response, current_app, send_file
from flask.typing import ResponseReturnValue

from reelrank.webapp.auth.access import needs
from reelrank.webapp.backend import backend

blueprint = APIBlueprint("look", __name__, url_prefix="/static/site", enable_openapi=False)

# Its lightness is bounded, so that links can be read on both the light and the dark page.
_ACCENT = """
:root {{ --gold: {0}; --accent: oklch(from {0} min(l, 0.48) c h); }}
@media (prefers-color-scheme: dark) {{
  :root {{ --gold: oklch(from {0} max(l, 0.7) c h); --accent: oklch(from {0} max(l, 0.8) c h); }}
}}
"""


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
