"""One review for each author and movie, and its stars."""

from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest

from reelrank.db.job_queue import JobQueue
from reelrank.domain.errors import Unavailable
from reelrank.domain.scale import Scale
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import Message
from reelrank.features.members import MERGE_VISITOR
from reelrank.features.reviews import authoring
from reelrank.features.reviews.of_user import erase_reviews, move_reviews
from reelrank.features.reviews.outbox import deliver_votes
from reelrank.features.reviews.rerating import follow_ratings, stars_for
from reelrank.features.reviews.routes import movie_page
from reelrank.webapp.pages.own_movies import record_own
from tests.features.reviews.support import KEY, Visitor, decide, listed, listed_ids, load, meta, post, queue, stored
from tests.support.streaming import streaming
from tests.support.waiting import wait_until
from tests.webapp.helpers import logged, words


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
    opened = ann.opens()
    with ThreadPoolExecutor(6) as pool:
        [review_id] = set(pool.map(lambda _: ann.write(opened, photos="https://a.example/1"), range(6)))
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
    assert (stored(either_runtime), bob.act("helpful", review_id)) == (before, 303)
    assert not any(stored(either_runtime, "review_marks review_reports").values())


def test_a_hidden_review_comes_back_only_through_the_queue(keyed):
    def shown_and_waiting():
        return sum(meta(keyed)["ratings"].values()), queue(keyed).count("corrected it or posted it again")

    review_id = (ann := Visitor(keyed, member="ann")).write()
    decide(keyed, review_id, "hide")
    ann.write(rating="5")
    assert shown_and_waiting() == (0, 0)
    assert (ann.write(body="Corrected"), shown_and_waiting()) == (review_id, (0, 1))
    for _ in range(2):
        ann.send("/movie_reviews", delete=review_id)
        assert exported(keyed, "ann")["review_holds"] == [{"user_id": "ann", "product_id": "2"}]
        review_id = ann.write()
        assert shown_and_waiting() == (0, 1)
    decide(keyed, review_id, "restore")
    ann.send("/movie_reviews", delete=review_id)
    review_id = ann.write()
    assert shown_and_waiting() == (1, 0)
    decide(keyed, review_id, "hide")
    post(keyed, KEY, user_id="ann")
    assert shown_and_waiting() == (0, 1)


def test_the_wait_for_a_moderator_follows_a_merge_and_ends_with_an_erasure(keyed, either_runtime):
    database, ann, bob = either_runtime.database, Visitor(keyed, member="ann"), Visitor(keyed, member="bob")
    for author in ann, bob:
        decide(keyed, review_id := author.write(), "hide")
        author.send("/movie_reviews", delete=review_id)
    move_reviews(database, "ann", "cat")
    Visitor(keyed, member="cat").write()
    assert (listed(keyed), erase_reviews(database, "bob")["review_holds"]) == ([], 1)
    assert stored(either_runtime, "review_holds") == {"review_holds": []}


def test_only_stars_that_were_chosen_are_a_vote_and_it_is_logged_once(keyed, site):
    def votes():
        relay(keyed, site)
        return keyed.get("/api/ratings/ann/2", headers=KEY).json.get("rating"), logged(site)

    ann = Visitor(keyed, member="ann")
    blank = ann.opens()
    ann.send("/movie_ratings", rating="4.5")
    ann.write(blank, rating="5")
    assert votes() == (4.5, 1)
    old = ann.opens()
    ann.send("/movie_ratings", rating="2")
    assert votes() == (2, 2)
    ann.write(old, rating="5", body="Corrected")
    assert (votes(), meta(keyed)["ratings"]) == ((2, 2), {"2": 1})
    ann.send("/movie_ratings", withdraw="")
    ann.write(rating="2", body="Corrected again")
    assert votes() == (None, 3)
    ann.write(rating="3")
    assert votes() == (3, 4)


def test_the_relay_sends_a_vote_that_the_page_could_not(keyed, site, monkeypatch):
    ann = Visitor(keyed, member="ann")
    with monkeypatch.context() as patch:
        patch.setattr(authoring, "_SENDING_MS", -1000)
        patch.setattr(movie_page, "record_own", Mock(side_effect=Unavailable("log", "gone")))
        ann.write()
    relay(keyed, site)
    assert (keyed.get("/api/ratings/ann/2", headers=KEY).json["rating"], logged(site)) == (4, 1)


def test_the_relay_leaves_a_vote_to_the_page_that_is_sending_it(keyed, site, either_runtime, monkeypatch):
    def after_the_relay(*vote):
        deliver_votes(either_runtime.master, either_runtime.database, either_runtime.queries, either_runtime.log)
        record_own(*vote)

    monkeypatch.setattr(movie_page, "record_own", after_the_relay)
    Visitor(keyed).write()
    assert (logged(site), stored(either_runtime, "review_outbox")) == (1, {"review_outbox": []})


def test_a_form_that_was_opened_on_another_version_saves_nothing_until_it_is_sent_again(keyed):
    def refusal(opened):
        answer = ann.send("/movie_reviews", **opened, rating="4", body="Stale", name="ann")
        assert (answer.status_code, "Stale" in str(listed(keyed)), ">Stale<" in answer.text) == (409, False, True)
        return answer

    ann = Visitor(keyed)
    blank, review_id, first = ann.opens(), ann.write(body="First"), ann.opens()
    assert "First" in words(refusal(blank))
    ann.write(body="Second")
    assert f'value="{ann.opens()["version"]}"' in refusal(first).text
    ann.send("/movie_reviews", delete=review_id)
    assert "It has been deleted" in words(refusal(first))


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
