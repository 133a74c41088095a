import random

import pyarrow as pa
import pytest

from reelrank.domain.scale import HALF_STARS
from reelrank.eventlog.base import Position
from reelrank.warehouse.master.buckets import bucket_of_file, user_hashes
from reelrank.warehouse.master.event_order import IDENTITY
from reelrank.warehouse.master.loads import open_load
from reelrank.warehouse.master.schemas import EVENTS
from tests.data_prep.support import columns, segments, stored

RATING = {"user_id": "1", "movie_id": "1", "type": 0, "steps": 7, "time_ms": 100, "position": 2}


def random_events(choices, count):
    events = []
    for _ in range(count):
        event_type = choices.choice([0, 0, 1, 2])
        steps = choices.randrange(2) if event_type == 0 else None
        events.append(
            (choices.choice("abcdéfgh"), choices.choice(["9", "10"]), event_type, steps, choices.randrange(3))
        )
    return events


@pytest.mark.parametrize(("seed", "piece_rows"), [(1, 10), (2, 10), (3, 1000)])
def test_loads_store_distinct_events_in_order_and_count_the_rest(master, monkeypatch, seed, piece_rows):
    monkeypatch.setattr("reelrank.warehouse.master.buckets.PIECE_ROWS", piece_rows)
    choices, seen = random.Random(seed), set()
    for _ in range(3):
        batches = [random_events(choices, count) for count in (40, 1, 25)]
        with open_load(master, "files") as writer:
            for batch in batches:
                writer.add_events(pa.Table.from_pylist([dict(zip(IDENTITY, event, strict=True)) for event in batch]))
            writer.commit(load := writer.write(), HALF_STARS)

        distinct = {event for batch in batches for event in batch}
        assert sum(tally.read for tally in load.tallies.values()) == 66
        assert load.tallies["watches"].accepted == sum(event[2] == 2 for event in distinct - seen)
        assert load.tallies["ratings"].accepted == sum(event[2] != 2 for event in distinct - seen)
        seen |= distinct
        kept = []
        for name in load.files["events"]:
            events = master.storage.read("events", load.segment, name)
            assert events.schema == EVENTS
            assert set(user_hashes(events) % 2) == {bucket_of_file(name)}
            pairs = columns(events.to_pylist(), "user_id", "movie_id")
            assert pairs == sorted(pairs)
            kept += columns(events.to_pylist(), *IDENTITY)
        assert (len(kept), set(kept)) == (len(distinct), distinct)


def test_a_load_from_the_log_keeps_the_columns_that_it_is_given(master):
    position = Position("log", {3: 9})
    reject = {"subject": "ratings", "reason": "malformed", "raw": "{", "source": 3, "position": 8}
    with open_load(master, "log") as writer:
        writer.add_events(pa.Table.from_pylist([RATING | {"source": 3, "received_ms": 150, "kind": "V"}]))
        writer.add_events(pa.Table.from_pylist([RATING | {"source": 4, "movie_id": "2"}]))
        writer.add_rejects(pa.Table.from_pylist([reject]))
        writer.commit(writer.write(position), HALF_STARS, position)
    assert columns(stored(master, "events"), "load", "source", "received_ms", "kind") == [
        (1, 3, 150, "V"),
        (1, 4, writer.started_ms, None),
    ]
    assert columns(stored(master, "quarantine"), "source", "position") == [(3, 8)]
    assert master.manifest().archived == {"log": {3: 9}}
    assert master.manifest().loads[0].tallies["ratings"].rejected_by_reason == {"malformed": 1}


def test_files_without_a_commit_last_as_long_as_the_block(master):
    with open_load(master, "log") as writer:
        writer.add_events(pa.Table.from_pylist([RATING]))
        assert {writer.write().segment} == segments(master)
    assert (segments(master), master.manifest().loads) == (set(), [])
