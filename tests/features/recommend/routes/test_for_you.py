"""The "For you" page in Chromium, against the real server."""

import pytest
from playwright.sync_api import expect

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

    def update():
        page.mouse.move(0, 0)
        page.get_by_role("button", name="Update my list").click()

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

        update()
        expect(status).to_contain_text("is saved")
        page.mouse.move(0, 0)
        either_site.drain()
        expect(status).to_contain_text("Picked from your 2 ratings.")
        assert {first, second, third, fourth} & set(titles.all_inner_texts()) == {third}
        expect(cards.first).to_contain_text(f"Because you liked {club} Tale")
        expect(page.get_by_role("button", name="Undo")).to_have_count(0)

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
