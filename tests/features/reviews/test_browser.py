"""The pages of reviews in Chromium. The tests share one server, and each has a movie of its own."""

import re
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from reelrank.app import load_settings
from tests.features.dashboard.helpers import screenshot
from tests.features.reviews.support import KEY, Visitor, client_for, decide, listed, meta, post
from tests.support.films import placeholder
from tests.support.site import Site
from tests.webapp.browsers import open_page
from tests.webapp.catalogue import MOVIES, VOTES
from tests.webapp.helpers import logged, serving

SCRIPT = '<script>document.title = "run"</script><img src=x>'
PHONE = {"width": 360, "height": 700}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    settings = load_settings(home=tmp_path_factory.mktemp("home"), buckets=2)
    environment = {"REELRANK_API_KEY": "key", "REELRANK_WRITES_PER_MINUTE": "1000"}
    with closing(Site(settings)) as site:
        site.publish([*MOVIES, *map(placeholder, ["stars", "tabs", "offline", "queue", "gone"])], VOTES)
        with serving(settings, "--workers", "1", **environment) as (_, address):
            client = client_for(settings, api_key="key", writes_per_minute=1000)
            yield SimpleNamespace(site=site, address=address, client=client)


@pytest.fixture
def api(shared):
    return shared.client


@pytest.fixture
def visit(browser, shared):
    with ExitStack() as held:

        def visit(path, **options):
            options |= {"http_credentials": {"username": "", "password": "key"}, "viewport": PHONE}
            page = held.enter_context(open_page(browser, shared.address, **options))
            page.goto(path)
            return page

        yield visit


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def fill_in(page, text, stars="4"):
    page.get_by_label("Stars").select_option(stars)
    for label in "Headline", "Your review", "Name to show":
        page.get_by_label(label).fill(text)


def test_a_double_click_makes_one_review_which_its_author_edits_rerates_and_deletes(visit, api, shared):
    page = visit("/movie_ratings?movie_id=2")
    fill_in(page, SCRIPT)
    before = logged(shared.site)
    button(page, "Post my review").dblclick()
    own = page.locator(".review")
    expect(own.locator(".review-body")).to_have_text(SCRIPT)
    assert (logged(shared.site) - before, meta(api)["ratings"]) == (1, {"4": 1})
    expect(page.locator("#reviews :is(script, img)")).to_have_count(0)
    expect(own.get_by_text(re.compile("Helpful|Report"))).to_have_count(0)

    shared.site.drain()
    expect(page.locator("#count")).to_have_text("3 votes")
    own.get_by_role("link", name="Edit").click()
    page.get_by_label("Your review").fill("On second thoughts")
    button(page, "Rate 2 out of 5").click()  # and the stream is stopped
    expect(own.get_by_role("img")).to_have_accessible_name("2 out of 5")
    expect(page.get_by_label("Stars")).to_have_value("2")
    button(page, "Save my review").click()
    expect(own.locator(".review-body")).to_have_text("On second thoughts")
    assert meta(api)["ratings"] == {"2": 1}

    own.get_by_text("Delete", exact=True).click()
    button(own, "Yes, delete it").click()
    expect(page.get_by_text("Your review is deleted.")).to_be_visible()
    expect(page.get_by_label("Your review")).to_be_empty()
    assert listed(api) == []

    fill_in(page, "Anew")
    button(page, "Post my review").click()
    expect(own.locator(".review-body")).to_have_text("Anew")
    newest = page.url
    page.go_back()
    assert page.url != newest
    expect(own.locator(".review-body")).to_have_text("Anew")
    expect(page.get_by_text("deleted")).to_have_count(0)


def test_a_report_is_confirmed_and_takes_three_and_a_cleared_review_stays_up(visit, api):
    review_id = post(api, product_id=5, body="Disputed")
    page, stale = visit("/movie_ratings?movie_id=5"), Visitor(api, movie_id="5")
    page.get_by_text("Report", exact=True).press("Enter")
    expect(page.get_by_text("Ask a moderator")).to_be_visible()
    for visitor in stale, Visitor(api):
        visitor.act("report", review_id)
    assert len(listed(api, 5)) == 1
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(f"#review-{review_id}")).to_contain_text("That review is hidden")

    page.goto("/dashboard")
    tile = page.locator(".card", has_text="Reported reviews")
    expect(tile.locator("dd")).to_contain_text("1")
    tile.get_by_role("link").click()
    card = page.locator(f"article#review-{review_id}")
    expect(card.get_by_role("heading", level=2)).to_have_text("Amélie 2001")
    button(card, "Restore").click()
    expect(page.get_by_text("This queue is empty.")).to_be_visible()
    stale.act("report", review_id)
    page.reload()
    expect(card).to_contain_text(re.compile(r"On show\.\s+Cleared on"))
    button(card, "Clear").click()
    expect(page.get_by_text("This queue is empty.")).to_be_visible()
    page.goto("/movie_ratings?movie_id=5")
    expect(card).to_contain_text("You reported this. A moderator has looked at it")


