"""The read routes, each beside a bare Flask route."""

from benchmarks.http_load import compare_loads, serving
from benchmarks.traffic import Traffic
from reelrank.settings import Settings

_SECONDS = 10


def compare_routes(settings: Settings, traffic: Traffic) -> None:
    with serving(settings, bare=True) as bare, serving(settings) as ours:
        for name, calls in traffic.reads().items():
            compare_loads(name, ours, bare, calls, _SECONDS)
