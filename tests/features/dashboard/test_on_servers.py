"""The dashboard of a real web server, stream and batch, on Kafka, HBase and PostgreSQL."""

import json
from contextlib import closing

from playwright.sync_api import expect

from reelrank.batch.rebuild import rebuild
from reelrank.data_prep.load.ingest import ingest
from reelrank.settings import environment_for
from reelrank.speed.job import SpeedJob
from tests.features.dashboard.helpers import button, refresh, screenshot, tile
from tests.speed.test_job import running
from tests.support.site import Site
from tests.support.waiting import wait_until
from tests.support.web_service import web_service
from tests.webapp.browsers import open_page
from tests.webapp.helpers import serving

HONEST, BOMBERS = 40, 30


def write_files(folder):
    folder.mkdir()
    (folder / "movies.csv").write_text("movieId,title,genres\n1,Toy Story (1995),Comedy\n2,Heat (1995),Crime\n")
    votes = (f"{user},{movie},{4 + user % 2},{10**9 + user * 10**6}\n" for user in range(HONEST) for movie in (1, 2))
    (folder / "ratings.csv").write_text("userId,movieId,rating,timestamp\n" + "".join(votes))
    return folder


def test_an_attack_a_stopped_stream_and_a_lost_database(
    browser, spark, servers, postgres, postgres_settings, tmp_path, monkeypatch
):
    def shows(place, text):
        wait_until(lambda: refresh(page) or text in " ".join(page.locator(place).inner_text().split()), repr(text))

    def votes():
        return page.request.get("/api/movies/1").json()["count"]

    with (
        web_service(monkeypatch, lambda _: (200, {})) as hook,
        closing(Site(settings := servers.site_settings(postgres_settings, alert_webhook=hook.url, shards=1))) as site,
    ):
        ingest(site.runtime.master, [write_files(tmp_path / "files")])
        rebuild(spark, site.runtime)
        with (
            serving(settings, "--workers", "1", **environment_for(settings)) as (_, address),
            open_page(browser, address) as page,
        ):
            page.clock.install()
            page.goto("/dashboard")
            with running(SpeedJob(spark, site.runtime)):
                shows("#health", "Nothing is wrong")
                attack = [{"user_id": f"bomber {n}", "movie_id": "1", "rating": 0.5} for n in range(BOMBERS)]
                assert page.request.post("/api/ratings", data=attack).status == 202
                shows("#alerts", f"Review bombing of Toy Story (movie 1): {BOMBERS} accounts")
                wait_until(lambda: votes() == HONEST + BOMBERS, "the attack to count")
                button(page, f"Exclude {BOMBERS} accounts").click()
                expect(page.locator("#alerts")).to_contain_text("pending")

            shows("#health", "The stream is not running")
            expect(page.locator("#table-runs")).to_contain_text("stopped")
            wait_until(lambda: votes() == HONEST, "the worker's batch", 360, 0.5)
            shows("#alerts", f"{BOMBERS} votes are left out")
            shows("#alerts", "Start reelrank stream")
            wait_until(lambda: len(hook.calls) == 2, "the webhook")
            assert [json.loads(call.body)["kind"] for call in hook.calls] == ["review_bombing", "stream_stopped"]
            expect(page.locator("#chart-events .plot-container")).to_be_visible()
            screenshot(page, "on-servers")

            postgres.stop()
            try:
                shows("#health", "Cannot reach the database")
                expect(page.locator("#alerts")).to_contain_text("unknown")
                expect(tile(page, "Stream lag")).to_have_text("0 events")
            finally:
                postgres.start()
            shows("#health", "1 open alert")
