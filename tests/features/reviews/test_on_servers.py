"""Reviews through a real server, Kafka, HBase and PostgreSQL."""

from contextlib import closing

import requests
from playwright.sync_api import expect

from reelrank.settings import environment_for
from tests.features.reviews.support import Visitor, client_for, listed, meta
from tests.support.site import Site
from tests.support.waiting import wait_until
from tests.webapp.browsers import open_page
from tests.webapp.catalogue import MOVIES, VOTES
from tests.webapp.helpers import serving


def test_a_review_is_a_vote_follows_a_rating_and_is_moderated(servers, postgres, settings, browser):
    settings = servers.site_settings(settings, db=postgres.new_database(), api_key="key")
    operator = {"username": "", "password": "key"}
    with closing(Site(settings)) as site:
        site.publish(MOVIES, VOTES)
        api = client_for(settings)
        with (
            serving(settings, **environment_for(settings)) as (_, address),
            open_page(browser, address, http_credentials=operator) as page,
        ):

            def wait_for_votes(**counts):
                def counted():
                    site.drain()
                    histogram = requests.get(f"{address}/api/movies/2", timeout=60).json()["histogram"]
                    return {f"of_{stars[0]}": count for stars, count in histogram.items() if count} == counts

                wait_until(counted, f"the votes {counts}", pause=0.3)

            page.goto("/movie_ratings?movie_id=2")
            page.get_by_label("Stars").select_option("5")
            for label in "Your review", "Name to show":
                page.get_by_label(label).fill("Splendid")
            page.get_by_role("button", name="Post my review").click()
            wait_for_votes(of_2=1, of_3=1, of_5=1)
            page.get_by_role("button", name="Rate 3 out of 5").click()
            wait_for_votes(of_2=1, of_3=2)
            wait_until(lambda: meta(api)["ratings"] == {"3": 1}, "the stars to follow")

            review_id, reporters = listed(api)[0]["review_id"], [Visitor(api) for _ in range(3)]
            assert ({each.act("report", review_id) for each in reporters}, listed(api)) == ({303}, [])
            page.goto("/dashboard")
            tile = page.locator(".card", has_text="Reported reviews")
            expect(tile.locator("dd")).to_contain_text("1")
            tile.get_by_role("link").click()
            expect(page.locator("article h2")).to_have_text("The Matrix Reloaded 2003")
            page.get_by_label("Public response").fill("Thank you")
            page.get_by_role("button", name="Restore").click()
            expect(page.get_by_text("This queue is empty.")).to_be_visible()
            assert {each.act("report", review_id) for each in reporters} == {303}
            page.get_by_label("All reviews of a movie").fill("matrix reloded")
            page.get_by_role("button", name="Show").click()
            expect(page.locator("article")).to_contain_text("Reported again by 3")
            assert [(review["rating"], review["response"]) for review in listed(api)] == [(3, "Thank you")]
            wait_for_votes(of_2=1, of_3=2)
