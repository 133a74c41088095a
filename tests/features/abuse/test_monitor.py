import random
from contextlib import nullcontext

from reelrank.domain.events import EventType, checked_event
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.features.abuse.anomalies import raise_anomaly
from reelrank.features.abuse.jobs import monitor
from reelrank.monitoring.alerts import list_alerts
from reelrank.monitoring.exclusions import exclude_alert
from tests.features.recommend.helpers import log_impressions
from tests.support.attacks import STYLES, History, ordinary_votes, rated
from tests.support.loading import load
from tests.support.loops import loop_anomalies, simulate


def test_spark_finds_what_the_plain_detectors_do_in_files_and_both_logs(spark, site, runtime, master, monkeypatch):
    monkeypatch.setattr(runtime, "spark", lambda _: nullcontext(spark))
    rng, database = random.Random(1), runtime.database
    history = History(honest := ordinary_votes(rng), HALF_STARS)
    old = history.attack(rng, STYLES["existing accounts"], "3", 25, history.first_ms, DAY_MS, is_up=True)
    new = history.attack(rng, STYLES["random padding, after"], "7", 40, history.last_ms, DAY_MS, is_up=False)
    load(master, votes=rated(honest + old, HALF_STARS))
    site.send(*rated(new, HALF_STARS))
    impressions, watches = simulate(1, loop=True, days=14, users=100, movies=100)
    log_impressions(runtime, impressions)
    site.log.send(
        checked_event(EventType.WATCH, user, movie, scale=HALF_STARS, received_ms=now_ms(), time_ms=time_ms)
        for user, movie, time_ms in watches
    )
    attacks, loops = history.anomalies(old + new), loop_anomalies(impressions, watches)
    assert (len(attacks), {loop.evidence["pattern"] for loop in loops} >= {"narrowing", "rise"}) == (2, True)
    exclude_alert(database, *raise_anomaly(database, runtime.alerts, attacks[0]))

    found = [listed.as_json() for listed in monitor(runtime)]
    essentials = "kind", "movie_id", "start_ms", "end_ms"
    assert sorted(str([*(alert[name] for name in essentials), alert["user_ids"]]) for alert in found) == sorted(
        str([*(getattr(anomaly, name) for name in essentials), sorted(anomaly.votes)]) for anomaly in attacks + loops
    )
    assert all(loop.evidence in [alert["evidence"] for alert in found] for loop in loops)
    assert [alert["movie_id"] for alert in found if alert["excluded"]] == [attacks[0].movie_id]
    assert len(list_alerts(database)) == len(found)
