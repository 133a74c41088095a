"""A visit to the pages in a real browser, against the real server."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.waiting import wait_until
from tests.webapp.browsers import visit
from tests.webapp.catalogue import HOSTILE_TITLE, MOVIES, VOTES
from tests.webapp.helpers import serving


def titles(page):
    return page.locator("#ranking tbody strong")


def test_with_javascript_by_keyboard(browser, either_site):
    (published := either_site).publish(MOVIES, VOTES)
    with visit(browser, published.settings) as page:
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

        page.get_by_role("link", name="Hamlet").press("Enter")
        page.get_by_role("button", name="Add to your watchlist").press("Enter")
        page.wait_for_url("**#watchlist")  # going to the anchor moves the focus
        page.get_by_role("link", name="your watchlist").press("Enter")
        expect(page.locator("#heading")).to_contain_text("Your latest change is saved")
        published.drain()
        expect(page.locator("#watchlist .posters")).to_contain_text("Hamlet")

        page.goto("/")
        expect(page.locator("#trending li")).to_have_count(1)
        published.send(("ann", "6", 4.0), ("bob", "6", 4.0))
        published.drain()
        expect(page.locator("#trending li").first).to_contain_text("Unseen")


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
        page.get_by_role("button", name="Average").click()
        expect(titles(page).first).to_have_text("Hamlet")
        page.get_by_label("Minimum votes").fill("2")
        page.get_by_role("button", name="Apply").click()
        expect(titles(page)).to_have_text(["The Matrix", "The Matrix Reloaded"])
        assert page.evaluate("document.documentElement.scrollWidth") == 320


@pytest.mark.cluster
def test_in_firefox(firefox, settings, published):
    def find(selector):
        return firefox.find_element("css selector", selector)

    def expect_text(selector, text):
        script = "return document.querySelector(arguments[0])?.textContent ?? ''"
        wait_until(lambda: text in firefox.execute_script(script, [selector]), f"{text} in {selector}")

    with serving(settings, "--workers", "1") as (_, address):
        firefox.navigate(address)
        find("input[type=search]").send_keys("reloaded")
        find("[role=option]").click()
        find("[aria-label='Rate 4 out of 5']").click()
        expect_text("#vote-status", "Your 4 is saved")
        published.drain()
        expect_text("#count", "3 votes")
        expect_text("#timeline table", "4.00")
        find("#watchlist button").click()
        expect_text("#watchlist", "Take it off")
        published.drain()

        firefox.navigate(f"{address}/movie_rankings")
        find("option[value=Drama]").click()
        expect_text("h1", "The best Drama movies")
        find("button[value=votes]").click()
        expect_text("h1", "The most rated Drama movies")
        firefox.go_back()
        expect_text("h1", "The best Drama movies")

        for path, parts in {"me": ["#ratings", "#watchlist"], "": ["#trending"], "for_you": []}.items():
            firefox.navigate(f"{address}/{path}")
            assert firefox.execute_script("return document.body.scrollWidth <= innerWidth")
            for part in parts:
                expect_text(part, "The Matrix Reloaded")
