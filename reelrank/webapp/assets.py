"""Templates and static files, which may lie in a feature's folder."""

from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from flask import Flask, Response, send_from_directory
from jinja2 import FileSystemLoader
from werkzeug.security import safe_join


def install(app: Flask, packages: Sequence[str]) -> None:
    """A file has the same name, or address, whichever of the packages holds it."""
    folders = [Path(str(files(package))) for package in (app.import_name, *packages)]
    app.jinja_loader = FileSystemLoader([folder / "templates" for folder in folders])
    statics = [str(folder / "static") for folder in folders]

    def static(filename: str) -> Response:
        holders = (folder for folder in statics if Path(safe_join(folder, filename) or "").is_file())
        return send_from_directory(next(holders, statics[0]), filename)

    app.view_functions["static"] = static
