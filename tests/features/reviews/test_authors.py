"""One review for each author and movie, and its stars."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from reelrank.db.job_queue import JobQueue
from reelrank.domain.scale import Scale
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import Message
from reelrank.features.members import MERGE_VISITOR
from reelrank.features.reviews.outbox import deliver_votes
from reelrank.features.reviews.rerating import follow_ratings, stars_for
from tests.features.reviews.support import KEY, Visitor, decide, listed, listed_ids, load, meta, post, queue, stored
from tests.support.streaming import streaming
from tests.support.waiting import wait_until


def relay(client, site):
    runtime = client.application.extensions["reelrank"].runtime
    deliver_votes(runtime.master, runtime.database, runtime.queries, runtime.log)
    follow_ratings(runtime.database, runtime.queries, runtime.log)
    site.drain()


def exported(client, user_id):
    return client.get(f"/api/users/{user_id}/export", headers=KEY).json


def test_a_review_sent_many_times_at_once_is_one_that_can_be_edited_and_deleted(keyed, either_runtime):
    load(either_runtime)
    before, ann, bob = stored(either_runtime), Visitor(keyed), Visitor(keyed)
    with ThreadPoolExecutor(6) as pool:
        [review_id] = set(pool.map(lambda _: ann.write(photos="https://a.example/1"), range(6)))
    assert (meta(keyed)["ratings"], ann.act("helpful", review_id), ann.act("report", review_id)) == (
        {"3": 1, "4": 1, "5": 2},
        409,
        409,
    )
    assert [bob.act("helpful", review_id), bob.act("report", review_id)] == [303, 303]

    assert ann.write(rating="1", body="Worse", photos="https://a.example/2", **{"characteristic-14": "1"}) == review_id
    edited = listed(keyed, sort="newest")[0]
    assert (edited["body"], edited["helpfulness"], [photo["url"][-1] for photo in edited["photos"]]) == (
        "Worse",
        1,
        ["2"],
    )
    totals = meta(keyed)
    assert (totals["ratings"], totals["characteristics"]["Size"]["value"]) == ({"1": 1, "3": 1, "5": 2}, "3.0000")

    bob.send("/movie_reviews", delete=review_id)
    assert review_id in listed_ids(keyed)
    assert [ann.send("/movie_reviews", delete=which).status_code for which in (review_id, review_id, "x")] == [303] * 3
    assert (stored(either_runtime), bob.act("helpful", review_id)) == (before, 404)
    assert not any(stored(either_runtime, "review_marks review_reports").values())


def test_editing_does_not_bring_back_a_hidden_review(keyed):
    review_id = (ann := Visitor(keyed)).write()
    decide(keyed, review_id, "hide")
    assert ann.write(rating="5", body="Again") == review_id
    assert (listed(keyed), meta(keyed)["ratings"], "Your review is hidden" in ann.reads()) == ([], {}, True)


def test_two_reviews_by_one_author_stay_until_they_save_and_are_then_kept_out_of_sight(keyed):
    first, second = (post(keyed, KEY, user_id="ann", body=body) for body in ("First", "Second"))
    ann = Visitor(keyed, member="ann")
    assert (listed_ids(keyed), "You have 2 reviews" in ann.reads()) == ([second, first], True)
    assert ann.write(body="Third") == second
    for send in keyed.put, keyed.delete:
        send("/api/users/ann/ban", headers=KEY)
    keyed.put(f"/reviews/{first}/report")
    decide(keyed, first, "restore")
    assert (listed_ids(keyed), meta(keyed)["ratings"]) == ([second], {"4": 1})
    assert sorted(row["body"] for row in exported(keyed, "ann")["reviews"]) == ["First", "Third"]
    assert "its author has a later review" in queue(keyed, product_id=2)
    ann.send("/movie_reviews", delete=second)
    assert exported(keyed, "ann")["reviews"] == []


def test_signing_in_leaves_one_review_and_no_opinion_of_ones_own(keyed, site, either_runtime):
    members, others = post(keyed, KEY, user_id="ann", rating=1), post(keyed, product_id=3)
    visitor = Visitor(keyed)
    visitors = visitor.write()
    member = Visitor(keyed, member="ann")
    for action in "helpful", "report":
        assert {member.act(action, visitors), member.act(action, others), visitor.act(action, others)} == {303}
    assert visitor.act("report", members) == 303
    with streaming(site):
        visitor.client.get(keyed.post("/api/users/ann/sign-in", headers=KEY).json["url"])
        wait_until(lambda: not JobQueue(either_runtime.database).pending(MERGE_VISITOR), "the merge")
    assert [(row["review_id"], row["helpfulness"]) for row in listed(keyed) + listed(keyed, 3)] == [
        (visitors, 0),
        (others, 1),
    ]
    held = exported(keyed, "ann")
    assert (len(held["reviews"]), [row["review_id"] for row in held["review_reports"]]) == (2, [others])
    assert meta(keyed)["ratings"] == {"4": 1}


@pytest.mark.parametrize(("scale", "stars"), [("0.5:5:0.5", "1122334455"), ("1:10:1", "1122334455"), ("0:2:1", "135")])
def test_a_rating_becomes_the_nearest_stars(scale, stars):
    scale = Scale.parse(scale)
    assert "".join(str(stars_for(scale, rating)) for rating in scale.ratings) == stars


def test_stars_follow_the_latest_rating_from_anywhere(keyed, site):
    def stars():
        relay(keyed, site)
        return [review["rating"] for review in listed(keyed, sort="newest")]

    for rating in 1, 2:
        post(keyed, rating=rating)  # by an address alone, so both stay as they are
    (ann := Visitor(keyed, member="ann")).write(rating="5")
    assert stars() == [5, 2, 1]
    ann.send("/movie_ratings", rating="3.5")
    assert (stars(), meta(keyed)["ratings"]) == ([4, 2, 1], {"1": 1, "2": 1, "4": 1})
    ann.write(rating="4", body="Corrected")
    assert (stars(), keyed.get("/api/ratings/ann/2", headers=KEY).json["rating"]) == ([4, 2, 1], 3.5)

    later = now_ms() + 1000
    site.log.append([Message(b"ann", junk) for junk in (b"{", b'{"user_id": "ann"}', b'{"user_id": "a\\u0000"}')])
    site.send(
        ("ann", "2", 3, later), ("ann", "2", 1, later - 1), ("ann", "3", 5, later + 1), ("bob", "2", 5, later + 1)
    )
    site.send(("ann", "2", None, later + 1))
    assert stars() == [3, 2, 1]
