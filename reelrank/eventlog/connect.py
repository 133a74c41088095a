"""From settings to a log."""

from reelrank.domain.errors import ReelrankError
from reelrank.domain.home import Home
from reelrank.domain.settings import EMBEDDED, Settings
from reelrank.eventlog.base import EventLog
from reelrank.eventlog.embedded import EmbeddedLog


def open_log(settings: Settings) -> EventLog:
    if settings.log == EMBEDDED:
        return embedded_log(Home(settings.home))
    raise ReelrankError(f"REELRANK_LOG is {settings.log!r}; use {EMBEDDED}.")


def embedded_log(home: Home) -> EmbeddedLog:
    return EmbeddedLog(home.log / "events.sqlite")
