"""What every event log must do."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from reelrank.app import open_runtime
from reelrank.domain.times import now_ms
from reelrank.eventlog.base import EventsLost, Message, Position, distance, end_of
from tests.support.log_admin import delete_log, trim_log


@pytest.fixture
def log(either_site):
    return either_site.log


def messages(numbers):
    return [Message(b"user %d" % (number % 7), b"%d" % number) for number in numbers]


def read(log, start, end):
    return [record for chunk in log.read(start, end) for record in chunk]


def numbers_in(records):
    return sorted(int(record.payload) for record in records)


def test_a_new_log_is_empty(log):
    log.append([])
    extent = log.extent()
    assert extent.start == extent.end
    assert read(log, {}, extent.end) == []


def test_a_range_of_offsets_holds_exactly_what_was_appended_in_between(log):
    log.append(messages(range(20)))
    first = log.extent().end
    log.append(messages(range(20, 50)))
    second = log.extent().end
    log.append(messages(range(50, 60)))
    assert numbers_in(read(log, {}, first)) == list(range(20))
    assert numbers_in(read(log, first, second)) == list(range(20, 50))


def test_a_key_keeps_to_one_partition_and_its_order(log):
    log.append(messages(range(70)))
    records = read(log, {}, log.extent().end)
    for user in range(7):
        own = [record for record in records if int(record.payload) % 7 == user]
        assert len({record.partition for record in own}) == 1
        assert [int(record.payload) for record in own] == list(range(user, 70, 7))


def test_any_bytes_survive_with_the_time_they_were_logged(log, either_site):
    before = now_ms()
    log.append([Message(b"k", payload) for payload in (b"", b"\xff\x00", b"\n", b"")])
    log.append([Message(b"k", b"")])
    with open_runtime(either_site.settings) as reopened:
        assert reopened.log.extent() == log.extent()
        records = read(reopened.log, {}, reopened.log.extent().end)
    assert [record.payload for record in records] == [b"", b"\xff\x00", b"\n", b"", b""]
    assert all(before <= record.logged_ms <= now_ms() for record in records)


def test_threads_append_without_losing_a_record_and_each_is_told_where_its_own_end(log):
    lists = [range(start, start + start % 3) for start in range(0, 160, 4)]
    with ThreadPoolExecutor(8) as pool:
        positions = list(pool.map(lambda numbers: log.append(messages(numbers)), lists))
    log_id, _, end = log.extent()
    records = read(log, {}, end)
    assert numbers_in(records) == [number for numbers in lists for number in numbers]
    assert positions == [
        Position(log_id, end_of(record for record in records if int(record.payload) in numbers)) for numbers in lists
    ]


def test_reading_what_was_trimmed_is_an_error_and_offsets_are_not_reused(log, either_site):
    log.append(messages(range(10)))
    trimmed = log.extent().end
    trim_log(either_site.settings, trimmed)
    assert log.extent()[1:] == (trimmed, trimmed)
    log.append(messages([10]))
    with pytest.raises(EventsLost):
        read(log, {}, log.extent().end)
    assert numbers_in(read(log, trimmed, log.extent().end)) == [10]


def test_a_recreated_log_has_another_identity(log, either_site):
    log.append(messages(range(3)))
    before = log.extent()
    delete_log(either_site.settings)
    after = log.extent()
    assert after.log_id != before.log_id
    assert distance({}, after.end) == 0
