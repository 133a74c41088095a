"""Segments, the working of a score, and movement in the rankings, as the pages show them."""

from contextlib import closing

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from reelrank.app import load_settings
from reelrank.domain.events import Ban, Profile
from reelrank.domain.movies import Movie
from reelrank.domain.times import now_ms
from reelrank.serving import queries
from tests.support.site import Site
from tests.support.web_app import served_here
from tests.webapp.browsers import open_page
from tests.webapp.helpers import words

PHONE = {"viewport": {"width": 320, "height": 640}}
ODD = "<i>Saint Vincent & the Grenadines"
MOVIES = [Movie(title.lower(), title, 1995, ["War"]) for title in ("Steady", "Riser", "Faller", "Fresh", "Top")]
COUNTRIES = {f"{country}{number}": country for country in ("DE", ODD) for number in range(6)} | {"lone": "Iceland"}
VOTES = [
    *((user, "top", 5.0 if country == "DE" else 4.0, 1) for user, country in COUNTRIES.items()),
    *((f"DE{number}", "faller", 4.0, 1) for number in range(5)),
    ("lone", "steady", 1.0, 1),
    ("lone", "riser", 3.0, 1),
    *((f"fan{number}", "riser", 5.0, now_ms()) for number in range(4)),
    ("fan0", "fresh", 0.5, now_ms()),
    ("spammer", "top", 0.5, 1),
]
EVENTS = [Ban("spammer", True, 1), *(Profile(user, {"country": one}, 1, 1) for user, one in COUNTRIES.items())]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    settings = load_settings(home=tmp_path_factory.mktemp("home"), segments="country,age", prior_votes=10)
    with closing(Site(settings)) as site, served_here(settings) as serving:
        site.publish(MOVIES, VOTES, events=EVENTS)
        yield site, f"http://127.0.0.1:{serving.port}"


def assert_usable(page):
    violations = Axe().run(page).response["violations"]
    assert [
        (one["id"], one["nodes"][0]["html"]) for one in violations if one["impact"] in ("serious", "critical")
    ] == []
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_a_movie_explains_its_score_and_its_segments_follow_a_member_who_moves(browser, served):
    site, address = served
    with open_page(browser, address, color_scheme="dark", **PHONE) as page:
        assert "Iceland" not in page.goto("/movie_ratings?movie_id=top").text()
        expect(page.locator("#by-country li")).to_have_text([f"{ODD} 4.00", "DE 5.00"])
        expect(page.locator("#by-age")).to_contain_text("No group has 5 votes yet")
        for summary in "How this score is worked out", "Show the figures by country":
            page.get_by_text(summary).press("Enter")
        expect(page.locator("#score .sum")).to_have_text("(13 × 4.46 + 10 × 3.50) ÷ (13 + 10) ≈ 4.04")  # noqa: RUF001
        expect(page.locator("#score")).to_contain_text("Left out: 1 vote of banned users.")
        assert_usable(page)

        site.log.send([Profile("lone", {"country": "DE"}, 2, 2)])
        site.drain()
        expect(page.get_by_role("row", name="DE 7 4.86")).to_be_visible()
        expect(page.get_by_text("Show the figures by country")).to_be_focused()
        page.get_by_role("link", name="#1 of 5 movies").press("Enter")
        expect(page.locator("tr:target")).to_contain_text("Top")
        page.go_back()
        page.get_by_role("link", name=ODD).press("Enter")
        expect(page.locator("h1")).to_have_text(f"The best movies (country: {ODD})")


@pytest.mark.parametrize("has_script", [True, False])
def test_rankings_mark_movement_and_narrow_to_a_segment(browser, served, has_script):
    with open_page(browser, served[1], allowed=["400"], java_script_enabled=has_script, **PHONE) as page:
        page.goto("/movie_rankings")
        expect(page.locator("tbody .place")).to_have_text(["1", "2 up 1 place", "3 down 1 place", "4", "5 New entry"])
        if has_script:
            assert_usable(page)
        expect(page.get_by_label("Voters").locator("option")).to_have_text(["Everyone", ODD, "DE"])
        page.get_by_label("Voters").select_option("DE")
        page.get_by_label("Minimum votes").press("Enter")
        expect(page.locator("tbody strong")).to_have_text(["Top", "Faller"])
        expect(page.locator(".move, #moves")).to_have_count(0)
        page.get_by_role("button", name="Trending").click()
        expect(page.locator("#faults")).to_contain_text("All votes count here, because the segment does not go")
        expect(page.get_by_label("Voters")).to_have_value("")


def test_no_marks_where_they_would_mean_nothing(site, new_client):
    site.publish(MOVIES, VOTES)
    client = new_client()
    asked = "", "by=votes", "by=trending", "by=newest", "days=30"
    assert [query for query in asked if 'class="move' in client.get(f"/movie_rankings?{query}").text] == [
        "",
        "by=votes",
    ]
    site.publish(MOVIES, [(*vote[:3], now_ms()) for vote in VOTES])
    assert 'class="move' not in client.get("/movie_rankings").text


def test_a_site_without_segments_shows_and_reads_none(client, monkeypatch):
    monkeypatch.delattr(queries, "read_breakdowns")
    for path in "/movie_ratings?movie_id=1", "/movie_rankings":
        answer = client.get(path)
        assert (answer.status_code, "segment" in answer.text) == (200, False)
    answer = client.get("/movie_rankings?segment=country:DE")
    assert (answer.status_code, "All votes count here" in words(answer)) == (400, True)
