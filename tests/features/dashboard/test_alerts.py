import json
import re

from playwright.sync_api import expect

from reelrank.app import open_runtime
from reelrank.db.job_queue import BATCH, JobQueue
from reelrank.features.abuse.anomalies import Anomaly, raise_anomaly
from reelrank.monitoring.exclusions import current_exclusions, exclude_alert
from reelrank.monitoring.heartbeat import WORKER, Heartbeat
from reelrank.serving.schema.generation import Tables, save_exclusions
from tests.features.dashboard.helpers import PHONE, button, refresh, screenshot
from tests.support.commands import invoke, invoke_json
from tests.support.servers import with_exports
from tests.support.web_service import web_service
from tests.webapp.catalogue import MOVIES, VOTES


def bomb(runtime, accounts, movie_id="1"):
    users = [f"bomber-{movie_id}-{number}" for number in accounts]
    message = f"Review bombing of movie {movie_id}: {len(users)} accounts."
    attack = Anomaly("review_bombing", movie_id, 1000, 2000, users, message, {})
    return raise_anomaly(runtime.database, runtime.alerts, attack)


def batch(site):
    """What a batch does about exclusions. The test on servers runs a real one."""
    requests, exclusions = JobQueue(site.runtime.database), current_exclusions(site.runtime.database)
    generation = site.stage(MOVIES, VOTES, has_exclusions=bool(exclusions))
    save_exclusions(Tables(site.store, generation), exclusions, [])
    site.writer.promote(generation)
    requests.withdraw(requests.pending(BATCH))


def test_excluding_and_undoing_are_pending_until_a_batch_and_keep_the_span(dashboard, published, lease, runtime):
    bomb(runtime, range(60))
    with dashboard("/dashboard?span=day") as page:
        alerts, health = page.locator("#alerts"), page.locator("#health")
        button(page, "Exclude 60 accounts").press("Enter")
        expect(page).to_have_url(re.compile(r"/dashboard\?span=day#alerts$"))
        expect(alerts).to_contain_text(
            "pending The exclusion of 60 of 60 accounts counts after the next batch. Run reelrank batch."
        )
        expect(health).to_contain_text("A change does not count yet: 60 accounts were excluded. Run reelrank batch.")
        screenshot(page, "pending")
        batch(published)
        refresh(page)
        expect(alerts).to_contain_text("60 of 60 accounts are left out of the rankings")
        expect(health.locator("h2")).to_have_text("Nothing is wrong")

        Heartbeat(runtime.database, WORKER).tick()
        button(page, "Undo the exclusion").click()
        expect(alerts).to_contain_text("pending Undoing the exclusion counts after the next batch. The worker starts")
        assert JobQueue(runtime.database).due(BATCH)
        batch(published)
        refresh(page)
        expect(alerts).not_to_contain_text("pending")
        expect(button(page, "Exclude 60 accounts")).to_be_visible()


def test_an_attack_that_grows_after_its_exclusion_raises_a_new_alert(dashboard, published, settings, monkeypatch):
    with (
        web_service(monkeypatch, lambda _: (200, {})) as hook,
        open_runtime(with_exports(settings, {}, alert_webhook=hook.url)) as runtime,
    ):
        exclude_alert(runtime.database, bomb(runtime, range(60)))
        batch(published)
        for accounts in range(60), range(60, 100), range(60, 210):
            bomb(runtime, accounts)
        _, grown = (json.loads(call.body) for call in hook.calls)
        assert (grown["kind"], "only 60 of 100 accounts" in grown["message"]) == ("attack_grew", True)
        with dashboard() as page:
            expect(page.locator("#health")).to_contain_text("1 open alert")
            expect(page.get_by_text("movie 1 has grown: only 60 of 210 accounts are excluded")).to_be_visible()
            expect(page.get_by_text("Only 60 of 210 accounts are left out")).to_be_visible()
            screenshot(page, "grown")
            button(page, "Exclude all 210 accounts").click()
            expect(page.get_by_text("The exclusion of 210 of 210 accounts")).to_be_visible()
            expect(page.locator("#health")).not_to_contain_text("open alert")
        assert len(current_exclusions(runtime.database)) == 210
        bomb(runtime, range(210, 230))
        assert len(hook.calls) == 3


def test_many_alerts_are_counted_on_a_phones_first_screen_and_each_can_be_reached(dashboard, published, runtime):
    exclude_alert(runtime.database, bomb(runtime, range(20)))
    batch(published)
    for number in range(52):
        runtime.alerts.raise_once(f"step {number}", "step_failed", f"Trouble number {number}.")
    with dashboard(viewport=PHONE) as page:
        expect(count := page.get_by_role("link", name="52 open alerts")).to_be_in_viewport(ratio=1)
        screenshot(page, "many-alerts")
        count.click()
        expect(page.locator("#alerts li").first).to_be_in_viewport()
        page.locator("#alerts summary").press("Enter")
        runtime.alerts.raise_once("late", "step_failed", "Trouble number 52.")
        refresh(page)
        expect(page.get_by_text("Trouble number 52.")).to_be_visible()
        seen = page.locator("#alerts li:visible").all_inner_texts()
        page.get_by_role("link", name="Page 2").click()
        expect(button(page, "Undo the exclusion")).to_be_visible()
        seen += page.locator("#alerts li:visible").all_inner_texts()
        assert sorted(map(int, re.findall(r"Trouble number (\d+)", " ".join(seen)))) == list(range(53))

        page.get_by_role("button", name="Dismiss", exact=True).first.click()
        expect(page).to_have_url(re.compile("page=2"))
        expect(button(page, "Dismiss all 52")).to_be_visible()
        runtime.alerts.raise_once("unseen", "step_failed", "It came after the page.")
        button(page, "Dismiss all 52").click()
        expect(page.locator("#health")).to_contain_text("1 open alert")


def test_alerts_are_dismissed_by_a_command_too(settings, runtime):
    for key in "abc":
        runtime.alerts.raise_once(key, "step_failed", "Trouble.")
    assert [invoke_json(settings, "alerts", "dismiss", what)["dismissed"] for what in ("a", "a")] == [1, 0]
    assert invoke_json(settings, "status")["open_alerts"] == 2
    assert "not on record" in invoke(settings, "alerts", "dismiss", "z", status=1).output
    assert "--all" in invoke(settings, "alerts", "dismiss", status=2).output
    invoke(settings, "alerts", "dismiss", "--all")
    assert [alert["open"] for alert in invoke_json(settings, "alerts", "list")["alerts"]] == [False] * 3
