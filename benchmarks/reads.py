"""Reads while votes flow: JSON beside Flask on PostgreSQL, and pages and recommendations beside /livez."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import click

from benchmarks.client import Call, Server, at_rate
from benchmarks.http_load import LIVEZ, Load, put_under_load
from benchmarks.measuring import compare_rates
from benchmarks.postgres_twin import postgres_twin
from benchmarks.site import Site

_VOTES_A_SECOND = 20
_CALLS_A_SECOND = 5000  # that are made up for a round. A faster route goes through them again

Calls = Callable[[int], Sequence[Call]]


def compare_json(site: Site) -> None:
    with postgres_twin(site) as twin:
        for name, calls in ("a movie", site.traffic.movie_calls), ("a ranking", site.traffic.ranking_calls):
            rounds = (partial(_round, site, server, calls) for server in (site.live(), twin))
            compare_rates(f"{name} against PostgreSQL", *rounds, site.runs)


def compare_pages(site: Site) -> None:
    site.train()  # a movie's page shows similar ones
    _against_livez(site, "/movie_ratings", partial(_round, site, site.live(), site.traffic.movie_pages))
    _against_livez(site, "/movie_rankings", partial(_round, site, site.live(), site.traffic.ranking_pages))


def compare_new_histories(site: Site) -> None:
    site.train()
    _against_livez(site, "a list for a new history", partial(_round_of_histories, site, site.live()))


def _against_livez(site: Site, name: str, ours: Callable[[], Load]) -> None:
    compare_rates(f"{name} against /livez", ours, partial(_round, site, site.live(), lambda _: [LIVEZ]), site.runs)


def _round_of_histories(site: Site, server: Server) -> Load:
    load = _round(site, server, site.traffic.new_histories, server.client.key_header)
    if load.rate > 0.95 * _CALLS_A_SECOND:
        raise click.ClickException("A history may have been sent twice. Raise _CALLS_A_SECOND.")
    return load


def _round(site: Site, server: Server, calls: Calls, headers: dict[str, str] | None = None) -> Load:
    """Only the server that is measured gets votes."""
    seconds = site.options.seconds
    made = calls(_CALLS_A_SECOND * seconds)
    with ThreadPoolExecutor() as pool:
        voting = pool.submit(at_rate, lambda: site.vote(server.client), _VOTES_A_SECOND, seconds)
        load = put_under_load(server.client.address, made, seconds, headers)
    voting.result()
    server.settle()
    return load
