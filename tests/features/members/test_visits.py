"""What members and editors do in Chromium, on a phone, while the stream moves only when it is told to."""

from contextlib import closing, contextmanager
from typing import Any, NamedTuple

import pytest
from playwright.sync_api import expect

from reelrank.domain.movies import Movie
from tests.features.members.test_upload import FILMS, zipped
from tests.support.site import Site
from tests.support.streaming import rebuild
from tests.support.waiting import wait_until
from tests.support.web_app import served_here
from tests.support.worker import working
from tests.webapp import catalogue
from tests.webapp.browsers import open_page

WIDTH = 360
EXTRAS = [Movie(f"x{number}", f"Extra {number}", 1950) for number in range(1200)]
MOVIES = [*catalogue.MOVIES[:6], *EXTRAS]


class Visit(NamedTuple):
    page: Any
    site: Site

    def api(self, method, path, body=None):
        answer = self.page.request.fetch(f"/api/{path}", method=method, data=body)
        assert answer.ok, answer.text()
        return answer.json()

    def press(self, name):
        with self.page.expect_navigation():
            self.page.get_by_role("button", name=name).first.press("Enter")

    def sees(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)
        assert self.page.evaluate("document.documentElement.scrollWidth") == WIDTH

    def open_movie(self, movie_id):
        self.page.goto(f"/movie_ratings?movie_id={movie_id}")

    def rate(self, stars):
        self.page.get_by_label(f"Rate {stars} out of 5").press("Enter")
        self.sees("#vote-status", f"Your {stars} is saved")

    def sign_in(self, user_id):
        self.page.goto(self.api("POST", f"users/{user_id}/sign-in?next=/me")["url"])

    def upload(self, **files):
        self.page.goto("/me")
        content = zipped({f"{name}.csv": text for name, text in files.items()})
        file = {"name": "letterboxd.zip", "mimeType": "application/zip", "buffer": content}
        self.page.get_by_label("Your export").set_input_files(file)
        self.press("Import")

    def batch(self):
        self.site.drain()
        rebuild(self.site, MOVIES, catalogue.VOTES, aliases=self.site.queries.live().fields().merged_into)


@contextmanager
def visiting(browser, settings):
    with closing(Site(settings)) as site:
        site.publish(MOVIES, catalogue.VOTES)
        with served_here(settings) as served, working(settings):
            address, phone = f"http://127.0.0.1:{served.port}", {"width": WIDTH, "height": 700}
            with open_page(browser, address, allowed=["Failed to load resource"], viewport=phone) as page:
                yield Visit(page, site)


def a_vote_that_is_gone_is_not_waited_for(visit):
    page, site = visit
    visit.sign_in("gone")
    visit.open_movie("6")
    visit.rate(4)
    visit.api("DELETE", "ratings/gone/6")  # as another device does
    site.drain()
    page.reload()
    visit.sees("#vote-status", "You have not rated")

    visit.rate(3)
    cookies = page.context.cookies()
    page.get_by_role("button", name="Withdraw").press("Enter")
    visit.sees("#vote-status", "Your withdrawal is saved")
    page.context.add_cookies(cookies)  # its reply was lost
    site.drain()
    page.reload()
    visit.sees("#vote-status", "You have not rated")

    visit.rate(2)
    visit.api("DELETE", "users/gone")
    page.reload()
    visit.sees("#vote-status", "You have not rated")
    expect(page.locator("#member")).to_have_count(0)


def signing_in_brings_a_note_and_then_both_sets(visit):
    page, site = visit
    visit.open_movie("4")
    visit.rate(5)
    visit.sign_in("u1")
    visit.sees("#heading", "before you signed in is being added")
    wait_until(lambda: site.drain() or "being added" not in page.locator("#heading").inner_text(), "the merge")
    expect(page.locator("#ratings tbody strong")).to_have_text(["Hamlet", "The Matrix Reloaded", "The Matrix"])


