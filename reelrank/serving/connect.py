"""From settings to a store."""

from reelrank.serving.embedded import EmbeddedStore
from reelrank.serving.store import Store
from reelrank.settings import EMBEDDED, Settings
from reelrank.system.home import Home
from reelrank.system.network import needing_extra, parse_address


def open_store(settings: Settings, *, patient: bool = True) -> Store:
    """A patient store waits a minute for a server that went away. Any other gives up within seconds."""
    if settings.store == EMBEDDED:
        return EmbeddedStore(Home(settings.home).store)
    address = parse_address("store", settings.store, "hbase", 9090)
    with needing_extra("hbase"):
        from reelrank.serving.hbase import HBaseStore
    return HBaseStore(address, settings.prefix, patient)
