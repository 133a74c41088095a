import json

import pytest

from reelrank.app import load_settings, open_runtime
from reelrank.domain.times import DAY_MS
from reelrank.domain.votes import Exclusion
from reelrank.features.abuse import hooks
from reelrank.features.abuse.anomalies import Anomaly, raise_anomaly
from reelrank.monitoring.alerts import list_alerts
from reelrank.monitoring.exclusions import current_exclusions, exclude_alert
from tests.support.commands import invoke, invoke_json
from tests.support.web_service import web_service

BOMBING = Anomaly("review_bombing", "1", 1000, 2000, ["a", "b"], "Two \x1b[2Jaccounts", {})


@pytest.fixture
def database(runtime):
    return runtime.database


def raised(runtime, anomaly):
    return raise_anomaly(runtime.database, runtime.alerts, anomaly)


def test_an_attack_seen_again_or_growing_is_sent_once(runtime, database, monkeypatch):
    grown = BOMBING._replace(start_ms=1500, end_ms=DAY_MS, user_ids=["b", "c", "d"], message="Three")
    others = [
        BOMBING._replace(movie_id="2"),
        BOMBING._replace(kind="boosting"),
        BOMBING._replace(start_ms=9 * DAY_MS, end_ms=10 * DAY_MS),
    ]
    with (
        web_service(monkeypatch, lambda _: (200, {})) as hook,
        open_runtime(load_settings(home=runtime.home.root, alert_webhook=hook.url)) as sending,
    ):
        [key] = {raised(sending, anomaly) for anomaly in (BOMBING, grown, BOMBING)}
        assert [json.loads(call.body)["details"]["accounts"] for call in hook.calls] == [2]
        assert len({key, *(raised(sending, other) for other in others)}) == len(hook.calls) == 4
    shown = list_alerts(database, keys=[key])[0].as_json()
    assert (shown["user_ids"], shown["start_ms"], shown["end_ms"]) == (["a", "b", "c", "d"], 1000, DAY_MS)


def test_the_commands_list_exclude_and_undo(settings, runtime, database):
    assert "No alert" in invoke(settings, "alerts", "list").output
    key = raised(runtime, BOMBING)
    assert "next `reelrank batch`" in invoke(settings, "alerts", "exclude", key).output
    assert current_exclusions(database) == [Exclusion("a", 1000, 2000), Exclusion("b", 1000, 2000)]
    listing = invoke(settings, "alerts", "list").output
    assert "excluded: 2 of 2" in listing
    assert "\x1b" not in listing

    invoke(settings, "alerts", "exclude", key, "--until", "1970-01-02")
    assert current_exclusions(database) == [Exclusion("a", 1000, DAY_MS), Exclusion("b", 1000, DAY_MS)]
    assert invoke_json(settings, "alerts", "undo", key)["accounts"] == 2
    assert current_exclusions(database) == []
    assert [alert["excluded"] for alert in invoke_json(settings, "alerts", "list")["alerts"]] == [False]


@pytest.mark.parametrize(
    ("arguments", "status", "complaint"),
    [
        (["exclude", "nope"], 1, "not on record"),
        (["undo", "\udcff\x00"], 1, "not on record"),
        (["exclude", "quality"], 1, "names no accounts"),
        (["exclude", "KEY", "--from", "2020-01-01"], 1, "after its end"),
        (["exclude", "KEY", "--from", "1e30"], 2, "from 1970"),
        (["exclude", "KEY", "--until", "nan"], 2, "ISO 8601"),
        (["exclude", "KEY", "--until", "5", "--all-time"], 2, "not both"),
    ],
)
def test_mistakes_are_explained(settings, runtime, database, arguments, status, complaint):
    key = raised(runtime, BOMBING)
    runtime.alerts.raise_once("quality", "data_quality", "Poor rows")
    result = invoke(
        settings, "alerts", *(key if argument == "KEY" else argument for argument in arguments), status=status
    )
    assert (complaint in result.output, current_exclusions(database)) == (True, [])


def test_a_user_can_be_looked_up_and_erased(settings, runtime, database):
    exclude_alert(database, key := raised(runtime, BOMBING))
    assert [(held["id"], held["excluded"]) for held in hooks.export_user(runtime, "a")["alerts"]] == [(key, True)]
    assert invoke_json(settings, "user", "erase", "a", "--yes")["removed"]["alerts"] == 1
    assert list_alerts(database)[0].alert.details["user_ids"] == ["b"]
    assert current_exclusions(database) == [Exclusion("b", 1000, 2000)]
    assert hooks.export_user(runtime, "a") == {"alerts": []}


def test_monitor_in_an_empty_home(settings):
    assert invoke_json(settings, "monitor") == {"alerts": []}
