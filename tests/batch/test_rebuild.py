import random
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from reelrank.app import load_settings
from reelrank.batch.publish import Publisher
from reelrank.batch.query import query_on_spark
from reelrank.batch.rebuild import delete_replaced_files, rebuild
from reelrank.domain.errors import ReelrankError
from reelrank.domain.events import EventType, checked_event
from reelrank.domain.movies import Movie
from reelrank.domain.scale import Scale
from reelrank.domain.times import now_ms
from reelrank.features.members.erase import hide_user
from reelrank.monitoring.runs import recent_runs
from reelrank.serving.catalogue.memory_ranking import RankingQuery
from reelrank.warehouse.spark.metastore import update_metastore
from tests.support.checks import assert_serves
from tests.support.films import MOVIES, placeholder, random_votes
from tests.support.loading import load
from tests.support.site import Site


def test_files_and_log_in_any_order_give_the_same_served_rows_as_the_hive_views(spark, site, master):
    rng = random.Random(1)
    first, second, archived, streamed = (random_votes(rng, 15) for _ in range(4))
    load(master, MOVIES, first)
    load(master, votes=second)
    site.send(*archived)
    rebuild(spark, site.runtime)
    view = site.queries.live()
    assert_serves(view, MOVIES, first + second + archived)
    assert [rated.movie for rated in view.movies([movie.movie_id for movie in MOVIES])] == MOVIES
    assert view.fields().genres == ["Action", "Action:::005", "Animation", "Comedy"]

    delete_replaced_files(master, 0)
    spark.sql("CREATE DATABASE later")
    spark.sql("CREATE TABLE later.user_tags USING ORC AS SELECT 'mine' AS tag")
    spark.sql("CREATE VIEW later.users AS SELECT 'mine' AS tag")
    update_metastore(spark, master, "later")
    assert [spark.table(f"later.{name}_own").first().tag for name in ("user_tags", "users")] == ["mine", "mine"]
    in_hive = list(
        query_on_spark(spark, master, "later", "SELECT genre, movie_id, votes, average, weighted FROM rankings").rows
    )
    served = [
        (genre, movie.movie_id, scores.count, scores.average_micro / 1e6, scores.weighted_micro / 1e6)
        for movie, _, scores in view.movies([movie.movie_id for movie in MOVIES])
        if scores
        for genre in ("ALL", *movie.genres)
    ]
    assert sorted(map(tuple, in_hive)) == sorted(served)
    plan = next(query_on_spark(spark, master, "later", "EXPLAIN SELECT * FROM winning_events").rows)[0]
    assert "FileScan" in plan
    assert "Exchange" not in plan, "grouping by user should need no shuffle"
    with pytest.raises(ReelrankError, match="no_such_column"):
        query_on_spark(spark, master, "later", "SELECT no_such_column FROM rankings")

    site.send(*streamed)
    site.drain()
    assert_serves(site.queries.live(), MOVIES, first + second + archived + streamed)


def test_a_rebuild_is_invisible_and_a_failed_one_changes_nothing(spark, site, master, monkeypatch):
    load(master, MOVIES)
    old = site.publish(MOVIES)
    site.send(("early", "arrives later", 5.0, 1), ("early", "1", 5.0, 1))
    site.drain()
    assert site.queries.live().movies(["arrives later"]) == []
    load(master, [Movie("arrives later", "Late")])
    finished = threading.Event()

    def vote_and_watch():
        counts = []
        while not finished.wait(0.02):
            site.send((f"user {len(counts)}", "1", 3.0))
            site.drain()
            view = site.queries.live()
            assert view.rankings(RankingQuery(), 5).results
            counts.append(view.movies(["1"])[0].scores.count)
        return counts

    with ThreadPoolExecutor() as pool:
        watching = pool.submit(vote_and_watch)
        try:
            with monkeypatch.context() as patch:
                patch.setattr(Publisher, "stage_movies", lambda *_: 1 / 0)
                with pytest.raises(ZeroDivisionError):
                    rebuild(spark, site.runtime)
            assert site.generations.live() == old
            new = rebuild(spark, site.runtime)
        finally:
            finished.set()
    counts = watching.result()
    assert counts == list(range(2, len(counts) + 2))
    assert [rated.scores.count for rated in site.queries.live().movies(["1", "arrives later"])] == [counts[-1], 1]
    assert site.store.namespaces() == {"control", old.id, new.id}


def test_a_user_who_is_erased_during_a_batch_stays_erased_and_their_next_vote_stays(spark, site, master, monkeypatch):
    votes = [("ann", "1", 1.0, 1), ("ann", "2", 1.0, 1), ("bob", "1", 5.0, 1)]
    load(master, MOVIES, votes)
    site.publish(MOVIES, votes, last_load=1)
    stage_movies, later = Publisher.stage_movies, []

    def erase_first(publisher):
        hide_user(site.runtime, "ann", str(erased_ms := now_ms()))
        assert_serves(site.queries.live(), MOVIES, votes[2:])
        later.append(("ann", "2", 4.0, erased_ms + 1))
        site.send(*later)
        stage_movies(publisher)

    monkeypatch.setattr(Publisher, "stage_movies", erase_first)
    rebuild(spark, site.runtime)
    assert_serves(site.queries.live(), MOVIES, votes[2:] + later)
    assert [vote.movie_id for vote in site.queries.live().votes("ann", 10).results] == ["2"]


def test_a_moved_home_without_catalogue_is_rebuilt_with_its_scale_watches_and_kinds(spark, site, master, tmp_path):
    votes = [("u", "a", 0, 1), ("v", "a", 10, 1), ("u", "b", 7, 1)]
    load(master, votes=votes, scale=Scale(0, 10, 1))
    moved = Site(load_settings(home=shutil.move(site.settings.home, tmp_path / "Zoë's 100% home")))
    assert moved.runtime.master.manifest().buckets == 2
    moved.log.send([checked_event(EventType.WATCH, "u", "b", scale=Scale(0, 10, 1), received_ms=9, kind="B")])
    rebuild(spark, moved.runtime)
    view = moved.queries.live()
    assert_serves(view, [placeholder("a"), Movie("b", "b", genres=["Books"])], votes)
    assert (view.fields().genres, view.listed("u", "watches", 5).results) == (["Books"], [("b", 9)])
    [run] = recent_runs(moved.runtime.database, "batch")
    assert (run.details["generation"], run.details["rows"]["events"]["accepted"]) == (view.generation.id, 1)


def test_a_home_in_use_moves_to_kafka_and_hbase_with_every_vote(spark, site, master, remote_site):
    rng = random.Random(6)
    in_files, streamed, never_applied, on_kafka, afterwards = (random_votes(rng, 12) for _ in range(5))
    load(master, MOVIES, in_files)
    site.publish(MOVIES, in_files)
    site.send(*streamed)
    site.drain()
    site.send(*never_applied)

    remote_site.send(*on_kafka)
    rebuild(spark, remote_site.runtime)
    remote_site.send(*afterwards)
    remote_site.drain()
    assert_serves(remote_site.queries.live(), MOVIES, in_files + streamed + never_applied + on_kafka + afterwards)
