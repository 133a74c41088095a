from contextlib import contextmanager

import pytest

from reelrank.speed.lease import Lease
from reelrank.webapp.server import site_address
from tests.support.web_app import served_here
from tests.webapp.browsers import open_page
from tests.webapp.conftest import client, new_client, published  # noqa: F401


@pytest.fixture
def dashboard(browser, settings):
    """Opens it, without the megabytes of Plotly."""

    @contextmanager
    def opened(path="/dashboard", **options):
        with served_here(settings) as served, open_page(browser, site_address(served), **options) as page:
            page.route("**/plotly.min.js", lambda route: route.fulfill(body="Plotly = { react() {} }"))
            page.clock.install()
            page.goto(path)
            yield page

    return opened


@pytest.fixture
def lease(site):
    """As a stream at work holds it."""
    held = Lease(site.generations)
    assert held.renew()
    return held
