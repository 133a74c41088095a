"""The cards of A/B tests and canaries."""

from unittest.mock import Mock

import pytest
from playwright.sync_api import expect

from reelrank.domain.times import DAY_MS, format_timestamp, now_ms
from reelrank.features.experiments.decide.evaluator import ExperimentMonitor
from reelrank.features.experiments.measure.statistics import analyse
from reelrank.features.experiments.parts import open_evaluator, open_experiments, open_launcher
from reelrank.features.experiments.plan.state import Users
from reelrank.features.experiments.simulation import script as simulation
from reelrank.features.recommend.hooks import failure_watch
from reelrank.features.recommend.impressions.log import Impression
from reelrank.features.recommend.parts import open_registry
from reelrank.monitoring.heartbeat import Heartbeat
from reelrank.monitoring.problem_alerts import ProblemAlerts
from tests.features.dashboard.helpers import PHONE, button, refresh, screenshot, tile
from tests.features.recommend.helpers import log_impressions
from tests.support.commands import invoke, invoke_json
from tests.support.web_service import web_service

OLD, NEW = "als-1", "als-2"


@pytest.fixture(autouse=True)
def registry(published, lease, runtime):
    registry = open_registry(runtime)
    for _ in OLD, NEW:
        registry.register("als", {})
    registry.promote(OLD, "the first")
    return registry


def start_canary(runtime, name):
    return open_launcher(runtime).start_canary(name, NEW, [50], window_ms=DAY_MS, step_ms=0, limit_ms=9 * DAY_MS)


def serve(runtime, name, arm, count, made_by=None):
    log_impressions(runtime, [Impression("ann", 0, made_by or arm, ["1"], name, arm)] * count)


def analysed(runtime, experiment, control, other):
    users = dict(zip(experiment.shares, (control, other), strict=True))
    return open_evaluator(runtime).check(experiment.name, analyse(experiment, users, now_ms()))


def test_a_test_says_what_it_needs_and_once_stopped_who_won_and_promotes_it(dashboard, runtime, registry):
    test = open_launcher(runtime).start_test("trial", [NEW], None, DAY_MS)
    serve(runtime, "trial", NEW, 40)
    analysed(runtime, test, Users(40, 30, 9), Users(40, 30, 17))
    with dashboard(viewport=PHONE) as page:
        card = page.locator("#experiment-trial")
        expect(card).to_contain_text("too little data: it needs about 140 more users. 20 have had a list")
        button(page, "Stop the A/B test").click()
        expect(card).to_contain_text("has had no final analysis. Run reelrank experiment show trial.")

        analysed(runtime, test, Users(200, 200, 58), Users(200, 200, 114))
        refresh(page)
        expect(card).to_contain_text(f"{NEW} is the winner: 57% of its users had a hit, against 29% for {OLD}.")
        edges = card.locator("td").evaluate_all("cells => cells.map(cell => cell.getBoundingClientRect().right)")
        assert max(*edges, page.evaluate("document.documentElement.scrollWidth")) <= PHONE["width"]
        screenshot(page, "winner")
        button(page, f"Promote {NEW}").dblclick()
        expect(card).to_contain_text("It is live.")
        expect(card).to_be_in_viewport()
        expect(tile(page, "Live model")).to_have_text(NEW)
    assert [promotion.reason for promotion in registry.promotions()] == ["the first", "it won trial"]


