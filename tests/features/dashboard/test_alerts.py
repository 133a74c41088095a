import re

from playwright.sync_api import expect

from reelrank.monitoring.exclusions import exclude_alert
from tests.features.dashboard.helpers import PHONE, button, refresh, screenshot
from tests.support.commands import invoke, invoke_json


def bombing(runtime):
    details = {"movie_id": "1", "user_ids": ["a", "b"], "start_ms": 1000, "end_ms": 2000}
    runtime.alerts.raise_once("bombing", "review_bombing", "Two accounts.", **details)
    return "bombing"


def test_the_alert_that_is_excluded_keeps_its_place_and_what_a_button_holds_back_is_announced(
    dashboard, published, runtime
):
    for number in range(55):
        runtime.alerts.raise_once(f"step {number}", "step_failed", f"Trouble number {number}.")
    bombing(runtime)
    with dashboard() as page:
        button(page, "Exclude 2 accounts").click()
        expect(page.get_by_text("2 of 2 accounts are excluded")).to_be_in_viewport()

        button(page, "Undo the exclusion").hover()
        runtime.alerts.raise_once("late", "step_failed", "It came late.")
        refresh(page, moving_away=False)
        expect(page.locator("#held")).to_be_in_viewport()
        expect(page.get_by_text("It came late.")).to_have_count(0)
        screenshot(page, "held")
        page.mouse.move(0, 0)
        expect(page.get_by_text("It came late.")).to_be_visible()
        expect(page.locator("#held")).to_be_hidden()


def test_many_alerts_are_counted_on_a_phones_first_screen_and_each_can_be_reached(dashboard, published, runtime):
    exclude_alert(runtime.database, bombing(runtime))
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
