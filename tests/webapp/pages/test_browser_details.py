"""What a visitor notices when it is wrong: links that last, Back, lost replies, rounding and narrow screens."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from reelrank.domain.movies import Movie
from reelrank.domain.standing import EXCLUDED
from reelrank.serving.schema.breakdowns import BreakdownChanges
from reelrank.serving.schema.generation import TableName, Tables
from tests.webapp.browsers import open_page, served_site

PHONE = {"viewport": {"width": 320, "height": 640}}
TITLES = [
    *["X-Men", "The Omen", "The Tenant", "Hope", "Frankenstein", "Heat", "Toy Story", "Toy Story 2", "Rocky"],
    *["Rocky II", "Kill Bill: Vol. 1", "Kill Bill: Vol. 2", "Dr. Strangelove", "The Matrix", "Three of Us"],
]
MOVIES = [
    *(Movie(f"d{number}", f"Drama {number}", 1990, ["Drama"]) for number in range(220)),
    *(Movie(title, title, 1995, ["Comedy", "War", "Western"]) for title in TITLES),
    Movie("sequel", "The Matrix Reloaded", 2003),
    Movie("shelley", "Mary Shelley's Frankenstein", 1994, other_titles=["Frankenstein"]),
    Movie("tie", "Halfway", 2001, ["Comedy"], directors=["Ann Lee"], tags=["heist"], release_date="2001-05-04"),
    Movie("below", "Just Below", 2002, ["Musical"]),
]
VOTES = [
    *(("u0", movie.movie_id, 3.0, 1) for movie in MOVIES[:-2]),
    *((f"u{number}", "tie", 4.5 if number < 9 else 4.0, 1) for number in range(20)),  # 4.225
    *((f"u{number}", "below", 4.5 if number < 32 else 4.0, 1) for number in range(97)),  # 4.16495
    *((f"v{number}", "below", 4.5 if number < 33 else 4.0, 1) for number in range(100)),  # with those, 4.16497
]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with served_site(tmp_path_factory.mktemp("home"), MOVIES, VOTES) as served:
        yield served


@pytest.fixture
def site(served):
    return served[0]


@pytest.fixture
def page(browser, served):
    with open_page(browser, served[1]) as page:
        yield page


def places(page):
    return page.locator("#ranking tbody .place > :first-child")


def search(page, text):
    page.get_by_label("Movie title").fill(text)
    with page.expect_navigation():
        page.get_by_role("button", name="Search").click()


def test_a_link_to_a_page_outlasts_its_generation_and_has_true_ranks(page, site):
    page.goto("/movie_rankings?genre=Drama")
    for _ in range(2):
        page.get_by_role("link", name="Next").click()
    expect(places(page).first).to_have_text("41")
    link, first = page.url, page.locator("#place-41 strong").inner_text()

    last = page.locator("#place-60 a").get_attribute("href").rpartition("=")[2]
    site.publish(MOVIES, VOTES)
    site.send(("fan", last, 5.0))
    site.drain()
    page.goto(link)
    expect(places(page)).to_have_text([str(place) for place in range(41, 61)])
    expect(page.locator("#place-42 strong")).to_have_text(first)

    page.goto("/movie_rankings?genre=Drama&cursor=long-expired&start=41")
    expect(page.locator("#place-42 strong")).to_have_text(first)


@pytest.mark.parametrize("has_script", [True, False])
def test_a_switch_keeps_what_was_typed_beside_it(browser, served, has_script):
    with open_page(browser, served[1], java_script_enabled=has_script, **PHONE) as page:
        page.goto("/movie_rankings")
        page.get_by_label("Genre").select_option("Comedy")
        page.get_by_label("Minimum votes").fill("20")
        page.get_by_role("button", name="Average").click()
        expect(page.locator("#heading")).to_contain_text("By plain average")
        expect(page.locator("#ranking tbody strong")).to_have_text(["Halfway"])
        expect(page.get_by_label("Minimum votes")).to_have_value("20")


def test_back_returns_to_the_genre_before(page):
    page.goto("/movie_rankings")
    for genre in "Comedy", "War", "Western":
        page.get_by_label("Genre").select_option(genre)
        expect(page.locator("h1")).to_contain_text(genre)
    page.go_back()
    expect(page.locator("h1")).to_have_text("The best War movies")
    expect(page.get_by_label("Genre")).to_have_value("War")


def test_a_place_links_to_the_page_that_holds_the_movie(page):
    page.goto("/movie_rankings?genre=Drama&page=11")
    page.locator("#place-210 a").click()
    page.get_by_role("link", name="#210 in Drama").click()
    expect(page.locator("#place-210")).to_be_in_viewport()
    expect(page.locator(".pager [aria-current]")).to_have_text("11")
    expect(page.get_by_role("link", name="Previous")).to_be_visible()


def test_people_and_tags_link_to_their_movies(page):
    for name in "Ann Lee", "heist":
        page.goto("/movie_ratings?movie_id=tie")
        page.get_by_role("link", name=name).click()
        expect(page.locator("#ranking tbody strong")).to_have_text(["Halfway"])


def test_the_form_keeps_each_of_several_tags(page):
    page.goto("/movie_rankings?tag=heist&tag=family")
    expect(page.locator("h1")).to_contain_text("tagged “heist” and “family”")
    expect(page.locator("#ranking tbody strong")).to_have_count(0)
    page.get_by_label("Tag").last.fill("")
    page.keyboard.press("Enter")
    expect(page.locator("#ranking tbody strong")).to_have_text(["Halfway"])
    page.go_back()
    expect(page.get_by_label("Tag").last).to_have_value("family")


def test_enter_twice_on_withdraw_leaves_no_rating(page, site):
    page.goto("/movie_ratings?movie_id=Hope")
    page.get_by_label("Rate 4 out of 5").click()
    expect(page.locator("#vote-status")).to_contain_text("Your 4 is saved")
    site.drain()
    page.get_by_role("button", name="Withdraw").press("Enter")
    expect(page.locator("#vote-status")).to_contain_text("Your withdrawal is saved")
    page.keyboard.press("Enter")
    site.drain()
    expect(page.locator("#vote-status")).to_contain_text("You have not rated")
    expect(page.locator("#count")).to_have_text("1 vote")


def test_the_error_of_a_lost_reply_clears_once_the_vote_is_seen(browser, served, site):
    def lose_reply(route):
        page.context.request.fetch(route.request, max_redirects=0)
        page.context.add_cookies(cookies)
        route.abort()

    with open_page(browser, served[1], allowed=["ERR_FAILED"]) as page:
        page.goto("/movie_ratings?movie_id=Rocky")
        cookies = page.context.cookies()
        page.route("**/movie_ratings", lose_reply)
        page.get_by_label("Rate 4 out of 5").click()
        expect(page.locator("#vote-failure")).to_contain_text("did not go through")
        site.drain()
        expect(page.locator("#vote-status")).to_contain_text("Your 4 is counted")
        expect(page.locator("#vote-failure")).to_be_empty()


def test_only_an_exact_title_opens_a_movie(page):
    page.goto("/")
    for missing, nearest in {"Tenant": None, "Tenent": "The Tenant", "Nope": "Hope", "Us": "Three of Us"}.items():
        search(page, missing)
        expect(page.locator("h1")).to_contain_text("No exact match" if nearest else "The Tenant")
        expect(page.locator("#nearest strong")).to_have_text([nearest] if nearest else [])
    search(page, "Frankenstein")
    expect(page.locator("#namesakes strong")).to_have_text(["Frankenstein", "Mary Shelley's Frankenstein"])


def test_titles_as_people_type_them(page):
    page.goto("/")
    for typed, title in {
        "xmen": "X-Men",
        "Heat 1996": "Heat",
        "matrix 2": "The Matrix Reloaded",
        "toy story 1": "Toy Story",
        "rocky 1": "Rocky",
        "kill bill volume 1": "Kill Bill: Vol. 1",
        "doctor strangelove": "Dr. Strangelove",
    }.items():
        search(page, typed)
        expect(page.locator(".movie h1, #nearest strong").first).to_have_text(re.compile(rf"^{title}( \d{{4}})?$"))


def test_a_figure_is_rounded_once_and_half_up(page):
    for movie_id, shown in {"tie": "4.23", "below": "4.16"}.items():
        page.goto(f"/movie_ratings?movie_id={movie_id}")
        expect(page.locator("#average")).to_have_text(shown)
    page.goto("/movie_rankings?by=average&min_votes=20")
    expect(page.locator("#ranking .starred")).to_have_text(["4.23", "4.16"])


def test_a_minimum_that_is_not_in_digits_gets_a_message_in_the_form(browser, served):
    with open_page(browser, served[1], allowed=["400"]) as page:
        page.goto("/movie_rankings?genre=War")
        page.get_by_label("Minimum votes").fill("1e2")
        page.keyboard.press("Enter")
        expect(page.locator("#filters #faults")).to_contain_text("Minimum votes must be a whole number")
        expect(page.locator("h1")).to_contain_text("War")


def test_the_note_on_left_out_ratings_follows_a_batch(page, site):
    page.goto("/movie_ratings?movie_id=Heat")
    generation = site.stage(MOVIES, VOTES, has_exclusions=True)
    tables, changes = Tables(site.store, generation), BreakdownChanges()
    changes.add([EXCLUDED], "Heat", steps=0, votes=12)
    tables[TableName.BREAKDOWNS].put(changes.rows(tables))
    site.writer.promote(generation)
    expect(page.locator("#left-out")).to_contain_text("12 ratings were left out")
    expect(page.locator("#score")).to_contain_text("Left out: 12 votes because of unusual voting activity.")


def test_ones_own_ratings_can_be_sorted(browser, served, site):
    with open_page(browser, served[1], java_script_enabled=False) as page:
        for title, stars in {"X-Men": 2, "The Omen": 5, "Heat": 3}.items():
            page.goto(f"/movie_ratings?movie_id={title}")
            page.get_by_label(f"Rate {stars} out of 5").click()
            expect(page.locator("#vote-status")).to_contain_text("is saved")
        site.drain()
        page.goto("/me")
        expect(page.locator("#average")).to_have_text("3.33")
        for heading, first in ("Yours", "The Omen"), ("Yours", "X-Men"), ("Movie", "Heat"):
            page.locator("thead").get_by_role("link", name=heading).click()
            expect(page.locator("#ratings tbody strong").first).to_have_text(first)


@pytest.mark.parametrize(("scheme", "text_size"), [("light", "100%"), ("dark", "150%")])
def test_every_page_fits_a_phone_and_axe_finds_nothing_serious(browser, served, site, scheme, text_size):
    with open_page(browser, served[1], color_scheme=scheme, bypass_csp=True, **PHONE) as page:
        page.goto("/movie_ratings?movie_id=Toy Story")
        page.get_by_label("Rate 4 out of 5").click()
        expect(page.locator("#vote-status")).to_contain_text("is saved")
        page.get_by_role("button", name="Add to your watchlist").click()
        expect(page.locator("#watchlist")).to_contain_text("Take it off")
        site.drain()
        for path in (
            "",
            "movie_ratings?movie_id=tie",
            "movie_ratings?title=us",
            "movie_rankings?page=5",
            "me",
            "for_you",
        ):
            page.goto(f"/{path}")
            serious = [
                one for one in Axe().run(page).response["violations"] if one["impact"] in ("serious", "critical")
            ]
            assert [(one["id"], one["nodes"][0]["html"]) for one in serious] == [], path
            assert page.evaluate("document.documentElement.scrollWidth") == 320, path
            page.evaluate("size => document.documentElement.style.fontSize = size", text_size)
            lines = (
                "link => { const all = new Range(); all.selectNodeContents(link); return all.getClientRects().length }"
            )
            assert {link.evaluate(lines) for link in page.locator(".masthead nav a").all()} == {1}
