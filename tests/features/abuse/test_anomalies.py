import json

import pytest
from click.testing import CliRunner

from reelrank.app import load_settings
from reelrank.cli.main import cli
from reelrank.db.database import Database
from reelrank.domain.times import DAY_MS
from reelrank.domain.votes import Exclusion
from reelrank.features.abuse.anomalies import Anomaly, raise_anomaly
from reelrank.monitoring.alert_list import alerts_naming, erase_from_alerts, list_alerts
from reelrank.monitoring.alerts import Alerts
from reelrank.monitoring.exclusions import current_exclusions, exclude_alert
from tests.support.web_service import web_service

BOMBING = Anomaly("review_bombing", "1", 1000, 2000, ["a", "b"], "Two \x1b[2Jaccounts", {})


@pytest.fixture
def database(settings):
    return Database(settings)


def run(settings, *arguments):
    return CliRunner().invoke(cli, ["--home", str(settings.home), *arguments])


def test_an_attack_seen_again_or_growing_is_sent_once(tmp_path, monkeypatch):
    grown = BOMBING._replace(start_ms=1500, end_ms=DAY_MS, user_ids=["b", "c", "d"], message="Three")
    others = [
        BOMBING._replace(movie_id="2"),
        BOMBING._replace(kind="boosting"),
        BOMBING._replace(start_ms=9 * DAY_MS, end_ms=10 * DAY_MS),
    ]
    with web_service(monkeypatch, lambda _: (200, {})) as hook:
        settings = load_settings(home=tmp_path, alert_webhook=hook.url)
        database = Database(settings)
        [key] = {raise_anomaly(settings, database, anomaly) for anomaly in (BOMBING, grown, BOMBING)}
        assert [json.loads(call.body)["details"]["user_ids"] for call in hook.calls] == [["a", "b"]]
        assert len({key, *(raise_anomaly(settings, database, other) for other in others)}) == len(hook.calls) == 4
    shown = list_alerts(database, keys=[key])[0].as_json()
    assert (shown["user_ids"], shown["start_ms"], shown["end_ms"]) == (["a", "b", "c", "d"], 1000, DAY_MS)


def test_the_commands_list_exclude_and_undo(settings, database):
    assert "No alert" in run(settings, "alerts", "list").output
    key = raise_anomaly(settings, database, BOMBING)
    assert "next `reelrank batch`" in run(settings, "alerts", "exclude", key).output
    assert current_exclusions(database) == [Exclusion("a", 1000, 2000), Exclusion("b", 1000, 2000)]
    listing = run(settings, "alerts", "list").output
    assert "excluded: 2 of 2" in listing
    assert "\x1b" not in listing

    run(settings, "alerts", "exclude", key, "--until", "1970-01-02")
    assert current_exclusions(database) == [Exclusion("a", 1000, DAY_MS), Exclusion("b", 1000, DAY_MS)]
    assert json.loads(run(settings, "alerts", "undo", key, "--json").stdout)["accounts"] == 2
    assert current_exclusions(database) == []
    assert [alert["excluded"] for alert in json.loads(run(settings, "alerts", "list", "--json").stdout)["alerts"]] == [
        False
    ]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["exclude", "nope"], "not on record"),
        (["undo", "\udcff\x00"], "not on record"),
        (["exclude", "quality"], "names no accounts"),
        (["exclude", "KEY", "--from", "2020-01-01"], "after its end"),
        (["exclude", "KEY", "--from", "1e30"], "from 1970"),
        (["exclude", "KEY", "--until", "nan"], "ISO 8601"),
        (["exclude", "KEY", "--until", "5", "--all-time"], "not both"),
    ],
)
def test_mistakes_are_explained(settings, database, arguments, complaint):
    key = raise_anomaly(settings, database, BOMBING)
    Alerts(settings, database).raise_once("quality", "data_quality", "Poor rows")
    result = run(settings, "alerts", *(key if argument == "KEY" else argument for argument in arguments))
    assert (bool(result.exit_code), complaint in result.output, current_exclusions(database)) == (True, True, [])


def test_a_user_can_be_looked_up_and_erased(settings, database):
    exclude_alert(database, key := raise_anomaly(settings, database, BOMBING))
    assert [(held["id"], held["excluded"]) for held in alerts_naming(database, "a")] == [(key, True)]
    assert erase_from_alerts(database, "a") == 1
    assert list_alerts(database)[0].alert.details["user_ids"] == ["b"]
    assert (current_exclusions(database), alerts_naming(database, "a")) == ([Exclusion("b", 1000, 2000)], [])


def test_monitor_in_an_empty_home(settings):
    result = run(settings, "monitor", "--json")
    assert (result.exit_code, json.loads(result.stdout)) == (0, {"alerts": []})
