"""HBase's own traps, beyond the contract."""

import pickle
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from unittest.mock import Mock

import happybase
import psutil
import pytest

from reelrank.app import load_settings, open_runtime
from reelrank.domain.errors import Unavailable
from reelrank.serving.catalogue.memory_ranking import RankingQuery
from reelrank.serving.store import hbase_gateway
from reelrank.system.network import free_port
from tests.support.checks import assert_serves, whole_ranking
from tests.support.films import MOVIES
from tests.support.site import Site
from tests.support.waiting import wait_until

IN_BATCH = [("a", "1", 4.0, 1), ("a", "2", 3.0, 1), ("a", "3", 2.0, 1), ("a", "4", 2.0, 1), ("a", "a:::b", 0.5, 1)]


@pytest.fixture(scope="module")
def site(servers, tmp_path_factory):
    """One generation for the whole module, since HBase takes seconds to make one."""
    with closing(Site(servers.site_settings(load_settings(home=tmp_path_factory.mktemp("home"))))) as site:
        site.publish(MOVIES, IN_BATCH)
        site.votes = list(IN_BATCH)
        yield site


def vote(site, *vote):
    site.votes.append(vote)
    site.send(vote)
    site.drain()


def gateway_port(site):
    return int(site.settings.store.rpartition(":")[2])


def test_an_average_that_goes_a_b_a_keeps_its_row(site):
    for time_ms, rating in enumerate([1.0, 4.0, 1.0, 4.0], start=2):
        vote(site, "a", "1", rating, time_ms)
    assert_serves(site.queries.live(), MOVIES, site.votes)


def test_a_swap_whose_reply_is_lost_is_known_to_have_won(site, monkeypatch):
    attempt, replies = hbase_gateway.Gateway._attempt, [ConnectionResetError()]

    def lose_the_first_reply(gateway, action):
        reply = attempt(gateway, action)
        if replies:
            raise replies.pop()
        return reply

    monkeypatch.setattr(hbase_gateway.Gateway, "_attempt", lose_the_first_reply)
    assert site.store.table("control", "state").swap(b"lost", None, b"won")
    assert replies == []


@pytest.mark.parametrize("page_size", [1, 2, 3, 4])
def test_reverse_paging_ends_with_the_genre(site, page_size):
    rows = whole_ranking(site.queries.live(), RankingQuery("Comedy", "best", "average"), page_size)
    assert [row.movie.movie_id for row in rows] == ["1", "4", "3"]


def test_a_plain_client_sees_readable_keys_in_a_tuned_family(site):
    with closing(happybase.Connection("127.0.0.1", gateway_port(site))) as connection:
        rankings = connection.table(f"{site.settings.prefix}_{site.generations.live().id}_rankings")
        assert [key for key, _ in rankings.scan(row_prefix=b"Animation:::")] == [b"Animation:::004.00:::tt0114709"]
        family = rankings.families()[b"d"]
    assert (family["max_versions"], family["block_cache_enabled"], family["bloom_filter_type"]) == (1, True, b"ROW")


@pytest.mark.parametrize("patient", [True, False])
def test_connections_idle_past_the_gateways_timeout_are_replaced_while_others_use_the_pool(site, patient, monkeypatch):
    def statuses():
        sockets = psutil.Process().net_connections()
        return {each.laddr: each.status for each in sockets if each.raddr and each.raddr.port == gateway_port(site)}

    def borrow_a_connection():
        """Another thread holds it until this one next waits at `meeting`."""
        pool.submit(store.gateway.call, lambda _: (meeting.wait(), meeting.wait()))
        meeting.wait()

    def attempt_then_borrow(action):
        try:
            return attempt(action)
        except Exception:
            borrow_a_connection()
            raise

    others, meeting = statuses(), threading.Barrier(2, timeout=30)
    with closing(open_runtime(site.settings, patient=patient).store) as store, ThreadPoolExecutor() as pool:
        table, attempt = store.table("control", "state"), store.gateway._attempt
        borrow_a_connection()
        table.put({b"idle": b"before"})
        meeting.wait()
        own = statuses().keys() - others.keys()
        assert len(own) == 2
        wait_until(lambda: {statuses()[one] for one in own} == {psutil.CONN_CLOSE_WAIT}, "the gateway to hang up")
        with monkeypatch.context() as between_attempts:
            between_attempts.setattr(store.gateway, "_attempt", attempt_then_borrow)
            table.put({b"idle": b"after"})
        meeting.wait()
        assert table.get(b"idle") == b"after"


def test_sites_whose_prefixes_overlap_do_not_see_each_other(site):
    with closing(site.runtime.with_settings(prefix=f"{site.settings.prefix}_g1").store) as neighbour:
        before = site.store.namespaces()
        neighbour.create("g2", ["rows"])
        assert (site.store.namespaces(), neighbour.namespaces()) == (before, {"g2"})


def test_a_task_that_starts_while_the_gateway_restarts_waits_for_it(site, monkeypatch):
    expected, refusals = site.store.namespaces(), [ConnectionRefusedError()] * 4
    pool = happybase.ConnectionPool(1, host="127.0.0.1", port=gateway_port(site))
    monkeypatch.setattr(happybase, "ConnectionPool", Mock(side_effect=[*refusals, pool]))
    assert pickle.loads(pickle.dumps(site.store)).namespaces() == expected


def test_a_gateway_that_is_absent_or_silent_makes_the_store_unavailable(settings, monkeypatch):
    monkeypatch.setattr("reelrank.system.network.REQUEST_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for port in free_port(), silent.getsockname()[1]:
            store = open_runtime(settings, patient=False).with_settings(store=f"hbase://127.0.0.1:{port}").store
            with pytest.raises(Unavailable, match=f"HBase at 127.0.0.1:{port}"):
                store.namespaces()