def test_moderation_keeps_what_is_typed_and_what_another_tab_saved(visit, api):
    first, second = (post(api, product_id=product_id) for product_id in (3, 4))
    decide(api, first, "hide")
    page = visit("/moderation")
    page.get_by_label("All reviews of a movie").fill("hamlet")
    button(page, "Show").click()
    expect(page.locator("article h2")).to_have_text(["Hamlet 1996", "Hamlet 1948"])
    one, other = (page.locator(f"#review-{review_id}") for review_id in (first, second))
    assert api.post(f"/moderation/{first}", data={"decision": "respond", "response": SCRIPT}, headers=KEY).location
    other.get_by_label("Public response").fill("Half a thought")
    button(one, "Restore").click()
    expect(one).to_contain_text("The review is cleared.")
    expect(one.locator(".response p")).to_have_text(SCRIPT)
    expect(other.get_by_label("Public response")).to_have_value("Half a thought")
    assert [listed(api, product_id)[0]["response"] for product_id in (3, 4)] == [SCRIPT, None]


@pytest.mark.parametrize(("movie_id", "has_scripts"), [("1", True), ("7", False)])
def test_helpful_on_page_two_is_counted_in_view(visit, api, movie_id, has_scripts):
    ids = [post(api, product_id=movie_id, body="Some\nlines\n" * 3) for _ in range(14)]
    page = visit(f"/movie_ratings?movie_id={movie_id}&reviews_page=2", java_script_enabled=has_scripts)
    card = page.locator(f"#review-{ids[0]}")
    button(card, "Helpful (0)").dblclick() if has_scripts else button(card, "Helpful (0)").click()
    expect(button(card, "Helpful (1)")).to_be_disabled()
    expect(button(card, "Helpful (1)")).to_be_in_viewport()
    expect(page.get_by_text("Page 2 of 2")).to_be_visible()


def test_a_draft_outlives_other_clicks_and_a_fault_and_a_long_review_is_folded(visit, api):
    post(api, product_id=6, body="Top" + "\n" * 300 + "Bottom")
    page = visit("/movie_ratings?movie_id=6", allowed=["400"])
    card = page.locator(".review")
    assert card.bounding_box()["height"] < 300
    expect(card.get_by_text("Bottom")).to_be_hidden()
    card.get_by_text("Read the rest").click()
    expect(card.get_by_text("Bottom")).to_be_visible()

    fill_in(page, "Half a thought", "2")
    page.get_by_label("Links to photos").fill("my photo")
    button(card, "Helpful (0)").click()
    expect(button(card, "Helpful (1)")).to_be_disabled()
    card.get_by_text("Report", exact=True).click()
    button(card, "Yes, report it").click()
    expect(card).to_contain_text("Thank you for your report.")
    decide(api, listed(api, 6)[0]["review_id"], "restore")
    page.get_by_role("link", name="Newest").click()
    page.wait_for_url("**reviews=newest*")
    page.goto("/movie_ratings?movie_id=5")
    expect(page.get_by_label("Your review")).to_be_empty()
    page.goto("/movie_ratings?movie_id=6")
    expect(page.get_by_label("Stars")).to_have_value("2")
    button(page, "Post my review").click()
    expect(page.locator("#reviews").get_by_role("alert")).to_contain_text(
        "Each link to a photo must begin with http or https"
    )
    expect(page.get_by_label("Your review")).to_have_value("Half a thought")
    page.reload()
    expect(page.get_by_label("Links to photos")).to_have_value("my photo")


def save(page, text):
    page.get_by_label("Your review").fill(text)
    page.get_by_role("button", name=re.compile("(Post|Save) my review")).click()


def test_correcting_a_review_leaves_the_rating_as_it_is(visit, shared):
    page, before = visit("/movie_ratings?movie_id=stars"), logged(shared.site)
    stars, body, rating = page.get_by_label("Stars"), page.locator(".review-body"), page.locator("#your-rating")
    fill_in(page, "First", "1")
    button(page, "Rate 4.5 out of 5").click()
    expect(stars).to_have_value("5")
    save(page, "First")
    expect(body).to_have_text("First")
    expect(rating).to_have_attribute("data-rating", "4.5")

    fill_in(page, "Second", "1")
    button(page, "Rate 2.5 out of 5").click()
    expect(stars).to_have_value("3")
    page.reload()
    save(page, "Second")
    expect(body).to_have_text("Second")
    expect(rating).to_have_attribute("data-rating", "2.5")

    page.locator("[name=withdraw]").click()
    expect(rating).to_have_attribute("data-rating", "")
    save(page, "Third")
    expect(body).to_have_text("Third")
    assert logged(shared.site) - before == 3


