"""Invariants 1 and 2 through the real hql/. The live writer's tests try many more cases without Spark."""

import random

import pytest
from msgspec.structs import asdict

from reelrank.app import create_app
from reelrank.batch.audit import audit
from reelrank.batch.rebuild import rebuild
from reelrank.domain.events import Edit
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.scores import Scores
from reelrank.monitoring.exclusions import exclude_alert
from reelrank.serving.schema.breakdowns import scan_breakdowns
from reelrank.serving.schema.generation import TableName, Tables
from reelrank.serving.schema.movie_rows import Counts, scan_counts, scan_movies
from tests.support.checks import assert_serves
from tests.support.films import MOVIE_IDS, MOVIES, SEGMENTS, TIMES, USERS, random_events, random_votes
from tests.support.loading import load
from tests.support.recount import recount, recount_by_segment, recount_left_out
from tests.support.site import YEAR, vote_event

PRIOR_VOTES = 7


@pytest.fixture
def settings(settings):
    return settings.model_copy(update={"prior_votes": PRIOR_VOTES, "shards": 3, "segments": SEGMENTS})


@pytest.mark.parametrize(
    ("store", "seed", "movies", "excluded_users"),
    [
        ("site", 1, MOVIES, USERS[:1]),
        pytest.param("site", 2, [], [], marks=pytest.mark.cluster),  # these two for their time alone
        pytest.param("site", 3, MOVIES, USERS[:3], marks=pytest.mark.cluster),
        pytest.param("remote_site", 1, MOVIES, USERS[:1], marks=pytest.mark.cluster),
    ],
)
def test_batch_plus_stream_equals_a_full_batch_and_a_recount(
    spark, request, monkeypatch, edit_hql, store, seed, movies, excluded_users
):
    master = (site := request.getfixturevalue(store)).runtime.master
    monkeypatch.setattr("reelrank.warehouse.spark.tables._PART_ROWS", 60)
    rng = random.Random(seed)
    votes, events = random_votes(rng, 20), random_events(rng, 160, with_merges=False)
    in_files = [vote_event(*vote) for vote in votes]
    arriving = events + rng.sample(events, 30) + in_files[:5]
    rng.shuffle(arriving)
    cut, exclusions, aliases = rng.randrange(20, 80), [], {"3": "a:::b", "4": "a:::b"}
    merges = [Edit("3", {"merged_into": "4"}, TIMES[0]), Edit("4", {"merged_into": "a:::b"}, TIMES[0])]
    if excluded_users:
        site.runtime.alerts.raise_once("a", "bombing", "", user_ids=excluded_users, start_ms=TIMES[2], end_ms=TIMES[4])
        exclusions = exclude_alert(site.runtime.database, "a")

    with monkeypatch.context() as patch:
        patch.setattr(
            "reelrank.warehouse.master.loads.now_ms", lambda: TIMES[2]
        )  # so that some edits are later than it
        load(master, movies)
    load(master, votes=votes)
    site.log.send(merges + arriving[:cut])
    first = rebuild(spark, site.runtime)
    listed = {movie.movie_id for movie in scan_movies(Tables(site.store, first)) if movie.is_listed}
    counted = [own for key, own in recount(in_files + arriving[:cut], exclusions, aliases).items() if key in listed]
    mean = sum(total for _, total in counted) // sum(len(ratings) for ratings, _ in counted)
    assert (first.prior.votes, first.prior.mean_micro) == (PRIOR_VOTES, mean)

    for start in range(cut, len(arriving), 7):
        site.log.send(arriving[start : start + 7])
        site.drain()
    streamed = site.rows(first)
    if seed == 1:
        assert audit(spark, master, site.writer, site.log).differences == []
    edit_hql("site_average", r"coalesce.* AS mean_micro", f"{mean}L AS mean_micro")  # as fixed for the stream
    full = rebuild(spark, site.runtime)
    assert streamed == site.rows(full)
    assert len(streamed[TableName.STATE]) == 3 * len(USERS)

    assert dict(scan_counts(Tables(site.store, full))) == {
        movie_id: Counts(
            [ratings.count(rating) for rating in HALF_STARS.ratings],
            Scores(len(ratings), total // len(ratings), (total + PRIOR_VOTES * mean) // (len(ratings) + PRIOR_VOTES)),
        )
        for movie_id, (ratings, total) in recount(in_files + events, exclusions, aliases).items()
    }
    by_segment = {
        (field, segment, movie_id): [
            rating for rating, votes in zip(HALF_STARS.ratings, own, strict=True) for _ in range(votes)
        ]
        for field in SEGMENTS
        for movie_id, breakdown in scan_breakdowns(Tables(site.store, full), field)
        for segment, own in breakdown.items()
    }
    assert by_segment == recount_by_segment(in_files + events, exclusions, aliases, fields=SEGMENTS, year=YEAR) != {}
    left_out = {movie_id: asdict(site.queries.live().left_out(movie_id)) for movie_id in MOVIE_IDS}
    assert {
        (reason, movie_id): votes for movie_id, own in left_out.items() for reason, votes in own.items() if votes
    } == recount_left_out(in_files + events, exclusions, aliases)


def test_compacted_loads_are_in_the_order_that_spark_trusts(spark, site, master):
    votes = random_votes(random.Random(4), 120)
    for start in range(6):
        load(master, MOVIES, votes[start::6])
    rebuild(spark, site.runtime)
    plan = spark.sql("EXPLAIN SELECT * FROM latest_votes").first()[0]
    assert [step in plan for step in ("SortAggregate", "HashAggregate", "Sort [", "Exchange")] == [True, *[False] * 3]
    assert_serves(site.queries.live(), MOVIES, votes)


def test_what_is_served_is_what_hql_computes(spark, site, master, edit_hql):
    load(master, MOVIES, [("u", "1", 5.0, 1), ("v", "1", 4.0, 1), ("u", "2", 2.0, 1), ("u", "3", 1.0, 1)])
    edit_hql("movie_scores", r"\(\(total_micro .* AS weighted", "5 - total_micro / totals.votes / 1e6 AS weighted")
    edit_hql("rankings", "WHERE type =", "WHERE movie_id <> '3' AND type =")
    generation = rebuild(spark, site.runtime)

    client = create_app(site.settings).test_client()
    ranking = client.get("/api/rankings").json["results"]
    assert [(row["title"], row["average"], row["score"]) for row in ranking] == [
        ("The Matrix", 2.0, 3.0),
        ("Toy Story", 4.5, 0.5),
    ]
    page = client.get("/movie_rankings").text
    assert page.index("The Matrix") < page.index("Toy Story")
    assert "Emma" not in page
    keys = dict(Tables(site.store, generation)[TableName.WEIGHTED].scan(b"ALL"))
    assert list(keys) == [b"ALL:::000.50:::tt0114709", b"ALL:::003.00:::tt0133093"]
