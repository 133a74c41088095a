"""Votes, one by one and in lists, beside Flask on PostgreSQL. Both answer only when a vote is durable."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import tee
from typing import NamedTuple

from benchmarks.client import Call, Server
from benchmarks.http_load import Load, put_under_load
from benchmarks.measuring import compare_rates
from benchmarks.postgres_twin import check_agreement, postgres_twin
from benchmarks.site import Site

_VOTES_A_SECOND = 10_000  # that are made up for a round
_VOTES_A_LIST, _SENDERS = 1000, 4


class Counting(NamedTuple):
    rate: float  # votes a second, until the last is counted
    accepted_rate: float

    def __str__(self) -> str:
        return f"{self.rate:,.0f} a second (accepted at {self.accepted_rate:,.0f})"


def compare_single_votes(site: Site) -> None:
    with postgres_twin(site) as twin:
        rounds = (partial(_send_singly, site, server) for server in (site.live(), twin))
        compare_rates("single votes against PostgreSQL", *rounds, site.runs)


def compare_lists(site: Site) -> None:
    """Both get the same votes, so they must agree afterwards."""
    with postgres_twin(site) as twin:
        ours, (own, same) = site.live(), tee(iter(lambda: site.traffic.new_votes(site.options.votes), None))
        rounds = (lambda: _send_lists(ours, next(own))), (lambda: _send_lists(twin, next(same)))
        compare_rates("votes counted in lists against PostgreSQL", *rounds, site.runs)
        check_agreement(site, twin)


def _send_singly(site: Site, server: Server) -> Load:
    seconds = site.options.seconds
    calls = [Call("/api/ratings", "POST", vote) for vote in site.traffic.new_votes(_VOTES_A_SECOND * seconds)]
    load = put_under_load(server.client.address, calls, seconds, server.client.key_header)
    server.settle()
    return load


def _send_lists(server: Server, votes: list[dict[str, object]]) -> Counting:
    """PostgreSQL gives no receipt: it has counted a list when it answers."""
    lists = [votes[start : start + _VOTES_A_LIST] for start in range(0, len(votes), _VOTES_A_LIST)]
    started = time.monotonic()
    with ThreadPoolExecutor(_SENDERS) as pool:
        answers = list(pool.map(partial(server.client.call, "/api/ratings", "POST"), lists))
    accepted = time.monotonic()
    for answer in answers:
        if "receipt" in answer:
            server.client.wait_for_receipt(answer["receipt"])
    counted = time.monotonic()
    server.settle()
    return Counting(len(votes) / (counted - started), len(votes) / (accepted - started))
