"""Real browsers, which are kept from reaching anything but the server under test."""

import os
import shutil
from contextlib import closing, contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from reelrank.app import load_settings
from reelrank.settings import environment_for
from reelrank.system.network import free_port
from tests.support.site import Site
from tests.webapp.helpers import serving

CHROMIUM = "chromium", "chromium-browser", "google-chrome"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

expect.set_options(timeout=30_000)


def program(*names):
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        give_up = pytest.fail if os.environ.get("REELRANK_TEST_EVERYTHING") == "1" else pytest.skip
        give_up(f"no {' or '.join(names)} on PATH")
    return path


@pytest.fixture(scope="module")
def browser():
    path = program(*CHROMIUM)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET, "--no-first-run"])


@pytest.fixture
def firefox(tmp_path):
    """Through Marionette, since Playwright drives only its own build."""
    from marionette_driver.marionette import Marionette

    offline = {"network.dns.disabled": True, "network.trr.mode": 5, "network.connectivity-service.enabled": False}
    driver = Marionette(
        bin=os.path.realpath(program("firefox-esr", "firefox")),
        port=free_port(),
        headless=True,
        prefs=offline,
        gecko_log=str(tmp_path / "firefox.log"),
    )
    try:
        driver.start_session()
        driver.timeout.implicit = 30
        yield driver
    finally:
        driver.cleanup()


@contextmanager
def open_page(browser, address, allowed=(), **options):
    """A page that must ask nothing of any other site, and log no error but those with an `allowed` text."""
    with browser.new_context(base_url=address, **options) as context:
        page, faults = context.new_page(), []
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        yield page
        assert [fault for fault in faults if not any(text in str(fault) for text in allowed)] == []


@contextmanager
def served_site(home, movies, votes, **environment):
    """Yields the site and the address of its server."""
    with closing(Site(settings := load_settings(home=home))) as site:
        site.publish(movies, votes)
        with serving(settings, "--workers", "1", **environment) as (_, address):
            yield site, address


@contextmanager
def visit(browser, settings, **options):
    environment = environment_for(settings) | {"REELRANK_API_KEY": "never-seen"}
    with (
        serving(settings, "--workers", "1", **environment) as (_, address),
        open_page(browser, address, **options) as page,
    ):
        yield page
