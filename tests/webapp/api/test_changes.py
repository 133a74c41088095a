"""A reader that applies the feed in order holds what the site serves."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from reelrank.domain.events import Edit
from reelrank.domain.movies import Movie, final_targets
from reelrank.domain.scale import HALF_STARS
from reelrank.serving.cursors import encode_cursor
from reelrank.serving.schema import step_changes
from reelrank.webapp.api import changes
from tests.support import reference
from tests.support.streaming import rebuild
from tests.webapp.catalogue import MOVIES, VOTES


class Reader:
    def __init__(self):
        self.cursor, self.held = "", {}

    def page(self, client, **parameters):
        answer = client.get("/api/changes", query_string={"cursor": self.cursor} | parameters)
        assert answer.status_code == 200, answer.json
        self.cursor, results = answer.json["next"], answer.json["results"]
        assert self.cursor
        assert len(results) <= parameters.get("limit", 1000)
        for change in results:
            self.held.pop(change["movie_id"], None)
            if change["listed"]:
                self.held[change["movie_id"]] = change["count"], change["average"], change["score"]
        return [change["movie_id"] for change in results]

    def catch_up(self, client, **parameters):
        return [movie_id for page in iter(lambda: self.page(client, **parameters), []) for movie_id in page]


def served(client, movie_ids):
    scores = {one["movie_id"]: one["score"] for one in client.get("/api/rankings?limit=1000").json["results"]}
    movies = client.get("/api/movies", query_string={"ids": list(movie_ids)}).json["results"]
    return {one["movie_id"]: (one["count"], one["average"], scores.get(one["movie_id"])) for one in movies}


ALL_IDS = sorted(movie.movie_id for movie in MOVIES)


def random_record(chance, movie_ids):
    user, movie = f"u{chance.randrange(8)}", chance.choice(movie_ids)
    rating = {"type": "rating", "user_id": user, "movie_id": movie, "rating": chance.choice(HALF_STARS.ratings)}
    edits = {"title": "Renamed"}, {"hidden": chance.random() < 0.5}, {"attributes": {"age": chance.randrange(18)}}
    merge = {"merged_into": chance.choice([None, *(one for one in "123" if one < movie)])}
    return chance.choice(
        [
            *[rating] * 6,
            *({"type": "edit", "movie_id": movie, "fields": fields} for fields in (*edits, merge)),
            {"type": "withdrawal", "user_id": user, "movie_id": movie},
            {"type": "ban", "user_id": user, "banned": chance.random() < 0.5},
            {"type": "profile", "user_id": user, "fields": {"country": chance.choice(["DE", "FR", None])}},
        ]
    )


def batch(site, movies):
    extent = site.log.extent()
    edits = reference.only(Edit, site.log.decoded(extent.start, extent.end, HALF_STARS))
    states = reference.movie_states(movies, edits).values()
    rebuild(
        site, movies, VOTES, aliases=final_targets({one.movie_id: one.merged_into for one in states if one.merged_into})
    )
    site.generations.drop_retired(0)


@pytest.mark.parametrize("seed", range(3))
def test_readers_hold_what_is_served_whatever_happens_between_their_pages(published, new_client, monkeypatch, seed):
    monkeypatch.setattr(step_changes, "KEPT_STEPS", 4)
    monkeypatch.setattr(step_changes, "MOST_MOVIES", 3)
    chance, hosts = random.Random(seed), [new_client(), new_client()]
    loads = [Movie(f"loaded {number}", "Loaded") for number in range(4)]  # a batch may have any of them
    movie_ids = [*"123456", "a/b", "x:::y", "added", loads[0].movie_id]
    every_id, readers, taken = {*ALL_IDS, *movie_ids, *(one.movie_id for one in loads)}, [Reader() for _ in range(3)], 0

    def check(reader):
        reader.catch_up(chance.choice(hosts), limit=chance.choice([3, 1000]))
        assert reader.held == served(hosts[0], every_id)

    for _ in range(60):
        if chance.random() < 0.1:
            batch(published, MOVIES + chance.sample(loads, 2))
        else:
            body = [random_record(chance, movie_ids) for _ in range(chance.choice([1, 2, 8]))]
            status = hosts[0].post("/api/events", json=body).status_code
            assert status in (202, 400)  # a movie may be unknown just now
            taken += status == 202
            published.drain()
        for reader, share in zip(readers, (1, 0.6, 0.15), strict=True):
            if chance.random() < share:
                reader.page(chance.choice(hosts), limit=chance.randint(1, 6))
            if chance.random() < share / 4:
                check(reader)
    assert taken > 30
    for reader in readers:
        check(reader)


def test_it_gives_every_movie_once_and_then_only_what_changes(client, published):
    reader = Reader()
    assert sorted(reader.catch_up(client, limit=4)) == ALL_IDS
    assert reader.held == served(client, ALL_IDS)
    for user in "ab":
        published.send(*((user, movie_id, 1.0) for movie_id in "135"))
        published.drain()
    client.patch("/api/movies/2", json={"hidden": True})
    published.drain()
    assert reader.catch_up(client, limit=3) == ["1", "2", "3", "5"]
    assert reader.held == served(client, ALL_IDS)
    assert (reader.held["1"][0], "2" in reader.held) == (32, False)


def test_a_slow_pass_keeps_up_with_the_steps_and_an_old_cursor_starts_again(client, published, monkeypatch):
    monkeypatch.setattr(step_changes, "KEPT_STEPS", 2)
    reader, given = Reader(), []
    for user in "abcde":
        given += reader.page(client, limit=3) + reader.page(client, limit=3)
        published.send((user, "1", 1.0))
        published.drain()
    assert sorted(one for one in given + reader.catch_up(client) if one != "1") == sorted({*ALL_IDS} - {"1"})
    for user in "xyz":
        published.send((user, "1", 1.0))
        published.drain()
    assert sorted(reader.catch_up(client)) == ALL_IDS
    assert reader.held["1"][0] == 38


def test_a_movie_that_a_batch_no_longer_has_is_unlisted_however_late_the_reader_comes(client, published):
    early, late = Reader(), Reader()
    rebuild(published, [*MOVIES, Movie("undone", "Loaded by mistake")], VOTES)
    for reader in early, late:
        assert "undone" in reader.catch_up(client)
    for expected in ["undone"], []:
        rebuild(published, MOVIES, VOTES)
        published.generations.drop_retired(0)
        assert sorted(early.catch_up(client)) == sorted(ALL_IDS + expected)
    late.catch_up(client)
    assert early.held == late.held == served(client, ALL_IDS)
    assert sorted(Reader().catch_up(client)) == ALL_IDS


def test_a_wait_ends_with_the_next_change_or_with_its_time(client, published, monkeypatch):
    reader, looks, read_feed = Reader(), threading.Semaphore(0), changes.read_feed
    reader.catch_up(client)
    assert reader.page(client, wait=0.01) == []
    monkeypatch.setattr(changes, "read_feed", lambda *given: (read_feed(*given), looks.release())[0])
    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(reader.page, client, wait=30)
        assert looks.acquire(timeout=30)
        published.send(("ann", "4", 2.0))
        published.drain()
        assert waiting.result() == ["4"]


@pytest.mark.parametrize("query", ["cursor=soon", "limit=0", "limit=1001", "wait=-1", "wait=61", "wait=nan"])
def test_a_bad_parameter_is_named(client, query):
    answer = client.get(f"/api/changes?{query}")
    assert (answer.status_code, answer.json["message"].startswith(query.split("=")[0])) == (400, True)


def test_a_cursor_with_steps_that_were_never_taken_starts_again(client, published):
    number = int(published.generations.live().id[1:])
    for steps, stretch in ([9, 9], None), ([0], None), ([-5, 0], None), ([0, 0], [[2**63, 0], ""]):
        reader = Reader()
        reader.cursor = encode_cursor([number, steps, None, None, stretch])
        assert sorted(reader.catch_up(client)) == ALL_IDS