def an_upload_shows_what_was_stored_and_its_result_can_be_come_back_to(visit):
    page, site = visit
    files = {
        "watched": f"{FILMS}\n2023-04-02,Unseen,2020,a\n2023-04-03,Unseen,2020,a\n",
        "ratings": f"{FILMS},Rating\n2023-04-02,Hamlet,,b,3.5\n2023-04-02,Amelie,2001,c,2\n",
    }
    visit.upload(**files)
    expect(page.locator("#imported li")).to_have_text(["1 rated", "1 watched"])
    visit.sees("#unmatched", "Your export gives it 3.5")
    page.get_by_role("link", name="Hamlet").press("Enter")
    page.get_by_role("link", name="Hamlet 1948").press("Enter")
    page.wait_for_url("**/movie_ratings?movie_id=3")
    visit.rate(4)
    page.go_back()
    page.go_back()
    visit.sees("#unmatched", "You gave Hamlet (1948) 4")
    site.drain()
    page.reload()
    visit.sees("#unmatched", "You gave Hamlet (1948) 4")

    visit.upload(**files)
    expect(page.locator("#imported li")).to_have_text(["2 already here, or changed here since"])
    page.get_by_role("link", name="your movies").press("Enter")
    page.locator("#watches").get_by_role("link", name="Unseen").press("Enter")
    visit.sees("#watchlist", "You have watched it")


def long_lists_have_a_count_and_pages(visit):
    page, site = visit
    visit.upload(watchlist=FILMS + "".join(f"\n2023-04-02,{movie.title},1950,{movie.movie_id}" for movie in EXTRAS))
    site.drain()
    page.goto("/me")
    page.get_by_role("link", name="All 1,200").press("Enter")
    page.get_by_role("link", name="Page 20").press("Enter")
    page.wait_for_url("**/me/watchlist?page=20")
    expect(page.locator(".posters li")).to_have_count(60)
    visit.press("Take it off")
    visit.sees(".pager", "1,199 in all")
    expect(page).to_have_url("/me/watchlist?page=20")

    for movie in EXTRAS[100:125]:
        visit.api("PATCH", f"movies/{movie.movie_id}", {"hidden": True})
    site.drain()
    page.goto("/edit")
    visit.sees("#unlisted", "25 in all")
    page.get_by_role("link", name="Next").press("Enter")
    expect(page.locator("#unlisted li strong")).to_have_text(["Extra 124"])


def not_interested_can_be_seen_and_undone(visit):
    page, site = visit
    page.goto("/for_you")
    title = page.locator("#picks strong").first.inner_text()
    page.get_by_role("button", name="Not interested").first.press("Enter")
    visit.sees("#picks li >> nth=0", "Left out")
    site.drain()
    page.get_by_role("button", name="Update my list").press("Enter")
    expect(page.locator("#picks strong").first).not_to_have_text(title)
    page.get_by_role("link", name="Yours").press("Enter")
    visit.sees("#dismissed", title)
    visit.press("Undo")
    expect(page.locator("#dismissed")).to_be_hidden()
    site.drain()
    page.goto("/for_you")
    expect(page.locator("#picks strong").first).to_have_text(title)


def pages_agree_or_tell_of_a_recount_around_a_merge_of_movies(visit):
    page, site = visit
    visit.open_movie("x1")
    visit.rate(4)
    visit.press("Add to your watchlist")
    visit.api("POST", "movies/x1/merge", {"into": "x2"})
    site.drain()
    page.goto("/me")
    visit.sees("#recount", "A recount is on its way")
    expect(page.locator("#ratings tbody strong")).to_have_text(["Extra 2"])
    page.locator("#watchlist").get_by_role("link", name="Extra 2").press("Enter")
    visit.sees("#vote-status", "Your 4 is saved. A recount")
    visit.press("Take it off")
    site.drain()
    page.goto("/me")
    visit.sees("#watchlist", "It is empty")

    visit.batch()
    visit.api("DELETE", "movies/x1/merge")
    site.drain()
    visit.open_movie("x1")
    visit.rate(1.5)
    site.drain()
    visit.sees("#vote-status", "Your 1.5 is saved. A recount")
    visit.sees("#recount", "A recount is on its way")
    visit.batch()
    page.reload()
    visit.sees("#vote-status", "Your 1.5 is counted")
    visit.sees("#count", "1 vote")
    expect(page.locator("#recount")).to_have_count(0)


