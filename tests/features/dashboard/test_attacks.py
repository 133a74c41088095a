"""Attacks as an operator meets them: the real log, stream, detector and pages."""

import json
import random
import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from reelrank.db.job_kinds import BATCH
from reelrank.db.job_queue import JobQueue
from reelrank.domain.movies import Movie
from reelrank.domain.times import now_ms
from reelrank.features.abuse.hooks import stream_detector
from reelrank.monitoring.alerts import list_alerts
from reelrank.monitoring.exclusions import current_exclusions
from reelrank.monitoring.heartbeat import WORKER, Heartbeat
from reelrank.serving.schema.generation import Tables, save_exclusions
from tests.features.dashboard.helpers import PHONE, button, refresh, screenshot
from tests.support.commands import invoke
from tests.support.servers import with_exports
from tests.support.site import winning_votes
from tests.support.web_service import web_service

MOVIES = [Movie("1", "Alien"), Movie("2", "Brazil"), Movie("3", "Casablanca")]
HONEST = [(f"fan{n}", movie, 4 + n % 3 / 2, 1_500_000_000_000 + n * 10**9) for n in range(150) for movie in "123"]


class Story:
    def __init__(self, site):
        self.site, self.database, self.detector = site, site.runtime.database, stream_detector(site.runtime)
        self.votes, self.clock_ms = list(HONEST), now_ms() - 3_600_000
        self.batch()

    def wave(self, accounts, movies="1"):
        users = [account if isinstance(account, str) else f"bot{account:03}" for account in accounts]
        pairs = [(user, movie) for user in users for movie in movies]
        self.votes += (votes := [(*pair, 0.5, self.clock_ms + 10 * number) for number, pair in enumerate(pairs)])
        self.clock_ms += 20_000
        self.site.send(*votes)
        self.site.drain()
        self.detector.look()

    def batch(self):
        """A generation with today's exclusions, into which the stream takes the whole log. Others test Spark's."""
        requests, self.in_force = JobQueue(self.database), current_exclusions(self.database)
        generation = self.site.stage(MOVIES, HONEST, has_exclusions=bool(self.in_force))
        save_exclusions(Tables(self.site.store, generation), self.in_force)
        self.site.writer.promote(generation)
        self.site.drain()
        requests.withdraw(requests.pending(BATCH))
        self.detector.look()

    def bombs(self, movie_id="1"):
        return self.site.queries.live().movies([movie_id])[0].histogram[0]

    def alerts(self):
        return [listed.as_json() for listed in list_alerts(self.database)]


@pytest.fixture
def story(site):
    return Story(site)


class TestWithAWebhook:
    @pytest.fixture
    def hook(self, monkeypatch):
        with web_service(monkeypatch, lambda _: (200, {})) as server:
            yield server

    @pytest.fixture
    def settings(self, settings, hook):
        return with_exports(settings, {}, alert_webhook=hook.url)

    def test_votes_after_a_dismissal_an_exclusion_or_its_undoing_are_news(self, dashboard, story, hook, lease):
        def sent():
            return [json.loads(call.body)["details"]["accounts"] for call in hook.calls]

        story.wave(range(15))
        with dashboard("/dashboard?span=day") as page:
            alerts, health = page.locator("#alerts li"), page.locator("#health")
            expect(alerts).not_to_contain_text(re.compile(r"\.\d{3}Z"))
            button(page, "Dismiss").click()
            expect(health.locator("h2")).to_have_text("Nothing is wrong")
            story.wave(range(15, 75))
            refresh(page)
            expect(alerts.first).to_contain_text("Alien (movie 1) goes on: new votes from 60 accounts")
            button(page, "Exclude 60 accounts").press("Enter")
            expect(page).to_have_url(re.compile(r"/dashboard\?span=day#alert-"))
            expect(alerts.first).to_contain_text("The next batch leaves out 60 votes. Run reelrank batch.")
            expect(health).to_contain_text("A change does not count yet: 60 accounts were excluded.")
            story.batch()
            refresh(page)
            expect(alerts.first).to_contain_text("60 votes are left out of the rankings.")
            assert "60 ratings were left out" in page.request.get("/movie_ratings?movie_id=1").text()
            assert (story.bombs(), sent()) == (15, [15, 60])

            story.wave(range(15, 75))  # the same accounts
            refresh(page)
            expect(health).to_contain_text("1 open alert")
            expect(alerts.nth(1)).to_contain_text("0 votes are left out of the rankings. 60 votes were changed later.")
            assert "No votes were left out" in page.request.get("/movie_ratings?movie_id=1").text()
            assert (story.bombs(), sent()) == (75, [15, 60, 60])
            screenshot(page, "voted-again")

            Heartbeat(story.database, WORKER).tick()
            button(page, "Undo the exclusion").click()  # while the later alert is open
            expect(health).to_contain_text("the exclusion of 60 accounts was undone. The worker starts")
            expect(page.locator("#alerts")).not_to_contain_text("are excluded")
            button(page, "Dismiss").click()
            expect(health).not_to_contain_text("open alert")
            story.batch()
            story.wave(range(75, 575))
            refresh(page)
            expect(button(page, "Exclude 500 accounts")).to_be_visible()
            assert sent() == [15, 60, 60, 500]


