import json
import re
import socket
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect
from py4j.clientserver import JavaClient, JavaParameters, PythonParameters
from py4j.java_gateway import GatewayProperty
from sqlalchemy import update

from reelrank.db.tables import runs
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.eventlog.base import Message
from reelrank.features.dashboard.samples import History, Sample
from reelrank.features.experiments.measure.hit_rates import HitRate, store_hit_rates
from reelrank.features.experiments.measure.statistics import analyse
from reelrank.features.experiments.parts import open_evaluator, open_experiments, open_launcher
from reelrank.features.experiments.plan.state import Users
from reelrank.features.experiments.simulation.visitors import mark_simulated
from reelrank.features.recommend import IMPRESSIONS
from reelrank.features.recommend.impressions.log import Impression, encode_impression
from reelrank.features.recommend.parts import open_registry
from reelrank.monitoring.exclusions import current_exclusions
from reelrank.monitoring.runs import recorded_run, start_run
from reelrank.webapp.auth.api_keys import create_key
from tests.features.dashboard.helpers import PHONE, screenshot, tile
from tests.support.commands import invoke
from tests.support.waiting import wait_until
from tests.webapp.browsers import visit
from tests.webapp.catalogue import HOSTILE_TITLE, MOVIES, VOTES
from tests.webapp.helpers import words


