import random
from contextlib import nullcontext

from reelrank.db.database import Database
from reelrank.domain.events import EventType, checked_event
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.features.abuse.anomalies import raise_anomaly
from reelrank.features.abuse.jobs import monitor
from reelrank.monitoring.alert_list import list_alerts
from reelrank.monitoring.exclusions import exclude_alert
from tests.features.experiments.helpers import log_lists
from tests.support.attacks import STYLES, History, ordinary_votes, rated
from tests.support.loading import load
from tests.support.loops import loop_findings, simulate


def test_spark_finds_what_the_plain_detectors_do_in_files_and_both_logs(spark, site, master):
    rng, settings, database = random.Random(1), site.settings, Database(site.settings)
    history = History(honest := ordinary_votes(rng), HALF_STARS)
    old = history.attack(rng, STYLES["existing accounts"], "3", 25, history.first_ms, DAY_MS, is_up=True)
    new = history.attack(rng, STYLES["random padding, after"], "7", 40, history.last_ms, DAY_MS, is_up=False)
    load(master, votes=rated(honest + old, HALF_STARS))
    site.send(*rated(new, HALF_STARS))
    lists, watches = simulate(1, loop=True, days=14, users=100, movies=100)
    log_lists(settings, lists)
    site.log.send(
        checked_event(EventType.WATCH, user, movie, scale=HALF_STARS, received_ms=now_ms(), time_ms=time_ms)
        for user, movie, time_ms in watches
    )
    attacks, loops = history.anomalies(old + new), loop_findings(lists, watches)
    assert (len(attacks), {loop.evidence["pattern"] for loop in loops} >= {"narrowing", "rise"}) == (2, True)
    exclude_alert(database, raise_anomaly(settings, database, attacks[0]))

    found = [listed.as_json() for listed in monitor(settings, site.store, site.log, lambda: nullcontext(spark))]
    essentials = "kind", "movie_id", "user_ids", "start_ms", "end_ms"
    assert sorted(str([alert[name] for name in essentials]) for alert in found) == sorted(
        str([getattr(anomaly, name) for name in essentials]) for anomaly in attacks + loops
    )
    assert all(loop.evidence in [alert["evidence"] for alert in found] for loop in loops)
    assert [alert["movie_id"] for alert in found if alert["excluded"]] == [attacks[0].movie_id]
    assert len(list_alerts(database)) == len(found)