def test_an_undone_exclusion_names_the_other_that_keeps_its_votes_out(dashboard, story):
    story.wave(range(30), movies="12")
    with dashboard() as page:
        first, second = (page.locator("#alerts li").filter(has_text=title) for title in ("Alien", "Brazil"))
        for alert in first, second:
            button(alert, "Exclude 30 accounts").click()
            expect(alert).to_contain_text("30 of 30 accounts are excluded")
        story.batch()
        button(first, "Undo the exclusion").click()
        expect(first).to_contain_text(re.compile(r"30 votes are left out.*review_bombing-\w+ covers 30 votes", re.S))
        expect(first).not_to_contain_text("pending")
        screenshot(page, "held-by-another")
        first.get_by_role("link", name="review_bombing-").click()
        button(page, "Undo the exclusion").click()
        expect(page.locator("#alerts")).to_contain_text("The next batch counts 30 votes again.")
        story.batch()
        assert (story.bombs("1"), story.bombs("2")) == (30, 30)


def test_an_operator_decides_only_on_what_they_saw_and_can_spare_an_account(dashboard, story, settings):
    story.wave([*range(15), "fan1", "fan2", "<b>fan</b>"])
    with dashboard(viewport=PHONE) as page:
        story.wave(range(15, 40))
        button(page, "Dismiss").click()
        expect(page.locator("#alerts")).to_contain_text("It stays open until you act on a page that shows them")
        page.get_by_role("link", name="the accounts and their votes").click()
        expect(page.locator("#alerts")).to_contain_text(re.compile(r"on any movie, from [\d: -]+ UTC to [\d: -]+ UTC"))
        expect(page.get_by_role("row", name="<b>fan</b>")).to_be_visible()
        honest = page.get_by_role("row", name="fan1")
        expect(honest).to_contain_text(re.compile(r"0\.5 at .* 2, of them 0 in the period\s+counts", re.S))
        button(honest, "Spare").press("Enter")
        expect(button(honest, "Stop sparing")).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        screenshot(page, "accounts")

        story.wave(range(40, 60))
        button(page, re.compile(r"Exclude \d+ accounts")).click()
        expect(button(page, "Exclude the other 20")).to_be_visible()
        [alert] = story.alerts()
        assert (alert["open"], alert["excluded_accounts"]) == (True, len(alert["user_ids"]) - 21)
        button(page, "Exclude the other 20").click()
        expect(page.locator("#alerts")).to_contain_text("closed")
        button(page.get_by_role("row", name="bot000"), "Spare").click()  # on second thoughts
        expect(page.locator("#alerts")).to_contain_text("2 accounts are spared")
        story.batch()
        assert [story.site.queries.live().vote(user, "1").rating for user in ("fan1", "bot000")] == [0.5, 0.5]
        assert (story.bombs(), len(story.alerts())) == (2, 1)


