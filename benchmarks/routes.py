"""The read routes, each beside a bare Flask route measured just before it."""

from benchmarks.http_load import Call, put_under_load, serving
from benchmarks.measuring import report
from benchmarks.traffic import Traffic
from reelrank.domain.settings import Settings

_WARM_UP_SECONDS = 3
_SECONDS = 8


def compare_routes(settings: Settings, traffic: Traffic) -> None:
    with serving(settings, bare=True) as bare, serving(settings) as ours:
        for name, calls in traffic.reads().items():
            put_under_load(ours, calls[::-1], _WARM_UP_SECONDS)
            baseline, load = put_under_load(bare, [Call("/")], _SECONDS), put_under_load(ours, calls, _SECONDS)
            report(name, load, f"{baseline.rate:,.0f}", load.rate / baseline.rate)
