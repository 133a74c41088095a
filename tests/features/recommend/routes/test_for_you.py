"""The "For you" page in Chromium, against the real server."""

import re

import pytest
from playwright.sync_api import expect

from reelrank.domain.movies import Movie
from tests.features.recommend.clubs import CLUBS, MOVIES, VOTES, on_clubs, register
from tests.webapp.browsers import visit


@pytest.fixture
def page(browser, either_site, registry, monkeypatch):
    for name in "store", "log", "prefix":
        monkeypatch.setenv(f"REELRANK_{name.upper()}", getattr(either_site.settings, name))
    either_site.publish(MOVIES, VOTES)
    registry.promote(register(registry, on_clubs("blend")).label, "a test")
    phone = {"width": 360, "height": 640}
    with visit(browser, either_site.settings, viewport=phone, allowed=["ERR_INTERNET_DISCONNECTED"]) as page:
        yield page


def test_cards_stay_put_until_the_visitor_asks_for_a_new_list(page, either_site):
    cards, titles, status = (page.locator(one) for one in ("#picks li", "#picks strong", "#heading [role=status]"))
    places = "[...document.querySelectorAll('#picks li')].map((card) => [card.offsetTop, card.innerText.slice(0, 20)])"

    for club in CLUBS:
        page.context.clear_cookies()
        page.goto(f"/for_you?genre={club}")
        expect(status).to_contain_text("popular with everyone")
        expect(cards.locator(".because").filter(has_text="Popular")).to_have_count(20)
        before, (first, second, third, fourth, *_) = page.evaluate(places), titles.all_inner_texts()

        for card, rating in (cards.nth(0), 5), (cards.nth(1), 4), (cards.nth(2), 3):
            card.get_by_label(f"Rate {rating} out").click()
            expect(card).to_contain_text(f"You gave {rating}.")
            either_site.drain()
        cards.nth(3).get_by_role("button", name="Not interested").dblclick()
        expect(cards.nth(3)).to_contain_text("Left out.")
        cards.nth(2).get_by_role("button", name="Undo").press("Enter")
        expect(cards.nth(2).get_by_role("button", name="Not interested")).to_be_focused()
        assert page.evaluate(places) == before

        page.get_by_role("button", name="Update my list").click()
        expect(status).to_contain_text("is saved")
        cards.first.hover()  # and there the pointer rests
        either_site.drain()
        expect(status).to_contain_text("Picked from your 2 ratings.")
        assert {first, second, third, fourth} & set(titles.all_inner_texts()) == {third}
        expect(cards.first).to_contain_text(f"Because you liked {club} Tale")
        expect(page.get_by_role("button", name="Undo")).to_have_count(0)
        expect(page.get_by_text("You would give it")).to_have_count(0)

    page.get_by_label("Genre").select_option("Romance")
    expect(titles.filter(has_text="Romance")).to_have_count(20)
    page.reload()
    page.evaluate("scrollTo(0, 0)")
    expect(titles.first).to_be_in_viewport()
    page.get_by_text("More filters").click()
    page.get_by_label("Tag").fill("no such tag")
    page.keyboard.press("Tab")
    expect(cards).to_have_count(0)
    page.reload()
    expect(page.get_by_label("Tag")).to_be_visible()


def test_a_failure_shows_by_its_card_and_the_page_knows_of_dislikes(page, either_site):
    cards = page.locator("#picks li")
    for club in CLUBS:
        page.context.clear_cookies()
        page.goto(f"/for_you?genre={club}")
        page.context.set_offline(True)
        cards.last.get_by_label("Rate 1 out").click()
        expect(cards.last.get_by_role("alert")).to_contain_text("did not go through")
        expect(cards.last.get_by_role("alert")).to_be_in_viewport(ratio=1)
        page.context.set_offline(False)

        for card in cards.last, *map(cards.nth, range(4)):
            card.get_by_label("Rate 1 out").click()
            expect(card).to_contain_text("You gave 1.")
        expect(page.get_by_text("did not go through")).to_have_count(0)
        either_site.drain()
        page.goto("/for_you")
        expect(page.locator("#heading")).to_contain_text("You did not care for the 5 movies that you rated, so these")
        expect(cards.locator("strong").filter(has_text=club)).to_have_count(0)


def test_a_card_shows_the_genre_that_was_asked_for_and_after_three_ratings_a_prediction(page, either_site):
    epics = [
        Movie(f"E{club}", f"{club} Epic", 2000, ["Action", "Adventure", "Drama", "Fantasy", club]) for club in CLUBS
    ]
    either_site.publish([*MOVIES, *epics], VOTES)
    for club in CLUBS:
        page.goto(f"/for_you?genre={club}&genre=Fantasy")
        genres = page.locator("#picks small").first
        expect(genres).to_contain_text(club)
        assert genres.evaluate("line => line.scrollWidth <= line.clientWidth && line.scrollHeight <= line.clientHeight")

    prediction = page.locator("#prediction")

    def rate(movie_id, rating):
        page.goto(f"/movie_ratings?movie_id={movie_id}")
        expect(prediction).to_be_hidden()
        page.get_by_label(f"Rate {rating} out").click()
        expect(page.locator("#vote-status")).to_contain_text("is saved")

    for number in range(3):
        rate(f"H{number}", 5)
    page.goto("/for_you?genre=Horror")
    either_site.drain()
    expect(page.locator("#picks .predicted")).to_have_text([re.compile(r"^You would give it [34]\.\d$")] * 20)
    first = page.locator("#picks li").first
    said = first.locator(".predicted").inner_text()
    first.get_by_role("link").click()
    expect(prediction.get_by_role("heading")).to_have_text(said)
    page.get_by_label("Rate 1 out").click()
    expect(prediction).to_be_hidden()
