import json
import random
from contextlib import suppress

import pytest

from reelrank.data_prep.load.quarantine import export_rows, quarantined_rows
from reelrank.domain.errors import ReelrankError, Superseded
from reelrank.domain.events import Event
from reelrank.domain.movies import Movie
from reelrank.domain.scale import HALF_STARS, Scale
from reelrank.domain.times import now_ms
from reelrank.features.follow import relay
from reelrank.serving.schema.generation import Tables
from reelrank.serving.schema.movie_rows import read_states
from tests.features.follow.topics import T0, Topic, change, follow, numeric, open_relay, with_schema
from tests.support.commands import invoke
from tests.support.site import winning_votes

MOVIES = [Movie(str(number), f"Film {number}", 1990, ["Drama"]) for number in range(3)]
VOTE_KEY = {"user_id": 1, "movie_id": 1}


def logged(site):
    _, start, end = site.log.extent()
    return list(site.log.decoded(start, end, HALF_STARS))


def votes(site, *earlier):
    """Those that count: the rating and the time, by user and movie."""
    sent = [(one.user_id, one.movie_id, one.rating, one.time_ms) for one in logged(site) if isinstance(one, Event)]
    return {pair: vote for pair, vote in winning_votes([*earlier, *sent]).items() if vote[0] is not None}


def ratings(site, *earlier):
    return {pair: rating for pair, (rating, _) in votes(site, *earlier).items()}


def quarantined(site):
    return list(quarantined_rows(site.runtime.master, site.runtime.database, site.store))


def row(rating, movie_id=1, user_id=1, **others):
    return {"user_id": user_id, "movie_id": movie_id, "rating": rating, "rated_at": 1_577_872_800_123_456} | others


class Killed(Exception):
    pass


