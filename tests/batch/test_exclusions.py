import uuid

from reelrank.app import create_app
from reelrank.batch.audit import audit
from reelrank.batch.rebuild import rebuild
from reelrank.domain.scale import HALF_STARS
from reelrank.features.export import frames
from reelrank.monitoring.exclusions import current_exclusions, exclude_alert, undo_exclusion
from reelrank.warehouse.spark.tables import define_snapshot
from tests.support.checks import assert_serves
from tests.support.films import MOVIES
from tests.support.loading import load

HONEST = [("ann", "1", 5.0, 10), ("bob", "2", 3.0, 20), ("stolen", "1", 4.5, 99), ("stolen", "3", 2.0, 201)]
ATTACK = [("stolen", "1", 0.5, 100), ("bot", "1", 0.5, 200), ("bot", "2", 4.0, 150), ("stolen", "3", None, 200)]


def test_an_exclusion_holds_in_both_layers_and_for_other_jobs_until_it_is_undone(spark, site, master):
    settings, database = site.settings, site.runtime.database
    load(master, MOVIES, HONEST + ATTACK)
    site.runtime.alerts.raise_once("a", "bombing", "", user_ids=["bot", "stolen"], start_ms=100, end_ms=200)
    exclude_alert(database, "a")
    generation = rebuild(spark, site.runtime)
    assert generation.prior.mean_micro == 3_625_000
    assert "Exchange hashpartitioning" not in spark.sql("EXPLAIN SELECT * FROM winning_events").first()[0]

    later = ("bot", "4", 1.0, 201)
    site.send(*ATTACK, ("stolen", "2", 0.5, 120), later)
    site.drain()
    assert_serves(site.queries.live(), MOVIES, [*HONEST, later])
    pages = create_app(settings).test_client()
    assert "2 ratings were left out" in pages.get("/movie_ratings?movie_id=1").text
    assert [site.queries.live().left_out(movie_id).excluded for movie_id in "1234"] == [2, 2, 0, 0]
    assert "No votes were left out" in pages.get("/movie_ratings?movie_id=3").text

    define_snapshot(spark, master, uuid.uuid4().hex, exclusions=current_exclusions(database))
    exported = frames.usage(spark.table("marked_events"), HALF_STARS, {"V": "v"})
    assert sorted(map(tuple, exported.select("user_id", "item_id", "rating", "time").collect())) == sorted(HONEST)

    undo_exclusion(database, "a")
    assert audit(spark, site.runtime.master, site.writer, site.log).differences == []
    define_snapshot(spark, master, uuid.uuid4().hex, exclusions=current_exclusions(database))
    assert "Join" not in spark.sql("EXPLAIN SELECT * FROM winning_events").first()[0]
    assert spark.table("winning_events").where("user_id = 'bot'").count() == 2
