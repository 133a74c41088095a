"""Signing out in a Chromium that has its back/forward cache, as a visitor's has."""

from contextlib import suppress

from playwright.sync_api import Error, expect

from tests.support.waiting import wait_until
from tests.webapp.browsers import QUIET, program, visit

TRACES = """[document.documentElement.outerHTML, JSON.stringify(sessionStorage),
    ...[...document.querySelectorAll("input, textarea")].map((field) => field.value)].join(" ")"""


def back(page, path):
    """Playwright's own waits for a load, and a page from that cache has none."""

    def has_arrived():
        with suppress(Error):  # between two pages
            return page.evaluate("document.readyState === 'complete' && location.pathname") == path
        return False

    page.evaluate("history.back()")
    wait_until(has_arrived, path, 30)


def test_back_shows_no_trace_of_the_member(browser, settings, published):
    published.send(("zq-member", "1", 3.5))
    published.drain()
    options = {"args": QUIET, "ignore_default_args": ["--disable-back-forward-cache"]}
    path = program("chromium", "chromium-browser", "google-chrome")
    with browser.browser_type.launch(executable_path=path, **options) as caching, visit(caching, settings) as page:
        link = page.request.post(
            "/api/users/zq-member/sign-in?next=/me", headers={"Authorization": "Bearer never-seen"}
        )
        page.goto(link.json()["url"])
        page.locator("#ratings").get_by_role("link", name="The Matrix").click()
        page.get_by_label("Your review").fill("zq-draft")
        page.get_by_role("link", name="Rankings", exact=True).click()
        page.get_by_role("button", name="Sign out").click()
        expect(page).to_have_url("/movie_ratings")
        for path in "/movie_rankings", "/movie_ratings", "/me":
            back(page, path)
            assert "zq-" not in page.evaluate(TRACES), path
