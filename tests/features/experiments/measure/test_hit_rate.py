from datetime import date

import pytest

from reelrank.batch.archive import archive_log
from reelrank.domain.times import parse_timestamp as at
from reelrank.features.experiments import jobs
from reelrank.features.recommend.impressions.log import Impression
from reelrank.warehouse.master.compaction import compact
from tests.features.experiments.helpers import watch
from tests.features.recommend.helpers import log_impressions
from tests.support.commands import invoke, invoke_json

DAY = date(2024, 3, 10)


def test_the_worked_example(site, settings, runtime, master, with_spark, monkeypatch, tmp_path):
    log_impressions(
        runtime,
        [
            Impression("ann", at("2024-03-10T00:00"), "als-1", ["1", "2", "3", "4"]),
            Impression("ann", at("2024-03-10T18:00"), "als-1", ["1", "2", "3", "5"]),  # only 5 is new
            Impression("bob", at("2024-03-10T23:59:59.999"), "als-1", ["1", "2", "3"]),
            Impression("cat", at("2024-03-09T23:59:59.999"), "als-1", ["1"]),  # the day before
            Impression("cat", at("2024-03-11T00:00"), "als-1", ["1"]),  # the day after
            Impression("dan", at("2024-03-10T12:00"), "=other", ["1", "2"]),
        ],
    )
    watch(
        site,
        ("ann", "1", at("2024-03-10T00:00")),  # hit: at the moment of serving
        ("ann", "1", at("2024-03-11T09:00")),  # counts once
        ("ann", "2", at("2024-03-12T23:59:59.999")),  # hit: the window's last moment
        ("ann", "2", at("2024-03-20T00:00")),  # hides nothing
        ("ann", "3", at("2024-03-13T00:00")),  # too late
        ("ann", "5", at("2024-03-10T17:59:59.999")),  # before it was served
        ("ann", "9", at("2024-03-11T00:00")),  # never recommended
        ("bob", "4", at("2024-03-11T00:00")),  # recommended to somebody else
        ("cat", "1", at("2024-03-11T12:00")),
        ("dan", "2", at("2024-03-10T13:00")),  # hit
    )
    site.send(("bob", "1", 5.0, at("2024-03-11T00:00")))  # a rating is no watch
    monkeypatch.setattr(jobs, "now_ms", lambda: at("2024-03-13T00:00"))
    days = with_spark(jobs.update_hit_rates, runtime, 2)
    assert [(rate.watched, rate.complete) for rate in days[date(2024, 3, 9)]] == [(1, True)]
    assert [(rate.watched, rate.complete) for rate in days[date(2024, 3, 11)]] == [(1, False)]
    assert jobs.update_hit_rates(runtime, 2) == days

    monkeypatch.chdir(tmp_path)
    assert "2 of 8 movies watched (25.00%), 1 of 2 users" in invoke(settings, "hit-rate", "2024-03-10", "2").output
    assert (tmp_path / "2024-03-10_with_delta_2.csv").read_text().splitlines() == [
        "date,delta,model,recommended,watched,hit_rate,users,users_with_hit,user_hit_rate,window_complete",
        "2024-03-10,2,'=other,2,1,0.5,1,1,1.0,true",
        "2024-03-10,2,als-1,8,2,0.25,2,1,0.5,true",
    ]
    assert "not over yet" in invoke(settings, "hit-rate", "2024-03-11", "2").output

    watch(site, ("bob", "3", at("2024-03-12T00:00")))  # it arrives late
    for movie in "12345":  # and is then compacted with later loads that have no watches
        archive_log(master, site.log)
        site.send(("eve", movie, 3.0))
    assert compact(master, master.manifest().last_load)
    [_, als] = with_spark(jobs.update_hit_rates, runtime, 2, DAY)[DAY]
    assert (als.watched, als.users_with_hit) == (3, 2)


def test_with_nothing_served_it_says_so_without_spark(settings, tmp_path):
    assert invoke_json(settings, "hit-rate") == {"delta": 3, "days": []}
    result = invoke(settings, "hit-rate", "9999-12-31", "3650", "--out", str(tmp_path))
    assert "not over yet" in result.output
    assert "No list was served" in result.output


@pytest.mark.parametrize("arguments", [["2024-02-30", "1"], ["2024-03-10", "1.5"], ["2024-03-10", "99999999999"]])
def test_a_bad_date_or_delta_is_refused(settings, arguments):
    assert "Invalid value" in invoke(settings, "hit-rate", *arguments, status=2).output
