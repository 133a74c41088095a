import json

import pytest

from reelrank.domain.errors import InvalidEvent
from reelrank.domain.events import EventType, checked_event, decode_event, encode_event
from reelrank.domain.scale import HALF_STARS, Scale
from reelrank.domain.times import DAY_MS
from reelrank.eventlog import base
from reelrank.eventlog.base import ReceiptClock

LOGGED = 1_700_000_000_000


def decode(scale=HALF_STARS, **changes):
    fields = {"type": "rating", "user_id": "7", "movie_id": "1", "rating": 4.5} | changes
    return decode_event(json.dumps(fields).encode(), LOGGED, scale)


def test_the_stored_form_of_version_1():
    stored = (
        b'{"v":1,"type":"rating","user_id":"7","movie_id":"1","time_ms":5,"received_ms":9,"rating":4.5,'
        b'"kind":"V","show":"s1"}'
    )
    event = checked_event(
        EventType.RATING, 7, " 1 ", scale=HALF_STARS, received_ms=9, rating=4.5, time_ms=5, kind="V", show="s1"
    )
    assert encode_event(event) == stored
    assert decode_event(stored, LOGGED, HALF_STARS) == event


def test_another_program_may_send_numeric_ids_no_times_and_extra_fields():
    event = decode(user_id=7, movie_id=1, rating=4, device="tv")
    assert (event.user_id, event.movie_id, event.rating) == ("7", "1", 4)
    assert event.time_ms == event.received_ms == LOGGED


def test_zero_can_be_a_rating():
    assert decode(Scale(0, 10, 1), rating=0).rating == 0


def test_a_withdrawal_has_no_rating():
    assert decode(type="withdrawal", rating=99).rating is None


def test_a_time_ahead_is_capped_at_the_stored_time_received():
    assert decode(received_ms=1000, time_ms=1000 + DAY_MS).time_ms == 1000


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"received_ms": 1000, "time_ms": 1001 + DAY_MS}, "time_in_future"),
        ({"received_ms": LOGGED + 2 * DAY_MS}, "bad_time"),
        ({"time_ms": -1}, "bad_time"),
        ({"rating": 4.25}, "rating_off_scale"),
        ({"rating": 1e308}, "rating_off_scale"),
        ({"rating": None}, "bad_rating"),
        ({"rating": "4.5"}, "malformed"),
        ({"rating": True}, "malformed"),
        ({"type": "like"}, "malformed"),
        ({"kind": "V\n"}, "malformed"),
        ({"padding": "x" * 20_000}, "malformed"),
        ({"user_id": " "}, "bad_user_id"),
        ({"movie_id": "a\nb"}, "bad_movie_id"),
        ({"movie_id": "m" * 201}, "bad_movie_id"),
        ({"v": 2}, "unknown_version"),
    ],
)
def test_a_bad_field_gives_its_reason(changes, reason):
    with pytest.raises(InvalidEvent) as raised:
        decode(**changes)
    assert raised.value.reason == reason


@pytest.mark.parametrize("payload", [b"", b"null", b"[]", b"\xff\xfe", b'{"user_id":"\xff"}', b'{"x":' + b"[" * 9000])
def test_garbage_is_malformed(payload):
    with pytest.raises(InvalidEvent) as raised:
        decode_event(payload, LOGGED, HALF_STARS)
    assert raised.value.reason == "malformed"


def test_within_a_millisecond_only_a_repeated_vote_moves_on(monkeypatch):
    now = [100]
    monkeypatch.setattr(base, "now_ms", lambda: now[0])
    clock = ReceiptClock()
    assert [clock.received_ms(user, "m") for user in ("a", "b", "a", " a")] == [100, 100, 101, 102]
    now[0] = 101
    assert [clock.received_ms(user, "m") for user in "ab"] == [103, 101]