def fill(site):
    """Something for every panel."""
    runtime, database, home = site.runtime, site.runtime.database, site.runtime.home
    site.publish(MOVIES, VOTES)
    site.log.append([Message(b"", b"junk")])
    site.send(("ann", "1", 4.0))
    site.drain()
    mark_simulated(home)
    for n in range(40):
        History(home).add(Sample(now_ms() - (41 - n) * 10_000, n * n, n % 7, n % 3, n, [30 * n, n * n, *[n // 4] * 13]))
    with recorded_run(database, "batch"):
        pass
    with pytest.raises(OSError, match="full"), recorded_run(database, "scheduled"):
        raise OSError("The disk is full.")
    registry = open_registry(runtime)
    for score in 0.1, 0.14:
        registry.register("als", {}, scores={"ndcg": score, "recall": score / 2, "coverage": 0.3})
    registry.promote("als-1", "the first")
    days = [datetime.now(UTC).date() - timedelta(days=n) for n in range(10)]
    rates = [HitRate(str(day), 3, "als-1", 100, 20 + n % 4, 2000, 30, n > 3, "") for n, day in enumerate(days)]
    store_hit_rates(database, 3, days, rates)
    launcher = open_launcher(runtime)
    canary = launcher.start_canary("trial", "als-2", [5, 25], window_ms=DAY_MS, step_ms=0, limit_ms=9 * DAY_MS)
    impressions = [Impression("ann", 0, arm, ["1"], "trial", arm) for arm in canary.shares] * 100
    runtime.topic(IMPRESSIONS).append([Message(b"ann", encode_impression(one)) for one in impressions])
    users = {"als-1": Users(900, 800, 160), "als-2": Users(900, 800, 240)}
    open_evaluator(runtime).check("trial", analyse(canary, users, now_ms()))
    evidence = {"movie_id": "1", "user_ids": ["a", "b"], "start_ms": 1, "end_ms": 2}
    runtime.alerts.raise_once("attack", "review_bombing", f"{HOSTILE_TITLE} was bombed.", **evidence)


def test_it_opens_empty_fills_by_itself_and_excludes_an_alert(browser, site, settings):
    with visit(browser, settings, http_credentials={"username": "operator", "password": "never-seen"}) as page:
        page.clock.install()
        page.goto("/dashboard")
        expect(page.get_by_text("No alert has been raised")).to_be_visible()
        expect(page.locator("#health")).to_contain_text("Nothing is published yet. Run reelrank ingest")
        expect(page.get_by_text("No model has been scored")).to_be_visible()
        screenshot(page, "empty")

        fill(site)
        page.clock.fast_forward(10_000)
        expect(page.locator(".figure:not([hidden]) .plot-container")).to_have_count(9)
        expect(page.locator(".nothing:visible")).to_have_count(0)
        expect(page.get_by_text("Simulated visitors.")).to_be_visible()
        expect(page.get_by_text(f"{HOSTILE_TITLE} was bombed.")).to_be_visible()
        expect(page.locator(".steps [aria-current]")).to_have_text("25%")
        expect(page.locator("#as-of")).to_contain_text("Signed in as operator (api_key).")
        screenshot(page, "full")

        page.get_by_role("button", name="Exclude 2 accounts").click()
        expect(page.get_by_role("button", name="Undo the exclusion")).to_be_visible()
        expect(page).to_have_url(re.compile("/dashboard#alert-attack$"))
        assert current_exclusions(site.runtime.database) == [("a", 1, 2), ("b", 1, 2)]


def test_the_data_and_the_action_are_for_operators(new_client, site):
    fill(site)
    client, key = new_client(api_key="secret"), {"Authorization": "Bearer secret"}
    assert {client.get(path).status_code for path in ("/dashboard", "/dashboard/data", "/metrics")} == {401}
    shown = client.get("/dashboard/data", headers=key).json
    assert shown["quality"] == [
        {"source": "the log", "read": 2, "accepted": 1, "duplicates": 0, "rejected": 1, "reasons": {"malformed": 1}}
    ]
    assert open_experiments(site.runtime).running().salt not in json.dumps(shown)
    assert client.get("/dashboard?span=%00", headers=key).status_code == 400

    def act(action, alert="attack", **options):
        status = client.post("/dashboard/alerts", data={"action": action, "alert": alert}, **options).status_code
        return status, len(current_exclusions(site.runtime.database))

    assert act("exclude", auth=("operator", "secret")) == (400, 0)  # a browser's login, and no CSRF token
    assert [client.get(f"/dashboard?alert={name}", headers=key).status_code for name in ("attack", "%00")] == [200, 400]
    assert act("exclude", "\x00", headers=key) == act("spare", headers=key) == act("burn", headers=key) == (400, 0)
    assert [act(action, headers=key) for action in ("exclude", "undo")] == [(303, 2), (303, 0)]

    for path, form, status in [
        ("dismissals", {}, 400),
        ("dismissals", {"alert": "\x00"}, 400),
        ("dismissals", {"shown_ms": "9" * 30}, 400),
        ("experiments", {"action": "burn", "experiment": "trial"}, 400),
        ("experiments", {"action": "stop", "experiment": "\x00"}, 404),
    ]:
        assert client.post(f"/dashboard/{path}", data=form).status_code == 401
        assert client.post(f"/dashboard/{path}", data=form, headers=key).status_code == status
    assert client.get(f"/dashboard/data?page={'9' * 30}", headers=key).json["alerts_page"] == 1


def test_an_alert_without_accounts_names_the_command_to_run(client, runtime):
    advice = {"step_failed": "runs list", "feedback_loop": "models list"}
    for kind in advice:
        runtime.alerts.raise_once(kind, kind, f"About {kind}.")
    page = words(client.get("/dashboard"))
    for kind, command in advice.items():
        assert f"About {kind}. reelrank {command}" in page
        assert page.count(f"reelrank {command}") == 1


def test_a_phone_shows_every_column_and_a_dead_jvm_is_named(dashboard, published, runtime):
    with socket.socket() as gone:
        gone.bind(("127.0.0.1", 0))
        address = JavaParameters(port=gone.getsockname()[1])
        with pytest.raises(ConnectionError), recorded_run(runtime.database, "batch"):
            JavaClient(address, PythonParameters(), GatewayProperty(False, None)).send_command("")
    published.log.append([Message(b"k", b"not json")])
    published.drain()
    published.send(("ann", "1", 3.0, None))
    with dashboard(viewport=PHONE) as page:
        expect(page.locator("#health")).to_contain_text("Spark's Java process ended in the middle of the job.")
        expect(page.locator("main")).not_to_contain_text("Errno")
        expect(tile(page, "Stream lag")).to_contain_text(re.compile(r"1 event\b"))
        for heading in "Status", "Rejected":
            box = page.locator(f"[data-heading={heading}]").first.bounding_box()
            assert 0 < box["x"] < box["x"] + box["width"] < PHONE["width"]
        screenshot(page, "phone")
    assert not re.search(r"1 events|\.\d{3}Z", invoke(published.settings, "status").output)


def test_only_the_dashboard_may_use_inline_styles(client):
    policy = {path: client.get(path).headers["Content-Security-Policy"] for path in ("/dashboard", "/movie_rankings")}
    assert (
        policy["/dashboard"].replace("style-src 'self' 'unsafe-inline'", "style-src 'self'")
        == policy["/movie_rankings"]
    )
    assert "unsafe" not in policy["/movie_rankings"]


def test_a_young_site_has_a_fortnight_and_its_tiles_mean_the_same_in_every_span(dashboard, published):
    history, now = History(published.runtime.home), now_ms()
    for n in range(60):  # ten quiet minutes, of which the last two are busy
        history.add(Sample(now - (59 - n) * 10_000, 50 * max(0, n - 47), 0, 0, 0, [20 * n, *[0] * 14]))
    with dashboard() as page:
        for span in "hour", "day", "fortnight":
            page.get_by_role("link", name=f"Last {span}").click()
            expect(page).to_have_url(re.compile(f"span={span}"))
            expect(page.locator("#chart-events")).to_be_visible()
            expect(tile(page, "Events a second")).to_have_text("5.0 last minute")
            expect(tile(page, "Requests a second")).to_have_text("2.0 last minute")


def test_a_running_job_shows_its_time_so_far_and_a_refused_key_is_not_called_an_outage(dashboard, published):
    database = published.runtime.database
    start_run(database, "train")
    database.execute(update(runs).values(started_ms=now_ms() - 2 * DAY_MS, updated_ms=now_ms() - 2 * DAY_MS))
    with dashboard(allowed=["401", "ERR_FAILED"], http_credentials={"username": "ann", "password": "old"}) as page:
        expect(page.locator("#table-runs")).to_contain_text("2 d so far")
        stale = page.locator("#stale")
        create_key(database, "new", "admin")

        def says(text):
            page.clock.fast_forward(10_000)
            return text in stale.text_content()

        wait_until(lambda: says("Your key is no longer accepted"), "the refusal")
        expect(page.locator("#health")).to_be_hidden()
        page.route("**/dashboard", lambda route: route.abort())
        wait_until(lambda: says("The server is not answering"), "the outage")
