"""What measuring costs a request, beside prometheus-client's own counter and histogram across processes.

python -m benchmarks.instrumentation
"""

import os
import resource
import tempfile
import timeit
from collections.abc import Callable
from types import SimpleNamespace

import click
from flask import Flask
from prometheus_client import Counter, Histogram, values

from reelrank.app import load_settings, open_runtime
from reelrank.features.dashboard.request_counts import count_requests
from reelrank.features.experiments.parts import open_experiments, open_launcher
from reelrank.features.experiments.plan.assignment import Assignments
from reelrank.features.recommend.parts import open_registry

CALLS = 2000


def microseconds(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, number=CALLS, repeat=30)) / CALLS * 1e6


@click.command()
def main() -> None:
    with tempfile.TemporaryDirectory() as folder, open_runtime(load_settings(home=folder)) as runtime:
        app = Flask(__name__)
        app.wsgi_app = lambda _, start: start("200 OK", [])
        count_requests(app, runtime.home)
        request = SimpleNamespace(url_rule=SimpleNamespace(rule="/api/genres"))
        environ = {"REQUEST_METHOD": "GET", "werkzeug.request": request}
        ours = microseconds(lambda: app.wsgi_app(environ, lambda *_: None))

        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        values.ValueClass = values.MultiProcessValue()
        requests, seconds = Counter("requests", "", ["route", "method", "status"]), Histogram("seconds", "", ["route"])
        baseline = microseconds(
            lambda: (requests.labels("/api/genres", "GET", "200").inc(), seconds.labels("/api/genres").observe(0.001))
        )

        open_launcher(runtime).start_test(None, [open_registry(runtime).register("als", {}).label], None, 1000)
        assignments = Assignments(open_experiments(runtime))
        assigning = microseconds(lambda: assignments.arm_for("12345"))
    click.echo(f"counting a request: {ours:.1f} µs, prometheus-client {baseline:.1f} µs; ratio {ours / baseline:.2f}")
    click.echo(f"assigning a user to an arm: {assigning:.1f} µs")
    click.echo(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
