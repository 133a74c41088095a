"""The cards of A/B tests and canaries."""

from unittest.mock import Mock

import pytest
from playwright.sync_api import expect

from reelrank.domain.times import DAY_MS, now_ms
from reelrank.features.experiments.measure.statistics import analyse
from reelrank.features.experiments.parts import open_evaluator, open_experiments, open_launcher
from reelrank.features.experiments.plan.state import Users
from reelrank.features.experiments.simulation import script as simulation
from reelrank.features.recommend.impressions.log import Impression
from reelrank.features.recommend.parts import open_registry
from reelrank.monitoring.heartbeat import Heartbeat
from tests.features.dashboard.helpers import PHONE, button, refresh, screenshot, tile
from tests.features.recommend.helpers import log_impressions
from tests.support.commands import invoke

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


def test_a_canary_that_nothing_checks_says_so_and_a_promoted_one_has_everyone(dashboard, runtime, settings):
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
        expect(card.locator("[data-heading=Share]")).to_have_text(["0%", "100%"])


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
