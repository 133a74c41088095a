"""What every serving store must do."""

import itertools
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest

from reelrank.app import load_settings, open_runtime
from reelrank.serving.store.base import MAX_VALUE_BYTES, NoSuchTable, Stamp


@pytest.fixture(scope="module", params=["embedded", pytest.param("hbase", marks=pytest.mark.cluster)])
def store(request, tmp_path_factory):
    settings = load_settings(home=tmp_path_factory.mktemp("home"))
    if request.param == "hbase":
        settings = request.getfixturevalue("servers").site_settings(settings)
    with closing(open_runtime(settings).store) as store:
        store.create("space", ["rows", "heads"])
        yield store


STEPS = itertools.count(1)


class Stamping:
    """Each write is a later step than the last, as the tests share the table."""

    def __init__(self, table):
        self.real = table

    def __getattr__(self, name):
        return getattr(self.real, name)

    def put(self, rows):
        self.real.put(rows, Stamp(0, next(STEPS)))

    def delete(self, keys):
        self.real.delete(keys, Stamp(0, next(STEPS)))


@pytest.fixture
def table(store):
    table = Stamping(store.table("space", "rows"))
    table.delete([key for key, _ in table.scan()])
    return table


def keys_of(rows):
    return [key for key, _ in rows]


def test_missing_keys_are_left_out(table):
    table.put({b"a": b"1", b"c": b"\x00\xff"})
    assert table.get_many([b"c", b"b", b"a"]) == {b"a": b"1", b"c": b"\x00\xff"}
    assert table.get_many([]) == {}
    assert table.get(b"b") is None


def test_a_put_replaces_and_a_delete_may_be_repeated(table):
    table.put({b"a": b"1", b"b": b"1"})
    table.put({b"a": b"2"})
    table.put({})
    for keys in [b"b", b"never there"], [b"b"], []:
        table.delete(keys)
    assert list(table.scan()) == [(b"a", b"2")]


def test_a_row_deleted_and_put_back_at_once_is_there(table):
    for number in range(50):
        table.delete([b"a"])
        table.put({b"a": b"%d" % number})
        assert table.get(b"a") == b"%d" % number


def test_a_late_write_never_undoes_that_of_a_later_step(table):
    early, late = Stamp(0, next(STEPS)), Stamp(0, next(STEPS))
    table.real.put({b"changed": b"late", b"kept": b"late"}, late)
    table.real.delete([b"deleted"], late)
    table.real.put({b"changed": b"early", b"deleted": b"early"}, early)
    table.real.delete([b"kept"], early)
    assert dict(table.scan()) == {b"changed": b"late", b"kept": b"late"}


def test_a_step_replaces_what_a_batch_wrote_and_shards_do_not_hinder_one_another(table):
    table.real.put({b"by the batch": b"0", b"deleted later": b"0"})
    table.real.put({b"of another shard": b"1"}, Stamp(1, 1))
    table.put({b"by the batch": b"1"})
    table.delete([b"deleted later"])
    assert dict(table.scan()) == {b"by the batch": b"1", b"of another shard": b"1"}


def test_of_many_swaps_from_one_value_exactly_one_wins(store):
    heads = store.table("space", "heads")
    assert not heads.swap(b"head", b"never there", b"x")
    for turn in range(5):
        expected, values = heads.get(b"head"), [b"%d by %d" % (turn, rival) for rival in range(6)]
        with ThreadPoolExecutor(6) as pool:
            [winner] = itertools.compress(values, pool.map(partial(heads.swap, b"head", expected), values))
        assert heads.get(b"head") == winner
    assert not heads.swap(b"head", None, b"x")


def test_keys_are_in_byte_order(table):
    keys = [b"4.55:::", b"4.5:::", b"4:::", b"Z", b"a", "é".encode()]
    table.put(dict.fromkeys(reversed(keys), b"x"))
    assert keys_of(table.scan()) == keys
    assert keys_of(table.scan(reverse=True, expected=2)) == keys[::-1]


@pytest.mark.parametrize("expected", [1, 2, 3, 100])
def test_paging_either_way_stops_at_the_end_of_the_prefix(table, expected):
    inside = [b"B:::", b"B:::1", b"B:::11", b"B:::2", "B:::é".encode()]
    table.put(dict.fromkeys([b"A:::9", b"B", b"B::", *inside, b"B::;", b"C:::1"], b"x"))
    assert keys_of(table.scan(b"B:::", expected=expected)) == inside
    assert keys_of(table.scan(b"B:::", expected=expected, reverse=True)) == inside[::-1]
    assert keys_of(table.scan(b"B:::", expected=expected, after=b"B:::1")) == inside[2:]
    assert keys_of(table.scan(b"B:::", expected=expected, after=b"B:::11", reverse=True)) == inside[1::-1]
    assert keys_of(table.scan(b"B:::", expected=expected, after=b"B:::15", reverse=True)) == inside[2::-1]
    assert keys_of(table.scan(b"B:::", expected=expected, after=b"B:::", reverse=True)) == []


def test_thousands_of_rows_and_the_largest_value(table):
    rows = {b"%05d" % number: b"v" for number in range(4500)} | {b"large": b"x" * MAX_VALUE_BYTES}
    table.put(rows)
    assert table.get_many(rows) == rows
    assert dict(table.scan()) == rows


def test_a_pickled_store_reaches_the_same_rows(store, table):
    with closing(pickle.loads(pickle.dumps(store))) as on_executor:
        Stamping(on_executor.table("space", "rows")).put({b"a": b"1"})
    assert table.get(b"a") == b"1"


def test_spaces_are_created_and_dropped_whole(store):
    store.create("other", ["first", "second"])
    store.table("other", "first").put({b"a": b"1"})
    store.create("other", ["first", "second"])
    assert store.namespaces() == {"space", "other"}
    assert (store.table("other", "first").get(b"a"), store.table("other", "second").get(b"a")) == (b"1", None)

    store.drop("other")
    store.drop("other")
    assert store.namespaces() == {"space"}
    dropped = store.table("other", "first")
    writes = partial(dropped.put, {b"a": b"1"}), partial(dropped.swap, b"a", None, b"1")
    for use in lambda: dropped.get(b"a"), lambda: list(dropped.scan()), *writes:
        with pytest.raises(NoSuchTable):
            use()
