"""The rankings page's controls, and what it says when they find nothing or cannot reach the site."""

import pytest
from playwright.sync_api import expect

from reelrank.domain.movies import Movie
from reelrank.domain.times import DAY_MS, now_ms
from tests.webapp.browsers import CHROMIUM, QUIET, open_page, program, served_site

PHONE = {"viewport": {"width": 320, "height": 640}}
MOVIES = [
    Movie(
        "mild",
        "Mild",
        1995,
        ["Comedy", "War"],
        tags=["heist"],
        attributes={"age": 6, "shops": ["DE", "FR"], "free": True},
    ),
    Movie("grim", "Grim", 1999, ["War"], cast=["Ann Lee"], attributes={"age": 18, "shops": ["FR"], "free": False}),
    Movie("bare", "Bare", 2001, ["Comedy"], attributes={"licence_fee": 123_456}),
    Movie("show", "Show", 2005, ["War"], type="series", attributes={"age": 12}),
    Movie("unrated", "Unrated", 2010, ["Musical"]),
    *(Movie(f"d{number}", "Saving Silverman Frankenstein", release_date="2001-11-29") for number in range(1020)),
]
VOTES = [
    *(("u", key, rating, now_ms()) for key, rating in {"mild": 5.0, "grim": 4.5, "bare": 4.0, "show": 5.0}.items()),
    *((f"u{year}", "mild", 5.0, (year - 1970) * 366 * DAY_MS) for year in range(1996, 2019)),
    *(("u", movie.movie_id, 1.0, 1) for movie in MOVIES[5:]),
]


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    with served_site(
        tmp_path_factory.mktemp("home"), MOVIES, VOTES, REELRANK_SHOWN_ATTRIBUTES="Age,shops,free,absent"
    ) as served:
        yield served


@pytest.fixture
def page(browser, served):
    with open_page(browser, served[1], allowed=["400", "ERR_INTERNET_DISCONNECTED"], **PHONE) as page:
        yield page


def titles(page):
    return page.locator("#ranking tbody strong")


def test_types_and_named_attributes_are_controls(page):
    page.goto("/movie_rankings?genre=War")
    expect(page.get_by_label("Type").locator("option")).to_have_text(["Movies", "Series"])
    page.get_by_text("More filters").click()
    page.get_by_label("Shops").select_option("DE")
    expect(titles(page)).to_have_text(["Mild"])
    page.get_by_label("Shops").select_option("Any")
    page.get_by_label("Free").select_option("no")
    expect(titles(page)).to_have_text(["Grim"])
    page.get_by_label("Free").select_option("Any")
    page.get_by_label("Age up to").fill("12")
    page.keyboard.press("Enter")
    expect(titles(page)).to_have_text(["Mild"])
    page.get_by_label("Type").select_option("Series")
    expect(page.locator("h1")).to_have_text("The best War series")
    expect(page.locator("#filters")).not_to_contain_text("Licence")

    page.get_by_role("link", name="Show").click()
    expect(page.locator("#places li")).to_have_text(["#1 of all series", "#1 of War series"])
    page.get_by_role("link", name="#1 of War series").click()
    expect(titles(page)).to_have_text(["Show"])
    page.goto("/movie_ratings?movie_id=mild")
    expect(page.locator(".credits dd")).to_have_text(["heist", "6", "DE, FR", "yes"])
    assert "123456" not in page.goto("/movie_ratings?movie_id=bare").text()


def test_a_condition_stays_with_the_controls_and_what_is_left_out_is_named(page):
    page.goto("/movie_rankings?filter=NOT age > 6&attributes.licence_fee.to=1&attributes.age.to=old")
    expect(page.locator("#faults")).to_contain_text(
        "Age up to must be a number, so it was left out. There is no filter"
    )
    page.get_by_label("Genre").select_option("War")
    expect(page.locator("h1")).to_contain_text("War")
    expect(titles(page)).to_have_text(["Mild"])
    page.get_by_role("link", name="Drop this condition").click()
    expect(titles(page)).to_have_text(["Mild", "Grim"])


def test_enter_opens_the_focused_film_after_votes_have_moved_it(page, served):
    page.goto("/movie_rankings?by=trending&genre=War")
    first, second = titles(page).all_inner_texts()
    page.get_by_role("link", name=first).focus()
    served[0].send(("fan", second.lower(), 4.5), ("another", second.lower(), 4.5))
    served[0].drain()
    expect(titles(page)).to_have_text([second, first])
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text(first)


