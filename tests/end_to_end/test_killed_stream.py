import random

from reelrank.eventlog.base import distance
from reelrank.speed.job import SpeedJob
from tests.support import quick_spark
from tests.support.checks import assert_serves
from tests.support.commands import invoke_json
from tests.support.films import MOVIE_IDS, MOVIES, RATINGS, TIMES
from tests.support.processes import running
from tests.support.waiting import wait_until


def test_a_stream_killed_in_mid_flight_is_finished_by_the_next(site, spark):
    rng, votes = random.Random(5), []
    site.publish(MOVIES)

    def send_more():
        votes.extend(
            more := [(str(rng.randrange(50)), *map(rng.choice, (MOVIE_IDS, RATINGS, TIMES))) for _ in range(99)]
        )
        site.send(*more)
        return site.queries.live().tally().read

    with running(site.settings.model_copy(update={"spark_conf": quick_spark.CONF}), "stream") as stream:
        stream.wait_for_output("Following the log")
        assert invoke_json(site.settings, "status")["running"]["stream"]
        wait_until(lambda: send_more() > 1000, "the stream to be under way")
        assert site.runtime.health.full().stream.is_at_work
        stream.process.kill()
        send_more()
    assert [problem.kind for problem in site.runtime.health.full().problems] == ["stream_stopped"]
    assert distance(site.queries.live().tables.progress().offsets, site.log.extent().end)

    SpeedJob(spark, site.runtime).drain()
    assert_serves(site.queries.live(), MOVIES, votes)
    assert site.queries.live().tally().read == len(votes)
