"""Whatever happens to users, movies and loads, the site shows what each person did."""

import itertools
import shutil
from collections import Counter
from contextlib import nullcontext

import hypothesis
import pytest
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from reelrank.app import load_settings
from reelrank.batch.archive import archive_log
from reelrank.db.job_kinds import PURGE
from reelrank.db.job_queue import JobQueue
from reelrank.domain.errors import Conflict
from reelrank.domain.events import Ban, Edit
from reelrank.domain.movies import Movie
from reelrank.domain.scale import HALF_STARS
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import distance
from reelrank.features.members import ERASE, MERGE_VISITOR, merge
from reelrank.features.members.asking import ask_erasure, ask_merge
from reelrank.features.members.erase import hide_user, purge_unless_busy
from reelrank.features.members.export import archive_logs, export_user
from reelrank.features.members.uploads import Upload
from reelrank.monitoring.exclusions import exclude_alert
from reelrank.ops.undo import take_back
from reelrank.serving.schema.movie_rows import read_histograms
from reelrank.system.files import Busy
from reelrank.warehouse.master.edits import current_aliases
from tests.data_prep.support import stored
from tests.features.members.people import Act, People
from tests.features.members.test_erasure import log_impressions, traces
from tests.support.loading import load
from tests.support.site import Site, vote_event

MOVIES = [Movie(name, name) for name in "AB"]

users, movies = st.sampled_from(["one", "two", "three"]), st.sampled_from("AB")
pairs = st.lists(users, min_size=2, max_size=2, unique=True)
ratings = st.sampled_from([1.0, 2.0, 3.0, 4.0, 5.0])


def later_ms():
    """A moment that nothing before it or after it shares."""
    moment = now_ms() + 2
    while now_ms() < moment + 2:
        pass
    return moment