def test_an_empty_ranking_names_its_cause(page):
    for query, cause in {
        "person=Nobody": "There is no person “Nobody”",
        "tag=heist&tag=nothing": "There is no tag “nothing”",
        "type=opera": "There is no type “opera”",
        "person=Ann Lee&tag=heist": "No movies fit these filters",
        "genre=Musical": "No Musical movies have been rated yet",
        "year_from=1999&year_to=1990": "From year 1999 is after To year 1990",
    }.items():
        page.goto(f"/movie_rankings?{query}")
        expect(page.locator("#ranking h2")).to_have_text(cause)
    page.get_by_role("link", name="Show 1990 to 1999").click()
    expect(titles(page)).to_have_text(["Mild", "Grim"])


def test_trending_has_no_bottom(page):
    page.goto("/movie_rankings?by=trending")
    top = titles(page).all_inner_texts()
    page.goto("/movie_rankings?order=worst")
    page.get_by_role("button", name="Trending").click()
    expect(page.locator("h1")).to_have_text("The trending movies")
    expect(titles(page)).to_have_text(top)
    expect(page.get_by_role("button", name="Bottom")).to_be_disabled()


def test_clearing_the_first_of_two_genres_leaves_the_other_in_one_box(page):
    page.goto("/movie_rankings")
    page.get_by_label("Genre").select_option("Comedy")
    page.get_by_text("More filters").click()
    page.get_by_label("And also").select_option("War")
    expect(titles(page)).to_have_text(["Mild"])
    page.get_by_label("Genre").select_option("All genres")
    expect(page.locator("h1")).to_have_text("The best War movies")
    assert [box.input_value() for box in page.locator("[name=genre]").all()] == ["War", ""]


def test_back_without_script_gives_the_form_of_the_list(browser, served):
    """In a browser that keeps whole pages for Back, as a visitor's does and Playwright's does not."""
    options = {"args": QUIET, "ignore_default_args": ["--disable-back-forward-cache"]}
    with (
        browser.browser_type.launch(executable_path=program(*CHROMIUM), **options) as own,
        open_page(own, served[1], java_script_enabled=False) as page,
    ):
        page.goto("/movie_rankings")
        page.get_by_label("Genre").select_option("War")
        page.get_by_label("Minimum votes").fill("2")
        page.get_by_role("button", name="Apply").click()
        expect(page.locator("h1")).to_have_text("The best War movies")
        page.go_back()
        expect(page.locator("h1")).to_have_text("The best movies")
        assert [page.get_by_label(label).input_value() for label in ("Genre", "Minimum votes")] == ["", "1"]

        page.goto("/for_you")
        page.get_by_label("Genre").select_option("War")
        with page.expect_navigation():
            page.get_by_role("button", name="Apply").click()
        page.go_back()
        expect(page.get_by_label("Genre")).to_have_value("")


def test_offline_a_filter_gets_a_message_and_applies_later(page):
    page.goto("/movie_rankings")
    page.context.set_offline(True)
    page.get_by_label("Genre").select_option("War")
    expect(page.locator("#faults")).to_contain_text("The list below has not changed. The site cannot be reached")
    page.context.set_offline(False)
    expect(page.locator("h1")).to_have_text("The best War movies")
    expect(page.locator("#faults")).to_be_empty()


def test_on_a_phone_the_history_has_years_along_its_axis(page):
    page.goto("/movie_ratings?movie_id=mild")
    ticks = page.locator("#timeline .dates text")
    assert ticks.all_text_contents()[:3] == ["2000", "2010", "2020"]
    edges = [
        edge for box in (tick.bounding_box() for tick in ticks.all()) for edge in (box["x"], box["x"] + box["width"])
    ]
    assert [0, *edges, 320] == sorted([0, *edges, 320])


@pytest.mark.parametrize("by", ["weighted", "newest"])
def test_on_a_phone_a_deep_page_has_whole_words(page, by):
    page.goto(f"/movie_rankings?page=51&by={by}")
    lines_of_words = """title => [...title.textContent.matchAll(/\\S+/g)].map(({ 0: word, index }) => {
      const range = new Range();
      range.setStart(title.firstChild, index);
      range.setEnd(title.firstChild, index + word.length);
      return range.getClientRects().length;
    })"""
    assert titles(page).first.evaluate(lines_of_words) == [1, 1, 1]
    assert page.locator("#ranking .card").evaluate("card => card.scrollWidth <= card.clientWidth")
