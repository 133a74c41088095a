"""The Flask app: the core's routes, templates and static files, and then each feature's."""

from collections.abc import Sequence
from functools import lru_cache
from importlib.resources import files
from pathlib import Path

from apiflask import APIFlask
from flask import Response, send_from_directory
from jinja2 import FileSystemLoader
from werkzeug.security import safe_join

from reelrank import __version__
from reelrank.runtime import Runtime
from reelrank.system.network import take_proxies_from_environment_alone
from reelrank.webapp import receipts
from reelrank.webapp.api import health
from reelrank.webapp.api.changes import changes_api
from reelrank.webapp.api.events import events_api
from reelrank.webapp.api.movies import movies_api, rankings_api, segments_api
from reelrank.webapp.api.ratings import ratings_api
from reelrank.webapp.api.watches import watches_api
from reelrank.webapp.auth import access, visitors
from reelrank.webapp.auth.api_keys import KeyRing
from reelrank.webapp.auth.sessions import Sessions
from reelrank.webapp.backend import Backend
from reelrank.webapp.pages import layout, movie_rankings, movie_ratings, rendering
from reelrank.webapp.request import languages, routing
from reelrank.webapp.response import access_log, errors, headers, json_answers

MAX_BODY_BYTES = 4 << 20  # unless a route sets its own


def build_app(runtime: Runtime) -> APIFlask:
    app = APIFlask("reelrank.webapp", title="reelrank", version=__version__, docs_path=None)
    app.jinja_environment = rendering.PageEnvironment
    # Flask would ask again of each hook, on each request, whether it is a coroutine.
    app.ensure_sync = lru_cache(1000)(app.ensure_sync)  # type: ignore[method-assign]
    app.config.update(MAX_CONTENT_LENGTH=MAX_BODY_BYTES, VALIDATION_ERROR_STATUS_CODE=400)
    take_proxies_from_environment_alone()
    app.extensions["reelrank"] = parts = Backend(runtime)
    access_log.install(app, runtime.settings, parts.proxies)
    sessions = Sessions(runtime.database, runtime.home.sessions)
    visitors.install(app, visitors.signing_secret(runtime.database, runtime.home), sessions)
    _find_assets(app, [feature.package for feature in runtime.features], runtime.settings.template_folder)
    layout.install(app, runtime.features, runtime.settings)
    app.jinja_env.globals["credits_tmdb"] = runtime.settings.enriches_from_tmdb
    routing.install(app, parts.proxies)
    headers.install(app, runtime.settings)
    errors.install(app)
    json_answers.install(app)

    pages = movie_ratings.blueprint, movie_rankings.blueprint, layout.blueprint
    for blueprint in (
        movies_api,
        rankings_api,
        segments_api,
        ratings_api,
        watches_api,
        events_api,
        changes_api,
        health.blueprint,
        *pages,
    ):
        app.register_blueprint(blueprint)
    with app.app_context():
        for feature in runtime.features:
            feature.routes(app)
    # Last, so that a request which it refuses has been seen by the features' own hooks.
    access.install(app, KeyRing(runtime.database, runtime.home.keys))
    languages.install(app, runtime.settings.catalogue_language)
    receipts.install(app)  # only a request that was admitted may wait
    return app


def _find_assets(app: APIFlask, packages: Sequence[str], own_templates: Path | None) -> None:
    """A template has the same name, and a static file the same address, whichever of the packages holds it."""
    folders = [Path(str(files(package))) for package in (app.import_name, *packages)]
    app.jinja_loader = FileSystemLoader([*filter(None, [own_templates]), *(folder / "templates" for folder in folders)])
    statics = [str(folder / "static") for folder in folders]

    @access.needs("open")
    def static(filename: str) -> Response:
        holders = (folder for folder in statics if Path(safe_join(folder, filename) or "").is_file())
        return send_from_directory(next(holders, statics[0]), filename)

    app.view_functions["static"] = static