def test_excluding_more_accounts_leaves_the_period_of_the_first(dashboard, story, settings):
    story.wave(range(60))
    invoke(settings, "alerts", "exclude", key := story.alerts()[0]["id"], "--all-time")
    first = current_exclusions(story.database)
    story.wave(range(60, 80))
    with dashboard() as page:
        button(page, "Exclude 20 accounts").click()
        expect(page.locator("#alerts")).to_contain_text("20 of 20 accounts are excluded")
        expect(page.locator("#alerts")).to_contain_text("60 of 60 accounts are excluded from the beginning to")
    assert "Nothing was added" in invoke(settings, "alerts", "exclude", key).output
    assert (current_exclusions(story.database)[:60], len(current_exclusions(story.database))) == (first, 80)


def truth(story):
    """From every vote that was cast. Each is by account and movie, and gives the vote's time."""

    def is_out(user, time_ms):
        return any(user == own and start <= time_ms <= end for own, start, end in story.in_force)

    counted = winning_votes([vote for vote in story.votes if not is_out(vote[0], vote[3])])
    return SimpleNamespace(
        bombs={pair: time_ms for pair, (rating, time_ms) in counted.items() if rating == 0.5},
        left_out={pair: at for pair, (_, at) in winning_votes(story.votes).items() if is_out(pair[0], at)},
    )


def stands_for(alert, pair, time_ms):
    return (
        pair[0] in alert["user_ids"]
        and pair[1] == alert["movie_id"]
        and alert["start_ms"] <= time_ms <= alert["end_ms"]
    )


def number_in(text, pattern):
    return int(found[1]) if (found := re.search(rf"(\d+) {pattern} left out of the", text)) else 0


@pytest.mark.parametrize("seed", range(2))
def test_in_any_order_the_pages_say_what_is_left_out_and_no_vote_goes_unannounced(story, new_client, seed):
    rng, client, key = random.Random(seed), new_client(api_key="key"), {"Authorization": "Bearer key"}
    steps = rng.sample(["wave", "exclude", "batch"] * 6 + ["dismiss", "undo"] * 3 + ["spare"], 25)
    seen_left_out = 0
    for step in ["wave", *steps]:
        if step == "wave":
            story.wave(rng.sample(range(40), rng.randint(15, 25)), rng.choice(["1", "2", "12"]))
        elif step == "batch":
            story.batch()
        else:
            alert = rng.choice([one for one in story.alerts() if one["excluded"] == (step == "undo")] or story.alerts())
            form = {"action": step, "alert": alert["id"], "account": alert["user_ids"][0]}
            path = "dismissals" if step == "dismiss" else "alerts"
            assert client.post(f"/dashboard/{path}", data=form, headers=key).status_code == 303
        real, alerts = truth(story), story.alerts()
        for movie_id in "12":
            page = client.get(f"/movie_ratings?movie_id={movie_id}").text
            assert number_in(page, "ratings? (?:was|were)") == sum(movie == movie_id for _, movie in real.left_out)
            assert story.bombs(movie_id) == sum(movie == movie_id for _, movie in real.bombs)
        rows = dict(re.findall(r'<li id="alert-(.+?)">(.+?)</li>', client.get("/dashboard", headers=key).text, re.S))
        for alert in alerts:
            own = sum(stands_for(alert, *vote) for vote in real.left_out.items())
            assert number_in(rows[alert["id"]], "votes? (?:is|are)") == own
        if step == "wave":
            stored = current_exclusions(story.database)
            for pair, at in real.bombs.items():
                is_excluded = any(pair[0] == user and start <= at <= end for user, start, end in stored)
                if at >= story.clock_ms - 20_000 and not is_excluded:
                    assert any(alert["open"] and stands_for(alert, pair, at) for alert in alerts)
        seen_left_out += len(real.left_out)
    assert seen_left_out
