import random

import pytest

from reelrank.domain.events import Ban
from reelrank.domain.movies import Movie
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import Message
from reelrank.features.abuse.hooks import stream_detector
from reelrank.features.abuse.stream_detector import RecentVotes
from reelrank.monitoring.alerts import list_alerts
from reelrank.serving.write.user_erasure import forget_user
from reelrank.speed.job import SpeedJob
from tests.support.attacks import HOUR_MS, ordinary_votes, rated
from tests.support.loading import load

HONEST = ordinary_votes(random.Random(1), movies=10)
START_MS = HONEST[0][3]
BOMBS = [(f"bot{n:02}", "7", 0.5, START_MS + n * HOUR_MS) for n in range(30)]


@pytest.fixture
def site(site, master):
    load(master, votes=rated(HONEST, HALF_STARS))
    site.publish([Movie("7", "Seven")], rated(HONEST, HALF_STARS))
    return site


def alerts_after(site, votes, detector=None):
    site.send(*votes)
    site.drain()
    (detector or stream_detector(site.runtime)).look()
    return [listed.as_json() for listed in list_alerts(site.runtime.database)]


def test_an_attack_that_arrives_out_of_order_and_across_a_restart_is_one_alert(site):
    votes = random.Random(2).sample(BOMBS, 30)
    site.log.append([Message(b"k", b"not json")])
    assert alerts_after(site, votes[:10]) == []
    detector = stream_detector(site.runtime)
    [early] = alerts_after(site, votes[10:20], detector)
    [late] = alerts_after(site, votes[20:], detector)
    assert (late["id"], late["user_ids"]) == (early["id"], [user for user, *_ in BOMBS])
    assert "Seven (movie 7)" in late["message"]


def test_repeats_withdrawn_votes_and_a_fast_replay_of_slow_votes_are_no_attack(site):
    repeats = [("one", *vote[1:]) for vote in BOMBS]
    withdrawals = [(user, movie, None, time_ms + 1) for user, movie, _, time_ms in BOMBS]
    slow = [(f"slow{n}", "7", 0.5, START_MS + n * 200 * HOUR_MS) for n in range(30)]
    assert alerts_after(site, repeats + withdrawals + BOMBS + slow) == []


def test_votes_under_a_merged_movies_id_attack_the_movie_that_it_went_into(site):
    site.publish([Movie("7", "Seven")], rated(HONEST, HALF_STARS), aliases={"twin": "7"})
    [alert] = alerts_after(site, [(user, "twin", *vote) for user, _, *vote in BOMBS])
    assert (alert["movie_id"], alert["user_ids"]) == ("7", [user for user, *_ in BOMBS])


def test_votes_of_banned_accounts_are_no_attack(site):
    site.log.send([Ban(user, True, 1) for user, *_ in BOMBS])
    assert alerts_after(site, BOMBS) == []


def test_those_who_voted_amid_an_attack_are_not_blamed_once_its_accounts_are_erased(site):
    regular = next(user for user, movie, *_ in rated(HONEST, HALF_STARS) if movie != "7")
    detector = stream_detector(site.runtime)
    [alert] = alerts_after(site, [*BOMBS, (regular, "7", 0.5, START_MS + HOUR_MS)], detector)
    assert regular not in alert["user_ids"]
    erased_ms = now_ms()
    site.runtime.master.erased.update(lambda erased: erased.with_users(alert["user_ids"], erased_ms))
    for user in alert["user_ids"]:
        forget_user(site.store, user, erased_ms)
    assert alerts_after(site, [("later", "7", 4.0)], detector) == [alert]


def test_only_the_end_of_a_backlog_is_read(site):
    with site.runtime.with_settings(attack_watch_events=20) as runtime:
        [alert] = alerts_after(site, BOMBS, stream_detector(runtime))
    assert alert["user_ids"] == [user for user, *_ in BOMBS[10:]]


def test_memory_is_bounded():
    recent = RecentVotes(3)
    for number, movie in enumerate("aabbb"):
        recent.add(str(number), movie, number)
    assert (recent.count("a"), recent.winners("b")[0]) == (0, ["2", "3", "4"])


def test_the_job_looks_before_a_drain_ends(spark, site):
    site.send(*BOMBS)
    site.drain()
    SpeedJob(spark, site.runtime).drain()
    assert [listed.alert.kind for listed in list_alerts(site.runtime.database)] == ["review_bombing"]