def test_a_second_tab_is_warned_before_it_replaces_a_review(visit, api):
    first = visit("/movie_ratings?movie_id=tabs")
    (second := first.context.new_page()).goto(first.url)
    fill_in(second, "From the second")
    fill_in(first, "From the first")
    button(first, "Post my review").click()
    expect(first.locator(".review-body")).to_have_text("From the first")
    button(second, "Post my review").click()
    expect(second.get_by_role("alert").filter(has_text="has changed")).to_contain_text("From the first")
    screenshot(second, "second-tab")
    save(first, "From the first, corrected")
    expect(first.locator(".review-body")).to_have_text("From the first, corrected")
    second.reload()  # its draft is still of the older text
    save(second, "From the second")
    expect(second.get_by_role("alert").filter(has_text="has changed")).to_contain_text("corrected")
    assert [review["body"] for review in listed(api, "tabs")] == ["From the first, corrected"]
    save(second, "From the second")
    expect(second.locator(".review .review-body")).to_have_text("From the second")


def test_a_form_that_is_sent_offline_says_so_and_keeps_its_draft(visit):
    page = visit("/movie_ratings?movie_id=offline", allowed=["ERR_INTERNET_DISCONNECTED"])

    def press_offline(name):
        page.context.set_offline(True)
        button(page, name).click()
        expect(page.get_by_role("alert").filter(has_text="cannot be reached")).to_be_in_viewport()
        screenshot(page, f"offline {name}")
        page.context.set_offline(False)
        page.reload()

    fill_in(page, "On a train")
    press_offline("Post my review")
    button(page, "Post my review").click()
    expect(page.locator(".review-body")).to_have_text("On a train")
    page.goto("/moderation?product_id=offline")
    page.get_by_label("Public response").fill("In a tunnel")
    press_offline("Save response")
    expect(page.get_by_label("Public response")).to_have_value("In a tunnel")


def test_a_moderator_decides_only_on_the_text_that_they_saw(visit, api):
    author = visit("/movie_ratings?movie_id=queue")
    fill_in(author, "Rude")
    button(author, "Post my review").click()
    expect(author.locator(".review-body")).to_have_text("Rude")
    decide(api, listed(api, "queue")[0]["review_id"], "hide")
    author.reload()
    expect(author.locator("#write-review")).to_contain_text("A moderator has hidden it.")
    author.get_by_text("Delete", exact=True).click()
    button(author, "Yes, delete it").click()
    expect(author.get_by_text("Your review is deleted.")).to_be_visible()
    fill_in(author, "Mild")
    button(author, "Post my review").click()
    expect(author.get_by_text("Your review is saved. It is hidden until a moderator")).to_be_in_viewport()

    page = visit("/moderation", allowed=["409"])
    card = page.locator("article", has_text="posted it again")
    expect(card.locator(".review-body")).to_have_text("Mild")
    with author.expect_event("load"):
        save(author, "Rude again")
    card.get_by_label("Public response").fill("Thank you")
    button(card, "Restore").click()
    expect(card.get_by_role("alert")).to_contain_text("Its author has changed this review")
    expect(card.locator(".review-body")).to_have_text("Rude again")
    expect(card.get_by_label("Public response")).to_have_value("Thank you")
    screenshot(page, "changed")
    assert listed(api, "queue") == []
    button(card, "Keep hidden").click()
    expect(page.get_by_text("The review is hidden.")).to_be_visible()


def test_acting_on_a_deleted_review_says_so_where_it_stood(visit, api):
    review_id = (author := Visitor(api, movie_id="gone")).write()
    pages = [visit("/movie_ratings?movie_id=gone", java_script_enabled=has_scripts) for has_scripts in (True, False)]
    moderator = visit("/moderation?product_id=gone")
    author.send("/movie_reviews", delete=review_id)
    for page, name in zip([*pages, moderator], ["Helpful (0)", "Helpful (0)", "Hide"], strict=True):
        button(page, name).click()
        expect(page.locator(f"p#review-{review_id}")).to_contain_text("That review has been deleted")
        expect(page.locator(f"p#review-{review_id}")).to_be_in_viewport()
