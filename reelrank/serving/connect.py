"""From settings to a store."""

from reelrank.domain.errors import ReelrankError
from reelrank.domain.home import Home
from reelrank.domain.settings import EMBEDDED, Settings
from reelrank.serving.embedded import EmbeddedStore
from reelrank.serving.store import Store


def open_store(settings: Settings) -> Store:
    if settings.store == EMBEDDED:
        return EmbeddedStore(Home(settings.home).store)
    raise ReelrankError(f"REELRANK_STORE is {settings.store!r}; use {EMBEDDED}.")
