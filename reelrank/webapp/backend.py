"""The parts behind the web app. Each worker has one of each."""

from flask import current_app

from reelrank.db.database import Database
from reelrank.domain.erasure import erased_users_file
from reelrank.eventlog.connect import open_log
from reelrank.eventlog.receipts import ReceiptClock
from reelrank.features.reviews.authors import Authors
from reelrank.serving.connect import open_store
from reelrank.serving.queries import LiveView, Queries
from reelrank.settings import Settings
from reelrank.warehouse.master import MasterData
from reelrank.webapp.clients import Proxies
from reelrank.webapp.limits import WriteLimit


class Backend:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.master = MasterData(settings)
        self.queries = Queries(open_store(settings, patient=False))
        self.log = open_log(settings, patient=False)
        self.database = Database(settings)
        self.authors = Authors(self.database)
        self.erased = erased_users_file(self.master.home)
        self.clock = ReceiptClock()
        self.proxies = Proxies(settings.trusted_proxies)
        self.write_limit = WriteLimit(self.master.home.write_counts, settings.writes_per_minute)


def backend() -> Backend:
    found: Backend = current_app.extensions["reelrank"]
    return found


def live_view() -> LiveView:
    return backend().queries.live()
