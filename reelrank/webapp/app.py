"""The Flask app: the core's routes, templates and static files, and then each feature's."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from apiflask import APIFlask
from flask import Response, send_from_directory
from jinja2 import FileSystemLoader
from werkzeug.security import safe_join

from reelrank import __version__
from reelrank.runtime import Runtime
from reelrank.webapp import errors, headers, responses, routing, visitors
from reelrank.webapp.api import health
from reelrank.webapp.api.movies import movies_api, rankings_api
from reelrank.webapp.api.ratings import ratings_api, watches_api
from reelrank.webapp.backend import Backend
from reelrank.webapp.pages import layout, movie_rankings, movie_ratings

MAX_BODY_BYTES = 4 << 20


def build_app(runtime: Runtime) -> APIFlask:
    app = APIFlask("reelrank.webapp", title="reelrank", version=__version__, docs_path=None)
    app.config.update(MAX_CONTENT_LENGTH=MAX_BODY_BYTES, VALIDATION_ERROR_STATUS_CODE=400)
    app.extensions["reelrank"] = Backend(runtime)
    visitors.install(app, visitors.signing_secret(runtime.database, runtime.home))
    _find_assets(app, [feature.package for feature in runtime.features])
    layout.install(app, runtime.features)
    for concern in routing, errors, headers, responses:
        concern.install(app)
    pages = movie_ratings.blueprint, movie_rankings.blueprint
    for blueprint in movies_api, rankings_api, ratings_api, watches_api, health.blueprint, *pages:
        app.register_blueprint(blueprint)
    with app.app_context():
        for feature in runtime.features:
            feature.routes(app)
    return app


def _find_assets(app: APIFlask, packages: Sequence[str]) -> None:
    """A template has the same name, and a static file the same address, whichever of the packages holds it."""
    folders = [Path(str(files(package))) for package in (app.import_name, *packages)]
    app.jinja_loader = FileSystemLoader([folder / "templates" for folder in folders])
    statics = [str(folder / "static") for folder in folders]

    def static(filename: str) -> Response:
        holders = (folder for folder in statics if Path(safe_join(folder, filename) or "").is_file())
        return send_from_directory(next(holders, statics[0]), filename)

    app.view_functions["static"] = static