@pytest.mark.parametrize("pressed", [f"Promote {NEW}", "Stop the A/B test"])
def test_a_test_says_when_it_will_be_analysed_and_keeps_the_winner_that_it_ends_with(dashboard, runtime, pressed):
    test = open_launcher(runtime).start_test("trial", [NEW], None, DAY_MS)
    serve(runtime, "trial", NEW, 517)
    ExperimentMonitor(open_evaluator(runtime), children := Mock()).tick()
    shown = invoke_json(runtime.settings, "experiment", "show", "--stored")
    assert shown["next_analysis"] == format_timestamp(test.started_ms + DAY_MS // 4)
    with dashboard(viewport=PHONE) as page:
        card = page.locator("#experiment-trial")
        expect(card).to_contain_text("It is not analysed yet. The first analysis is due at")
        expect(card.locator("[data-heading=Users]")).to_have_text(["\N{EN DASH}"] * 2)
        screenshot(page, "not-analysed")

        analysed(runtime, test, Users(200, 200, 58), Users(200, 200, 114))
        refresh(page)
        button(page, pressed).click()
        expect(card.locator(".badge")).to_have_text("stopped")
        expect(card.locator("[data-heading=Share]")).to_have_count(0)
        analysed(runtime, test, Users(300, 300, 114), Users(300, 300, 114))  # it was under way at the stop
        refresh(page)
        expect(card).to_contain_text(f"{NEW} is the winner: 57%")
        expect(page.get_by_text("final analysis")).to_have_count(0)
    ExperimentMonitor(open_evaluator(runtime), children).tick()
    children.start.assert_not_called()


def test_a_failing_recommender_wins_nothing_and_is_a_problem_while_it_is_live(
    dashboard, runtime, registry, client, monkeypatch
):
    statuses, watch, time_ms = [500], failure_watch(runtime), now_ms()
    alerts = ProblemAlerts(runtime.database, runtime.alerts, [], lambda: time_ms)

    def ask(count):
        for number in range(count):
            assert client.get(f"/api/users/u{number}/recommendations").status_code == 200
        client.application.extensions["recommendations"].impression_log.flush()
        watch()
        alerts.look(runtime.health.full())

    with web_service(monkeypatch, lambda _: (statuses[-1], ["1"])) as service, dashboard(allowed=["409"]) as page:
        label = registry.register("outside", {"url": f"{service.url}/{{user_id}}"}).label
        test = open_launcher(runtime).start_test("trial", ["popularity", label], [1, 99], DAY_MS)
        analysed(runtime, test, Users(200, 200, 58), Users(19_800, 200, 114))
        refresh(page)
        ask(20)
        button(page, "Promote").click()  # the page is older than the failures
        expect(page.locator("#failure")).to_contain_text("Nothing was promoted.")
        assert registry.live_label() == OLD
        page.goto("/dashboard")
        expect(page.locator("#experiment-trial")).to_contain_text(f"There is no winner, because {label} failed")
        expect(button(page, "Promote")).to_have_count(0)

        open_evaluator(runtime).stop("trial")
        registry.promote(label, "by hand")
        ask(50)
        time_ms += 60_000
        ask(1)
        refresh(page)
        for place in "#health", "#alerts":
            expect(page.locator(place)).to_contain_text(f"The live model, {label}, failed 50 of its last 50 requests")
        screenshot(page, "failing")
        statuses.append(200)
        ask(45)
    health = runtime.health.full()
    assert ("model_failing" in {problem.kind for problem in health.problems}, health.open_alerts) == (False, 0)


def test_a_canary_that_nothing_checks_says_so_and_a_promoted_one_has_no_shares(dashboard, runtime, settings):
    canary = start_canary(runtime, "trial")
    serve(runtime, "trial", NEW, 500)
    assert "Nothing is checking this canary" in invoke(settings, "status").stdout
    with dashboard() as page:
        card = page.locator("#experiment-trial")
        for place in card, page.locator("#health"):
            expect(place).to_contain_text("Nothing is checking this canary")
        expect(card).not_to_contain_text("Waiting for")
        expect(card.locator("[data-heading=Requests]")).to_have_text(["unknown", "unknown"])
        screenshot(page, "unchecked")

        Heartbeat(runtime.database).tick()
        open_evaluator(runtime).check("trial")
        refresh(page)
        expect(card.locator("[data-heading=Requests]")).to_have_text(["0", "500"])
        expect(page.get_by_text("Nothing is checking")).to_have_count(0)

        analysed(runtime, canary, Users(300, 300, 60), Users(300, 300, 150))
        refresh(page)
        expect(card.locator("[aria-current=step]")).to_have_text("100%")
        expect(card.locator("[data-heading=Share]")).to_have_count(0)


def test_lists_that_popularity_made_roll_a_canary_back_and_its_alert_leads_to_it(dashboard, runtime, settings):
    start_canary(runtime, "hollow")
    serve(runtime, "hollow", OLD, 40)
    serve(runtime, "hollow", NEW, 40, made_by="popularity")
    assert open_evaluator(runtime).check("hollow").status == "rolled back"
    start_canary(runtime, "newest")
    with dashboard() as page:
        page.get_by_role("link", name="See the experiment").click()
        expect(card := page.locator("#experiment-hollow")).to_be_in_viewport()
        expect(card).to_contain_text(f"All 40 lists of the arm {NEW} were made by popularity")
        expect(card.locator("[data-heading=Fallbacks]")).to_have_text(["0", "40"])
        expect(card.locator("[data-heading=Errors]")).to_have_text(["0", "0"])
        screenshot(page, "rolled-back")
        advice = page.locator("#alerts code").inner_text().split()[1:]
    assert invoke(settings, *advice, "--stored").stdout.startswith("hollow: canary")


def test_the_demos_test_ends_because_a_winner_was_found(dashboard, runtime, registry):
    scenario = simulation._Scenario(
        "http://127.0.0.1:1", open_launcher(runtime), registry, open_evaluator(runtime), Mock()
    )
    scenario.tick()
    open_evaluator(runtime).stop(open_experiments(runtime).running().name)  # its broken canary
    scenario.tick()
    analysed(runtime, test := open_experiments(runtime).running(), Users(200, 200, 58), Users(200, 200, 114))
    scenario.tick()
    with dashboard() as page:
        expect(card := page.locator(f"#experiment-{test.name}")).to_contain_text("Stopped: a winner was found.")
        expect(card).to_contain_text(f"{OLD} is the winner")