class Members(RuleBasedStateMachine):
    def __init__(self, home):
        super().__init__()
        self.site = Site(load_settings(home=home, buckets=1, shards=1, reserve_mb=0))
        self.runtime, self.master = self.site.runtime, self.site.runtime.master
        self.people, self.queue = People(), JobQueue(self.runtime.database)
        self.long_ago, self.visitors = itertools.count(1000), (f"visitor-{number}" for number in itertools.count())
        self.loads, self.aliases, self.needs_batch = [], {}, False
        self.batch()

    def teardown(self):
        try:
            self.batch()
            self.shows_what_people_did()
            if self.loads:  # the oldest has been through the most
                self.undo(0)
                self.batch()
                self.shows_what_people_did()
        finally:
            self.site.close()

    @initialize(
        rows=st.lists(st.tuples(users, movies, ratings), min_size=2, max_size=4),
        are_twins=st.booleans(),
        merged=st.lists(pairs, max_size=2),
    )
    def begin(self, rows, are_twins, merged=()):
        self.ingest(rows)
        self.merge_movies(are_twins, then_batch=True)
        for pair in merged:
            self.merge_users(pair)

    @rule(user=users, movie=movies, rating=st.none() | ratings, is_applied=st.booleans())
    def vote(self, user, movie, rating, is_applied=True):
        self.people.acts[user].append(act := Act(movie, rating, later_ms()))
        self.site.send((user, movie, rating, act.time_ms))
        if is_applied:
            self.site.drain()

    @rule(user=users, movie=movies, rating=ratings)
    def upload(self, user, movie, rating):
        upload = Upload([vote_event(user, movie, rating, time_ms := next(self.long_ago))])
        upload.date_after(self.master.void_until([user]).get(user, -1))
        self.site.log.send(upload.events)
        self.people.acts[user].append(Act(movie, rating, self.people.emptied_ms.get(user, time_ms)))

    @rule(rows=st.lists(st.tuples(users, movies, ratings), min_size=1, max_size=3))
    def ingest(self, rows):
        load(self.master, votes=(votes := [(*row, next(self.long_ago)) for row in rows]))
        self.loads.append(load_id := self.master.manifest().loads[-1].id)
        for user, *vote in votes:
            self.people.load(user, Act(*vote, load_id))
        self.needs_batch = True

    @precondition(lambda self: self.loads)
    @rule(place=st.sampled_from([0, -1]))
    def undo(self, place):
        take_back(self.master, self.runtime.database, self.site.log, load_id := self.loads.pop(place))
        self.people.undo(load_id)
        self.needs_batch = True

    @rule(pair=pairs)
    def merge_users(self, pair):
        with nullcontext() if self.people.may_merge(*pair) else pytest.raises(Conflict):
            merge.merge_now(self.runtime, *pair)
            self.people.merge(*pair, later_ms())

    @rule(user=users, votes=st.lists(st.tuples(movies, st.none() | ratings), min_size=1, max_size=2))
    def sign_in(self, user, votes):
        visitor = next(self.visitors)
        for vote in votes:
            self.vote(visitor, *vote, is_applied=False)
        job = self.queue.get(ask_merge(self.runtime, MERGE_VISITOR, visitor, user))
        with pytest.raises(Busy):
            merge.merge_visitor(self.runtime, *job.arguments)
        self.site.drain()
        merge.merge_visitor(self.runtime, *job.arguments)
        self.people.merge(visitor, user, later_ms())

    @rule(are_twins=st.booleans(), then_batch=st.booleans())
    def merge_movies(self, are_twins, then_batch):
        self.aliases = {"A": "B"} if are_twins else {}
        self.site.log.send([Edit("A", {"merged_into": self.aliases.get("A")}, later_ms())])
        if then_batch:
            self.batch()

    @rule(user=users)
    def ban_or_unban(self, user):
        self.people.banned ^= {user}
        self.site.log.send([Ban(user, user in self.people.banned, later_ms())])

    @rule(user=users, comes_back=st.booleans(), batch=st.sampled_from([None, "during", "before the purge"]))
    def erase(self, user, comes_back=False, batch=None):
        staged = self.stage() if batch == "during" else None
        job = self.queue.get(ask_erasure(self.runtime, user))
        broken = self.people.erase(user, later_ms())
        self.loads = [load_id for load_id in self.loads if load_id not in broken]
        if comes_back:
            self.vote(user, "A", 0.5)
        hide_user(self.runtime, *job.arguments)
        self.queue.withdraw(self.queue.pending(ERASE))
        self.shows_what_people_did()
        if batch:
            self.batch(staged)
            self.shows_what_people_did()
        [job] = self.queue.pending(PURGE)
        purge_unless_busy(self.runtime, *job.arguments)

    @rule()
    def stream(self):
        self.site.drain()

    @rule()
    def full_batch(self):
        self.batch()

    def batch(self, staged=None):
        self.site.writer.promote(staged or self.stage())
        self.people.aliases, self.needs_batch = self.aliases, False

    def stage(self):
        offsets, manifest = archive_log(self.master, self.site.log).offsets, self.master.manifest()
        rating = dict(enumerate(HALF_STARS.ratings)).get
        rows = stored(self.master, "events")
        return self.site.stage(
            MOVIES,
            [(row["user_id"], row["movie_id"], rating(row["steps"]), row["time_ms"]) for row in rows],
            events=[Ban(row["user_id"], row["banned"], row["time_ms"]) for row in stored(self.master, "user_bans")],
            aliases=current_aliases(self.master.storage, manifest.loads),
            offsets=offsets,
            last_load=manifest.last_load,
        )

    def served(self):
        view = self.site.queries.live()
        return {
            (user, vote.movie_id): vote.rating for user in view.all_users() for vote in view.votes(user, 1000).results
        }

    @invariant()
    def shows_what_people_did(self):
        view = self.site.queries.live()
        if self.needs_batch or distance(view.tables.progress().offsets, self.site.log.extent().end):
            return
        served = self.served()
        for user, movie in {*served, *itertools.product(list(self.people.acts), "AB")}:
            assert served.get((user, movie)) in self.people.ratings(user, movie), (user, movie)
        counted = Counter((movie, rating) for (user, movie), rating in served.items() if user not in self.people.banned)
        histograms = read_histograms(view.tables, ["A", "B"])
        assert histograms == {movie: [counted[movie, rating] for rating in HALF_STARS.ratings] for movie in "AB"}


