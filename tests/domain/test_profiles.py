import json

import pytest

from reelrank.domain.errors import InvalidEvent
from reelrank.domain.events import Profile, decode_event, encode_event
from reelrank.domain.scale import HALF_STARS


def decoded(**record):
    return decode_event(json.dumps({"type": "profile", "user_id": 7} | record).encode(), 5000, HALF_STARS)


def test_a_profile_is_tidied_and_reads_back_the_same():
    given = {"Country": " DE ", "Birth Year": "1990", "age": "25-34", "paid": True, "plan": None, "tier": 2, "x": " "}
    kept = {"country": "DE", "birth_year": 1990, "age": "25-34", "paid": True, "plan": None, "tier": 2, "x": None}
    assert (profile := decoded(fields=given, time_ms=6000)) == Profile("7", kept, 5000, 5000)
    assert decode_event(encode_event(profile), 9000, HALF_STARS) == profile


@pytest.mark.parametrize(
    ("fields", "at_fault"),
    [
        ({}, "fields"),
        ({f"f{number}": "x" * 500 for number in range(40)}, "fields"),
        ({"?": 1}, "?"),
        ({"plan": 1, "Plan": 2}, "Plan"),
        *(({"plan": value}, "plan") for value in (["a"], {}, 1.5, 2**70, "x" * 501)),
        *(({"age": value}, "age") for value in (-1, 131, True, "old", 20.5, [])),
        ({"birth_year": 90}, "birth_year"),
    ],
)
def test_a_bad_field_is_named(fields, at_fault):
    with pytest.raises(InvalidEvent) as refusal:
        decoded(fields=fields)
    assert refusal.value.field == at_fault
