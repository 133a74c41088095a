import json
from unittest.mock import patch

import pytest
from sqlalchemy import insert

from reelrank.app import load_settings, open_runtime
from reelrank.db import job_queue
from reelrank.db.tables import alerts, exclusions
from reelrank.domain.times import DAY_MS
from reelrank.domain.votes import Exclusion
from reelrank.features.abuse import hooks
from reelrank.features.abuse.anomalies import Anomaly, raise_anomaly
from reelrank.features.abuse.tables import anomalies
from reelrank.monitoring.alerts import dismiss_alert, list_alerts
from reelrank.monitoring.exclusions import current_exclusions, exclude_alert, spare_accounts, undo_exclusion
from tests.support.commands import invoke, invoke_json
from tests.support.web_service import web_service

BOMBING = Anomaly("review_bombing", "1", 1000, 2000, {"a": 1000, "b": 2000}, "Two \x1b[2Jaccounts", {})


@pytest.fixture
def database(runtime):
    return runtime.database


def raised(runtime, anomaly):
    return raise_anomaly(runtime.database, runtime.alerts, anomaly)[-1]


def test_an_attack_seen_again_or_growing_is_sent_once(runtime, database, monkeypatch):
    grown = BOMBING._replace(start_ms=1500, end_ms=DAY_MS, votes={"b": 2000, "c": 1500, "d": DAY_MS}, message="X: 3")
    others = [
        BOMBING._replace(movie_id="2"),
        BOMBING._replace(kind="boosting"),
        BOMBING._replace(start_ms=9 * DAY_MS, end_ms=10 * DAY_MS, votes={"a": 9 * DAY_MS}),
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


def test_a_feedback_loop_stays_one_alert_after_it_is_dismissed(runtime, database):
    loop = Anomaly("feedback_loop", None, 0, DAY_MS, {}, "Feedback loop: a day.", {})
    dismiss_alert(database, key := raised(runtime, loop))
    assert raised(runtime, loop._replace(end_ms=2 * DAY_MS, message="Feedback loop: two days.")) == key
    assert [(one.alert.message, one.is_open) for one in list_alerts(database)] == [("Feedback loop: two days.", False)]


def test_votes_that_are_excluded_already_are_no_news_until_that_is_undone(settings, runtime, database):
    exclude_alert(database, key := raised(runtime, BOMBING))
    elsewhere = BOMBING._replace(movie_id="2")
    assert raise_anomaly(database, runtime.alerts, elsewhere) == []
    invoke(settings, "alerts", "undo", key)
    other = raised(runtime, elsewhere)
    assert invoke_json(settings, "alerts", "exclude", other, "--spare", "a")["accounts"] == 1
    exclude_alert(database, key)
    assert f"{other} still excludes 1 of them" in invoke(settings, "alerts", "undo", key).output


def test_an_exclusion_or_its_undoing_is_never_stored_without_the_batch_that_applies_it(runtime, database):
    def fails_whole(change, *arguments):
        before = current_exclusions(database)
        with patch.object(job_queue, "add_job", side_effect=KeyboardInterrupt), pytest.raises(KeyboardInterrupt):
            change(database, key, *arguments)
        return current_exclusions(database) == before

    key = raised(runtime, BOMBING)
    assert fails_whole(exclude_alert)
    [first, *_] = exclude_alert(database, key)
    assert fails_whole(spare_accounts, [first.user_id])
    assert fails_whole(undo_exclusion)


def test_an_attack_that_had_outgrown_its_exclusion_before_the_upgrade_is_open_after_it(either_db, request, monkeypatch):
    settings = either_db
    if settings.db.get_secret_value().startswith("postgres"):  # that one is migrated already
        settings = load_settings(home=settings.home / "old", db=request.getfixturevalue("postgres").new_database())
    attack = {"movie_id": "1", "start_ms": 1000, "end_ms": 2000, "user_ids": ["a", "b", "c"], "evidence": {}}
    grew = {"attack": "old", "movie_id": "1", "accounts": 3, "excluded_accounts": 2}
    rows = [
        ("old", "review_bombing", "Review bombing of movie 1: 3 accounts", attack, 5),
        ("old-after-2", "attack_grew", "Review bombing of movie 1 has grown: only 2 of 3 are excluded.", grew, None),
    ]
    with monkeypatch.context() as release:
        release.setattr("reelrank.db.database.REVISION", 9)
        with open_runtime(settings) as runtime, runtime.database.transaction() as connection:
            for row in rows:
                stored = dict(zip(("key", "kind", "message", "details", "closed_ms"), row, strict=True))
                connection.execute(insert(alerts).values(raised_ms=1, unsent=[], **stored))
            connection.execute(insert(exclusions).values([("old", user_id, 0, 5000) for user_id in "ab"]))
            connection.execute(insert(anomalies).values(("old", "review_bombing", "1", 1000, 2000)))
    with open_runtime(settings) as runtime:
        database = runtime.database
        assert [(one.alert.message, one.is_open) for one in list_alerts(database, open_first=True)] == [
            ("Review bombing of movie 1: 3 accounts", True),
            ("Review bombing of movie 1 grew after it was excluded. See old.", False),
        ]
        assert raised(runtime, BOMBING) == "old"
        assert exclude_alert(database, "old") == [Exclusion("c", 1000, 2000)]
        assert current_exclusions(database)[:2] == [Exclusion("a", 0, 5000), Exclusion("b", 0, 5000)]
        assert not any(one.is_open for one in list_alerts(database, open_first=True))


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
        (["exclude", "KEY", "--spare", "c"], 1, "not among"),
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
    spare_accounts(database, raised(runtime, BOMBING._replace(movie_id="2", votes={"z": 1000})), ["z"])
    invoke(settings, "user", "erase", "z", "--yes")
    assert "z" not in list_alerts(database)[0].alert.details["spared"]
    assert [(held["id"], held["excluded"]) for held in hooks.export_user(runtime, "a")["alerts"]] == [(key, True)]
    assert invoke_json(settings, "user", "erase", "a", "--yes")["removed"]["alerts"] == 1
    assert list_alerts(database)[1].alert.details["user_ids"] == ["b"]
    assert current_exclusions(database) == [Exclusion("b", 1000, 2000)]
    assert hooks.export_user(runtime, "a") == {"alerts": []}


def test_monitor_in_an_empty_home(settings):
    assert invoke_json(settings, "monitor") == {"alerts": []}
