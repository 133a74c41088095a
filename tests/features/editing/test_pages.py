"""/edit, in Chromium."""

import re

from playwright.sync_api import expect

from tests.webapp.browsers import visit
from tests.webapp.catalogue import HOSTILE_TITLE

LOGIN = {"username": "Ann", "password": "never-seen"}


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def test_an_editor_adds_changes_hides_and_merges_on_a_phone(browser, settings, published):
    with visit(browser, settings, http_credentials=LOGIN, viewport={"width": 360, "height": 700}) as page:
        page.goto("/edit")
        page.get_by_label("Title or id").fill("Opening Night")
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="No movie matches")).to_be_visible()
        page.get_by_role("link", name="Add a movie").click()
        page.get_by_label("Genres").fill("drama, Noir")
        page.keyboard.press("Enter")
        expect(page.locator("#done")).to_have_text("Added.")
        expect(page.locator("#waiting")).to_contain_text("does not show the latest change yet")
        page.get_by_label("Cast").fill("Zoë")
        published.drain()
        expect(page.locator("#waiting")).to_be_empty()

        # Another editor's change to another field stands.
        page.request.patch("/api/movies/8", data={"runtime": 144}, headers={"Authorization": "Bearer never-seen"})
        press(page, "Hide from the site")
        expect(page.get_by_label("Runtime")).to_have_value("144")
        published.drain()
        assert page.request.get("/api/movies/8").status == 404
        press(page, "Show on the site")
        expect(page.locator("#history li").first).to_contain_text(re.compile(r"Ann \(api_key\).*Showed it", re.DOTALL))
        published.drain()
        movie = page.request.get("/api/movies/8").json()
        assert [movie[name] for name in ("title", "genres", "cast")] == ["Opening Night", ["Drama", "Noir"], ["Zoë"]]

        page.get_by_label("the movie to keep").fill("7")
        page.keyboard.press("Enter")
        expect(page.locator("#candidate-1")).to_contain_text(HOSTILE_TITLE)
        press(page, "Merge into this")
        expect(page.locator("#waiting")).to_contain_text("next batch")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        published.drain()
        page.goto("/edit")
        page.locator("#unlisted").get_by_role("link", name="Opening Night").click()
        press(page, "Undo the merge")
        expect(page.locator("#done")).to_have_text("The merge is undone.")


def test_an_editor_translates_a_title_and_a_german_visitor_finds_it(browser, settings, published):
    options = {"http_credentials": LOGIN, "viewport": {"width": 360, "height": 700}, "locale": "de-AT"}
    with visit(browser, settings, allowed=["400"], **options) as page:
        page.goto("/edit?movie_id=1")
        typed = {
            "Another language": "de",
            "Its name in": "Die Simulation",
            "Another attribute": "age",
            "Its value": "0",
        }
        for label, text in typed.items():
            page.get_by_label(label).fill(text)
        page.keyboard.press("Enter")
        expect(page.get_by_label("Title (de)")).to_have_value("Die Simulation")
        published.drain()
        page.get_by_label("Attribute age").fill("old")
        page.keyboard.press("Enter")
        expect(page.locator("#failure")).to_have_text("Attribute age must be a number, as it is in the catalogue.")
        page.get_by_label("Attribute age").fill("")
        page.keyboard.press("Enter")
        expect(page.get_by_label("Attribute age")).to_have_count(0)
        press(page, "Undo")
        expect(page.get_by_label("Attribute age")).to_have_value("0")
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        published.drain()

        page.goto("/movie_ratings")
        page.get_by_label("Movie title").first.fill("simul")
        page.get_by_role("option", name="Die Simulation").click()
        expect(page.locator("h1")).to_contain_text("Die Simulation")
        expect(page.locator("#about")).to_contain_text("Also known as The Matrix")


def test_a_mistake_keeps_what_was_typed_and_names_the_field(client, published):
    token = re.search(r'name="csrf_token" value="([^"]+)"', client.get("/edit?movie_id=1").text)[1]
    form = {"movie_id": "1", "title": "Typed", "was-title": "The Matrix", "imdb_id": "nm1"}
    assert client.post("/edit", data=form).status_code == 400
    page = client.post("/edit", data=form | {"csrf_token": token})
    assert page.status_code == 400
    for part in "IMDb id must be like", 'value="Typed"', 'name="was-title" value="The Matrix"', 'aria-invalid="true"':
        assert part in page.text
    assert client.post("/edit", data=form | {"csrf_token": token, "action": "add", "imdb_id": ""}).status_code == 409


def test_the_desk_lists_a_movie_as_soon_as_it_is_hidden(client, published):
    assert 'id="unlisted"' not in client.get("/edit").text
    client.patch("/api/movies/5", json={"hidden": True})
    published.drain()
    assert "Amélie" in client.get("/edit").text.partition('id="unlisted"')[2].partition("</section>")[0]
