"""What every serving store must do."""

import pickle
from contextlib import closing

import pytest

from reelrank.app import load_settings, open_runtime
from reelrank.serving.store import MAX_VALUE_BYTES, NoSuchTable


@pytest.fixture(scope="module", params=["embedded", pytest.param("hbase", marks=pytest.mark.cluster)])
def store(request, tmp_path_factory):
    settings = load_settings(home=tmp_path_factory.mktemp("home"))
    if request.param == "hbase":
        settings = request.getfixturevalue("servers").site_settings(settings)
    with closing(open_runtime(settings).store) as store:
        store.create("space", ["rows"])
        yield store


@pytest.fixture
def table(store):
    table = store.table("space", "rows")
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
        on_executor.table("space", "rows").put({b"a": b"1"})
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
    for use in lambda: dropped.get(b"a"), lambda: list(dropped.scan()), lambda: dropped.put({b"a": b"1"}):
        with pytest.raises(NoSuchTable):
            use()
