"""The "For you" page in Chromium, against the real server."""

from playwright.sync_api import expect

from tests.features.recommend.clubs import MOVIES, VOTES, on_clubs, register
from tests.webapp.browsers import visit


def test_a_visitor_rates_a_movie_and_sees_the_list_change(browser, either_site, registry, monkeypatch):
    for name in "store", "log", "prefix":
        monkeypatch.setenv(f"REELRANK_{name.upper()}", getattr(either_site.settings, name))
    either_site.publish(MOVIES, VOTES)
    registry.promote(register(registry, on_clubs("blend")).label, "a test")
    with visit(browser, either_site.settings) as page:
        page.goto("/")
        page.get_by_role("link", name="For you").click()
        titles, status = page.locator("#picks strong"), page.locator("#heading [role=status]")
        expect(titles).to_have_count(20)
        expect(status).to_contain_text("popular with everyone")

        page.get_by_role("group", name="Your rating of Western Tale 1", exact=True).get_by_label("Rate 5 out").click()
        expect(status).to_contain_text("is saved")
        either_site.drain()
        expect(status).to_contain_text("Picked from your 1 rating.")
        expect(page.locator("#picks li").first).to_contain_text("Because you liked Western Tale 1")
        assert all(title.startswith("Western") for title in titles.all_inner_texts()[:5])
        assert "Western Tale 1" not in titles.all_inner_texts()

        page.get_by_label("Genre").select_option("Romance")
        expect(titles.filter(has_text="Romance")).to_have_count(20)