@pytest.fixture
def new_members(tmp_path, runtime, monkeypatch):
    """Each starts from a copy of one migrated database."""
    monkeypatch.setattr(merge, "_STREAM_SECONDS", 0)
    runtime.master.manifest()
    runtime.close()
    homes = (shutil.copytree(runtime.home.root, tmp_path / f"home-{number}") for number in itertools.count())
    return lambda: Members(next(homes))


@pytest.fixture
def members(new_members):
    yield (members := new_members())
    members.teardown()


def test_any_mix(new_members):
    run_state_machine_as_test(
        new_members,
        settings=hypothesis.settings(max_examples=16, stateful_step_count=14, phases=[hypothesis.Phase.generate]),
    )


def test_a_merge_cannot_be_turned_round(members):
    members.begin([("one", "A", 1.0), ("two", "B", 2.0)], are_twins=False)
    members.merge_users(["one", "two"])
    members.merge_users(["two", "one"])
    members.stream()
    assert members.served() == {("two", "A"): 1, ("two", "B"): 2}


def test_a_merge_leaves_behind_the_votes_whose_exclusion_waits_for_a_batch(site, master):
    load(master, votes=(votes := [("one", "A", 1.0, 1000), ("one", "B", 2.0, 3000)]))
    site.publish(MOVIES, votes, last_load=1)
    site.runtime.alerts.raise_once("attack", "review_bombing", "", user_ids=["one"], start_ms=0, end_ms=2000)
    exclude_alert(master.database, "attack")
    merge.merge_now(site.runtime, "one", "two")
    site.drain()
    view = site.queries.live()
    assert [[vote.movie_id for vote in view.votes(user, 10)[0]] for user in ("one", "two")] == [["A"], ["B"]]


def test_an_erased_id_takes_what_is_merged_into_it_or_uploaded(members):
    members.begin([("three", "A", 1.0), ("one", "A", 4.0)], are_twins=False)
    members.erase("three")
    members.merge_users(["one", "three"])
    members.upload("three", "B", 5.0)
    members.stream()
    assert members.served() == {("three", "A"): 4, ("three", "B"): 5}


@pytest.mark.parametrize("signs_in", [False, True])
def test_a_vote_for_a_merged_movie_stays_that_movies(members, signs_in):
    members.vote("old", "A", 3.0)
    members.merge_movies(are_twins=True, then_batch=True)
    if signs_in:
        members.visitors = iter(["old"])
        members.sign_in("new", [("A", 3.0)])
    else:
        members.merge_users(["old", "new"])
    members.merge_movies(are_twins=False, then_batch=True)
    assert members.served() == {("new", "A"): 3}


def test_export_and_erasure_take_in_what_a_member_did_as_a_visitor(members):
    log_impressions(members.runtime, visitor := "visitor-0")
    members.sign_in("one", [("A", 3.0)])
    members.merge_users(["one", "two"])
    archive_logs(members.runtime)
    held = export_user(members.runtime, "two")
    assert ([other["user_id"] for other in held["merged_users"]], len(held["served_lists"])) == (["one", visitor], 1)
    members.erase("two")
    members.batch()
    members.site.generations.drop_retired(0)
    assert (members.served(), traces(members.runtime.home.root, visitor)) == ({}, [])


@pytest.mark.parametrize("batch", ["during", "before the purge"])
def test_an_erasure_shows_before_its_purge_and_spares_a_later_vote(members, batch):
    members.begin([("one", "A", 1.0), ("one", "B", 2.0)], are_twins=False)
    members.erase("one", comes_back=True, batch=batch)
    assert members.served() == {("one", "A"): 0.5}
    members.batch()
    assert members.served() == {("one", "A"): 0.5}


def test_undoing_a_load_follows_merges_and_brings_back_what_it_superseded(members):
    members.ingest([("one", "A", 1.0)])
    members.ingest([("one", "A", 2.0), ("one", "B", 2.0)])
    members.merge_users(["one", "two"])
    members.merge_users(["two", "three"])
    members.undo(-1)
    members.batch()
    assert members.served() == {("three", "A"): 1}
    members.ingest([("one", "B", 4.0)])
    members.batch()
    assert members.served() == {("three", "A"): 1, ("three", "B"): 4}