class DyingLog:
    """It takes some of the events that it is sent, and then the process is gone."""

    def __init__(self, log, rng):
        self._log, self._rng = log, rng

    def send(self, events):
        if self._rng.random() < 0.7:
            return self._log.send(events)
        self._log.send(self._rng.sample(events, self._rng.choice([len(events), len(events) // 2])))
        raise Killed


@pytest.mark.parametrize(("partitions", "is_serial"), [(1, True), (3, False)])
def test_the_votes_end_as_the_table_does_however_fast_it_changes_and_wherever_the_relay_is_killed(
    site, monkeypatch, partitions, is_serial
):
    rng, topic, table, time_ms = random.Random(partitions), Topic(partitions=partitions), {}, T0
    monkeypatch.setattr(relay, "CHUNK_RECORDS", 24)
    for lsn in range(1, 300):
        time_ms += rng.choice([0, 0, 0, 0, 1, 2])
        pair, moved = ((rng.randrange(1, 13), rng.randrange(3)) for _ in range(2))
        old, new = table.pop(pair, None), row(rng.choice(HALF_STARS.ratings), pair[1], pair[0])
        if old and moved not in table and moved != pair and rng.random() < 0.3:
            table[moved] = new = row(old["rating"], moved[1], moved[0])
            steps = [("u", new, old)] if is_serial else [("d", None, old), ("c", new, None)]
        elif old and rng.random() < 0.4:
            steps = [("d", None, old)]
        else:
            table[pair], steps = new, [("u" if old else "c", new, old)]
        for op, after, before in steps:
            key = {name: (after or before)[name] for name in VOTE_KEY}
            records = [change(op, time_ms, after, before, lsn), *[b""] * (op == "d")]
            topic.put(*records, key={"id": lsn} if is_serial else key, partition=sum(key.values()) % partitions)
    kills = 0
    while True:
        with suppress(Killed):
            follow(site, topic, log=DyingLog(site.log, rng))
            break
        kills += 1

    assert kills > 3
    assert ratings(site) == {(str(user), str(movie)): one["rating"] for (user, movie), one in table.items()}
    sent = {*logged(site)}
    follow(site, topic, from_start=True)
    assert {*logged(site)} == sent


@pytest.mark.parametrize("insertion_comes_first", [True, False])
def test_a_row_that_replaces_one_of_another_partition_counts(site, insertion_comes_first):
    topic = Topic(partitions=2)
    topic.put(change("c", T0, row(5, id=1)), key={"id": 1})
    steps = [(change("d", T0 + 9, None, row(5, id=1), T0 + 1), 0), (change("c", T0 + 9, row(2, id=2), None, T0 + 2), 1)]
    for record, partition in reversed(steps) if insertion_comes_first else steps:
        follow(site, topic)
        topic.put(record, key={"id": partition + 1}, partition=partition)
    follow(site, topic)
    assert ratings(site) == {("1", "1"): 2}


def test_a_change_that_debezium_repeats_does_not_undo_a_later_one_and_a_clock_may_go_back(site):
    topic, first = Topic(), change("c", T0, row(5), lsn=1)
    for records in [first, change("u", T0 + 5, row(2), lsn=2), first], [first]:
        topic.put(*records)
        follow(site, topic)
        assert votes(site) == {("1", "1"): (2, T0 + 5)}
    topic.put(change("u", T0 - 1000, row(1), lsn=3))
    follow(site, topic)
    assert ratings(site) == {("1", "1"): 1}


def test_a_snapshot_keeps_its_rows_times_and_replaces_what_an_ingest_saw(site):
    rated_ms, topic = 1_577_872_800_123, Topic()
    ingested = [("1", "0", 4.0, rated_ms), ("1", "1", 5.0, rated_ms), ("1", "2", 5.0, rated_ms + 50)]
    site.publish(MOVIES, [*ingested, ("2", "1", 3.0, T0 + 1)])
    rows = row(4, 0), row(2, 1), row(1, 2), row(5, user_id=2), row(3, user_id=3, rated_at=None)
    topic.put(*(change("r", T0, one) for one in rows), key=VOTE_KEY)
    follow(site, topic)
    assert votes(site, *ingested, ("2", "1", 3.0, T0 + 1)) == {
        ("1", "0"): (4, rated_ms),
        ("1", "1"): (2, rated_ms + 1),
        ("1", "2"): (1, rated_ms + 51),
        ("2", "1"): (3, T0 + 1),  # it was cast after the snapshot
        ("3", "1"): (3, T0),
    }


def test_a_row_that_was_never_updated_is_dated_by_its_creation(site):
    (topic := Topic()).put(change("r", T0, VOTE_KEY | {"stars": 4, "updated_at": None, "created_at": 10**15}))
    follow(site, topic)
    assert votes(site) == {("1", "1"): (4, 10**12)}


def test_a_snapshot_replaces_an_ingest_that_is_not_yet_published(site, tmp_path):
    (tmp_path / "ratings.csv").write_text("user_id,movie_id,rating,rated_at\n1,1,5,2020-01-01 10:00:00.123456\n")
    invoke(site.settings, "ingest", tmp_path / "ratings.csv")
    (topic := Topic()).put(change("r", T0, row(2)))
    follow(site, topic)
    assert ratings(site, ("1", "1", 5.0, 1_577_872_800_123)) == {("1", "1"): 2}


DECIMAL = {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}}


@pytest.mark.parametrize(
    ("rating", "time", "schema"),
    [
        (
            numeric(450),
            1_577_836_800_000_000,
            {"rating": DECIMAL, "rated_at": {"name": "io.debezium.time.MicroTimestamp"}},
        ),
        (4.5, 18262, {"rating": DECIMAL, "rated_at": {"name": "io.debezium.time.Date"}}),
        ({"scale": 1, "value": "LQ=="}, "2020-01-01T00:00:00.000456Z", {}),
        (numeric(450), 1_577_836_800_000_000, None),
        ("LQ==", 1_577_836_800_000, None),
        ("4.50", 18262, None),
        (4.5, 1_577_836_800, None),
    ],
)
def test_decimals_and_times_are_read_with_and_without_a_schema(site, rating, time, schema):
    record = change("r", T0, row(rating, rated_at=time))
    (topic := Topic()).put(record if schema is None else with_schema(record, **schema))
    follow(site, topic)
    assert votes(site) == {("1", "1"): (4.5, 1_577_836_800_000)}


def test_a_decimal_without_a_schema_is_not_guessed_at(site):
    site.publish(MOVIES)
    topic = Topic()
    for movie_id, digits in enumerate([50, 45, 50]):  # the first could be 5.0 or 0.50
        topic.put(change("c", T0, row(numeric(digits), movie_id)))
        follow(site, topic)
    assert ratings(site) == {("1", "1"): 4.5, ("1", "2"): 5}
    assert ["decimal.handling.mode=string" in one.detail for one in quarantined(site)] == [True]


def test_a_deletion_with_only_a_serial_key_names_the_setting_and_withdraws_nothing(site):
    site.publish(MOVIES)
    topic, stand_in = Topic(), row(0, 0, 0, id=7, rated_at=None)
    topic.put(change("c", T0, row(4, 0, 0)), change("c", T0, row(4, 0, 1)))
    for before in stand_in, stand_in | {"user_id": None, "movie_id": None}, {"id": 7}, None:
        topic.put(change("d", T0 + 5, None, before), key={"id": 7})
    topic.put(change("d", T0 + 5, None, row(0, 0, 1)), key={"user_id": 1, "movie_id": 0})
    follow(site, topic)
    assert ratings(site) == {("0", "0"): 4}
    assert ["ALTER TABLE ratings REPLICA IDENTITY FULL" in one.detail for one in quarantined(site)] == [True] * 4
    assert "REPLICA IDENTITY FULL" in " ".join(one.message for one in site.runtime.health.full().problems)


def test_a_rating_that_is_set_to_null_is_withdrawn(site):
    (topic := Topic()).put(change("c", T0, row(4)), change("u", T0, row(None)))
    assert follow(site, topic).relayed == 2
    assert not votes(site)


def test_a_sites_own_json_is_read_by_paths_and_a_rule_for_deletions(site):
    def own(action, film, **data):
        return {"kind": action, "who": {"id": "ann"}, "data": {"film": film, **data}}

    (topic := Topic("events")).put(
        own("rated", 1, stars=5, at=1_600_000_000),
        own("rated", 1, stars="2", at=1_600_000_000),
        own("rated", 1, stars=3, at="2019-01-01"),
        own("rated", 2, stars=4),
        own("unrated", 2),
        own("rated", 0, stars=1),
    )
    columns = "user_id=who.id", "movie_id=data.film", "rating=data.stars", "timestamp=data.at"
    follow(site, topic, columns, ["kind=unrated"])
    assert ratings(site) == {("ann", "1"): 2, ("ann", "0"): 1}
    assert votes(site)["ann", "1"][1] == 1_600_000_000_001


def test_what_cannot_be_read_is_quarantined_and_can_be_exported(site, tmp_path):
    site.publish(MOVIES)
    bad = [b"\xff{", b"[1]", b"[" * 5000, {"login": "ann", "password": "hunter2"}, change("t", T0), change("c", T0)]
    (topic := Topic()).put(*bad, change("c", T0, row(9, note="é" * 9000)), row(3, user_id=[1]), row(3, 2))
    progress = follow(site, topic)

    found = quarantined(site)
    follow(site, topic, from_start=True)
    assert quarantined(site) == found
    assert (progress.relayed, progress.quarantined, progress.lag) == (1, 8, 0)
    assert sorted(one.reason for one in found) == ["bad_user_id", *["malformed"] * 6, "rating_off_scale"]
    assert all("shop.public.ratings, offset" in one.detail and json.loads(one.raw) for one in found)
    assert "hunter2" not in repr(found)
    export_rows(found, "ratings", tmp_path / "rows.csv")
    assert '"1","1","9","1700000000.000"' in (tmp_path / "rows.csv").read_text()


def test_movies_are_added_changed_hidden_and_shown_again(site):
    def movie():
        return read_states(Tables(site.store, site.generations.live()), ["9"])["9"]

    site.publish(MOVIES)
    topic, columns = Topic("shop.public.movies"), ["attributes.age=fsk", "titles.de=german"]
    film = {"id": 9, "title": "Heat", "genres": ["Crime"], "released": -1826, "overview": "A heist.", "fsk": 16}
    film |= {"german": "Hitze"}
    left_out = {"overview": "__debezium_unavailable_value", "fsk": None, "title": "Heat 2"}
    topic.put(change("r", T0, film), change("u", T0, film | left_out))
    follow(site, topic, columns)
    assert (movie().title, movie().year, movie().genres, movie().overview) == ("Heat 2", 1965, ["Crime"], "A heist.")
    assert (movie().attributes, movie().titles) == ({}, {"de": "Hitze"})
    topic.put(change("d", T0 + 1, None, dict.fromkeys(film) | {"id": 9, "title": ""}), key={"id": 9})
    follow(site, topic, columns)
    assert movie().hidden
    topic.put(change("c", T0 + 1, film), change("d", T0 + 1, None, film), change("c", T0 + 1, film))
    assert not follow(site, topic, columns).quarantined
    assert (movie().is_listed, movie().attributes) == (True, {"age": 16})


def test_users_give_profiles_without_their_private_columns(site):
    user = {"id": 7, "email": "a@example.com", "password_hash": "x", "country": "DE", "birth_year": 1980}
    (topic := Topic("shop.public.users")).put(change("c", T0, user), change("d", T0, None, user))
    follow(site, topic)
    assert [(one.user_id, one.fields, one.time_ms) for one in logged(site)] == [
        ("7", {"country": "DE", "birth_year": 1980}, T0),
        ("7", {"country": None, "birth_year": None}, T0 + 1),
    ]


def test_a_value_too_long_for_a_profile_is_quarantined_and_the_others_are_kept(site):
    site.publish(MOVIES)
    (topic := Topic("shop.public.users")).put({"id": 7, "country": "DE", "bio": "x" * 501})
    assert follow(site, topic).relayed == 1
    assert [one.fields for one in logged(site)] == [{"country": "DE"}]
    assert ["bio is over 500 characters" in one.detail for one in quarantined(site)] == [True]


def test_a_date_that_can_be_read_two_ways_is_quarantined_until_the_order_is_given(site):
    site.publish(MOVIES)
    (topic := Topic()).put(
        row(4, rated_at="03/04/2019"),
        row(3, 2, rated_at="25/12/2019"),
        {"id": 9, "title": "Us", "released": "3.4.2019"},
    )
    assert follow(site, topic).relayed == 1
    assert ["--date-order" in one.detail for one in quarantined(site)] == [True, True]
    follow(site, topic, from_start=True, date_order="mdy")
    assert votes(site)["1", "1"] == (4, 1_551_657_600_000)
    assert read_states(Tables(site.store, site.generations.live()), ["9"])["9"].release_date == "2019-03-04"


def test_a_snapshot_does_not_bring_back_an_erased_user(site):
    site.runtime.master.erased.update(lambda erased: erased.with_users(["1"], T0))
    rows = row(4), row(4, 2, rated_at=None), row(99)
    (topic := Topic()).put(*(change("r", now_ms(), one) for one in rows))
    follow(site, topic)
    assert site.log.extent().end == {0: 0}


def test_ratings_on_another_scale_are_refused_until_it_is_named(site):
    (topic := Topic()).put(*(row(rating, user_id=rating) for rating in range(1, 11)))
    with pytest.raises(ReelrankError, match="--scale 1:10:1"):
        follow(site, topic)
    site.runtime.master.settle_scale(HALF_STARS)
    follow(site, topic, scale=Scale.parse("1:10:1"), rescale=True)
    assert ratings(site) == {(str(rating), "1"): rating / 2 for rating in range(1, 11)}


def test_it_goes_on_past_dropped_records_and_starts_again_on_a_new_topic(site):
    (topic := Topic()).put(row(1))
    follow(site, topic)
    topic.put(row(2, 2), row(3, 0))
    topic.start = {0: 2}
    assert "dropped up to 1 record unread" in follow(site, topic).trouble
    (topic := Topic()).put(row(4, 2))
    topic.log_id = "another"
    follow(site, topic)
    assert ratings(site) == {("1", "1"): 1, ("1", "0"): 3, ("1", "2"): 4}


def test_a_relay_that_another_has_overtaken_sends_nothing(site):
    (topic := Topic()).put(row(1))
    paused = open_relay(site, topic)
    follow(site, topic)
    with pytest.raises(Superseded):
        paused.step()
    assert len(logged(site)) == 1