def an_editor_is_warned_first_and_answered_truly(visit):
    page, site = visit

    def confirm(caveat, outcome):
        end = site.log.extent().end
        visit.sees("#warning", caveat)
        visit.press("Do it anyway")
        visit.sees("#done", outcome)
        visit.sees("#done", caveat)
        assert sum(site.log.extent().end.values()) == sum(end.values()) + 1

    visit.api("PATCH", "movies/x4", {"hidden": True})
    page.goto("/edit?movie_id=x3&q=x4")
    visit.press("Merge into this")
    confirm("Extra 4 is hidden", "Merged.")
    visit.api("PATCH", "movies/x4", {"hidden": False})
    visit.press("Hide from the site")
    confirm("merged into Extra 4, which is on the site", "Saved.")
    page.goto("/edit?movie_id=x4")
    visit.sees("#history li >> nth=1", "Merged it into Extra 4")
    page.get_by_label("IMDb id").fill("tt0133093")
    visit.press("Save")
    confirm("The Matrix (id 1) has the same IMDb id", "Saved.")


def adding_a_movie_twice_or_without_a_title(visit):
    page, site = visit
    page.goto("/edit/new")
    page.get_by_label("Title", exact=True).fill(" ")
    visit.press("Add the movie")
    visit.sees("#failure", "Title must not be blank")
    page.locator("form.fields").evaluate("form => form.noValidate = true")
    page.get_by_label("Title", exact=True).fill("")
    visit.press("Add the movie")
    visit.sees("#failure", "Title must not be blank")

    page.get_by_label("Title", exact=True).fill("Twice")
    page.route("**/edit", lambda route: (route.fetch(max_redirects=0), route.continue_()), times=1)  # sent twice
    visit.press("Add the movie")
    expect(page.locator(".outcome")).to_have_text(["Added."])
    expect(page.locator("#history li")).to_have_count(1)
    site.drain()
    assert [movie["title"] for movie in visit.api("GET", "movies?q=twice")["results"]] == ["Twice"]


def a_poster_that_fails_leaves_its_cover(visit):
    page, site = visit
    visit.open_movie("x5")
    visit.api("PATCH", "movies/x5", {"poster_url": page.evaluate("new URL('/static/none.png', location).href")})
    site.drain()
    for _ in "as the page refreshes itself", "after a reload":
        expect(page.locator("#about img")).to_have_attribute("data-failed", "")
        expect(page.locator("#about img")).to_be_hidden()
        page.reload()


def signing_out_in_a_second_tab(visit):
    visit.sign_in("tabs")
    with visit.page.context.new_page() as second:
        second.goto("/me")
        visit.press("Sign out")
        second.get_by_role("button", name="Sign out").press("Enter")
        expect(second).to_have_url("/movie_ratings")
        expect(second.locator("#member, #failure")).to_have_count(0)


STORIES = [
    a_vote_that_is_gone_is_not_waited_for,
    signing_in_brings_a_note_and_then_both_sets,
    an_upload_shows_what_was_stored_and_its_result_can_be_come_back_to,
    long_lists_have_a_count_and_pages,
    not_interested_can_be_seen_and_undone,
    pages_agree_or_tell_of_a_recount_around_a_merge_of_movies,
    an_editor_is_warned_first_and_answered_truly,
    adding_a_movie_twice_or_without_a_title,
    a_poster_that_fails_leaves_its_cover,
    signing_out_in_a_second_tab,
]


@pytest.mark.parametrize("story", STORIES)
def test_embedded(browser, settings, story):
    with visiting(browser, settings) as visit:
        story(visit)


def test_on_kafka_hbase_and_postgresql(browser, servers, postgres_settings):
    with visiting(browser, servers.site_settings(postgres_settings)) as visit:
        for story in STORIES:
            visit.page.context.clear_cookies()
            story(visit)
