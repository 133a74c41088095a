"""Both pages in Chromium, against the real server."""

import os
import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.webapp.catalogue import HOSTILE_TITLE
from tests.webapp.helpers import serving

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if path is None:
        give_up = pytest.fail if os.environ.get("REELRANK_TEST_EVERYTHING") == "1" else pytest.skip
        give_up("no chromium, chromium-browser or google-chrome on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET, "--no-first-run"])


@contextmanager
def visit(browser, settings, **options):
    """A page that must log no error and ask nothing of any other site."""
    with (
        serving(settings, "--workers", "1", REELRANK_API_KEY="never-seen") as (_, address),
        browser.new_context(base_url=address, **options) as context,
    ):
        page, faults = context.new_page(), []
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        yield page
        assert faults == []


def titles(page):
    return page.locator("#ranking tbody strong")


def test_with_javascript_by_keyboard(browser, settings, published):
    with visit(browser, settings) as page:
        page.goto("/")
        page.get_by_role("combobox").press_sequentially("matrx")
        expect(page.get_by_role("option")).to_contain_text(["The Matrix 1999", "The Matrix Reloaded"])
        for key in "ArrowDown", "ArrowDown", "Enter":
            page.keyboard.press(key)
        page.wait_for_url("**/movie_ratings?movie_id=2")

        status, count = page.locator("#vote-status"), page.locator("#count")
        page.get_by_label("Rate 0.5 out of 5").focus()
        for key in "End", "ArrowLeft", "Enter":
            page.keyboard.press(key)
        expect(status).to_contain_text("Your 4.5 is saved")
        expect(count).to_have_text("2 votes")
        published.drain()
        expect(count).to_have_text("3 votes")
        expect(page.locator(".chart .own rect")).to_have_attribute("y", "10.0%")
        expect(page.get_by_label("Rate 4.5 out of 5")).to_be_focused()

        page.get_by_label("Rate 1 out of 5").click()
        expect(status).to_contain_text("Your 1 is saved")
        published.drain()
        expect(page.locator("#average")).to_have_text("2.00")
        page.get_by_role("button", name="Withdraw").click()
        expect(status).to_contain_text("Your withdrawal is saved")
        published.drain()
        expect(count).to_have_text("2 votes")

        page.get_by_role("link", name="Rankings").click()
        page.wait_for_load_state()
        expect(titles(page)).to_have_text(["The Matrix", "Hamlet", "Amélie", "The Matrix Reloaded"])
        published.send(("ann", "7", 0.5))
        published.drain()
        expect(titles(page).last).to_have_text(HOSTILE_TITLE)
        page.get_by_label("Genre").select_option("Drama")
        expect(titles(page)).to_have_text(["Hamlet"])
        expect(page).to_have_url(re.compile("genre=Drama"))


def test_without_javascript_on_a_phone(browser, settings, published):
    with visit(browser, settings, java_script_enabled=False, viewport={"width": 320, "height": 640}) as page:
        page.goto("/movie_ratings")
        page.get_by_label("Movie title").fill("hamlet")
        page.get_by_role("button", name="Search").click()
        page.get_by_role("link", name="Hamlet 1996").click()
        page.get_by_label("Rate 3 out of 5").click()
        expect(page.locator("#vote-status")).to_contain_text("Your 3 is saved")
        published.drain()
        page.get_by_role("link", name="Check again").click()
        expect(page.locator("#count")).to_have_text("1 vote")
        assert page.evaluate("document.documentElement.scrollWidth") == 320

        page.get_by_role("link", name="Rankings").click()
        page.get_by_role("link", name="Average").click()
        expect(titles(page).first).to_have_text("Hamlet")
        page.get_by_label("Minimum votes").fill("2")
        page.get_by_role("button", name="Apply").click()
        expect(titles(page)).to_have_text(["The Matrix", "The Matrix Reloaded"])
        assert page.evaluate("document.documentElement.scrollWidth") == 320
