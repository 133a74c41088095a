"""The whole program, built from the core and the list of features."""

from typing import TYPE_CHECKING, Any

from reelrank import settings as core
from reelrank.feature_list import FEATURES
from reelrank.runtime import Runtime

if TYPE_CHECKING:
    from apiflask import APIFlask

_SECTIONS = [feature.settings.load() for feature in FEATURES if feature.settings]
Settings: type[core.Settings] = type("Settings", (core.Settings, *_SECTIONS), {"__module__": __name__})


def load_settings(**flags: Any) -> core.Settings:
    return core.read_settings(Settings, **flags)


def open_runtime(settings: core.Settings, *, patient: bool = True) -> Runtime:
    return Runtime(settings, FEATURES, patient=patient)


def create_app(settings: core.Settings) -> "APIFlask":
    """The web app, for any WSGI server. Call this after any fork: it holds connections."""
    from reelrank.webapp.app import build_app  # only the web process should wait for Flask

    return build_app(open_runtime(settings, patient=False))
