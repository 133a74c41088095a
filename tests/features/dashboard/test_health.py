"""The first screen says what is wrong, as `/healthz`, `status` and the alerts do."""

import json
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from reelrank.app import open_runtime
from reelrank.domain.times import now_ms
from reelrank.monitoring import stream_state
from reelrank.monitoring.alerts import list_alerts
from reelrank.monitoring.heartbeat import Heartbeat
from reelrank.monitoring.problem_alerts import ProblemAlerts
from reelrank.settings import environment_for
from reelrank.speed.lease import Lease
from tests.features.dashboard.helpers import refresh, screenshot, tile
from tests.support.commands import invoke
from tests.support.servers import with_exports
from tests.support.web_service import web_service

# What a stream does to be seen at work, without the half minute that Spark takes to start.
STREAM = """
from reelrank.app import load_settings, open_runtime
from reelrank.monitoring.runs import start_run
from reelrank.serving.schema.generation_pointer import Generations
from reelrank.speed.lease import Lease

runtime = open_runtime(load_settings())
start_run(runtime.database, "stream")
print(Lease(Generations(runtime.store)).renew(), flush=True)
input()
"""


class Watch:
    """A web worker's, on a clock of its own."""

    def __init__(self, runtime, muted=()):
        self.runtime, self.time_ms = runtime, now_ms()
        self._alerts = ProblemAlerts(runtime.database, runtime.alerts, muted, lambda: self.time_ms)

    def look_for(self, seconds):
        for _ in range(1 + seconds // 10):
            self._alerts.look(self.runtime.health.full())
            self.time_ms += 10_000


@pytest.fixture
def hook(monkeypatch):
    with web_service(monkeypatch, lambda _: (200, {})) as service:
        service.kinds = lambda: [json.loads(call.body)["kind"] for call in service.calls]
        yield service


@pytest.fixture
def watch(settings, hook):
    with open_runtime(with_exports(settings, {}, alert_webhook=hook.url)) as runtime:
        yield Watch(runtime)


def states(runtime):
    return [(listed.alert.kind, listed.is_open) for listed in list_alerts(runtime.database)]


def test_a_killed_stream_on_a_quiet_site_is_told_everywhere(dashboard, published, settings, watch, hook):
    command, pipes = [sys.executable, "-c", STREAM], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment_for(settings), **pipes) as stream:
        assert stream.stdout.readline() == b"True\n"
        with dashboard() as page:
            expect(page.locator("#health h2")).to_have_text("Nothing is wrong")
            assert "Counting is paused" not in page.request.get("/movie_ratings?movie_id=1").text()
            assert "Nothing is wrong" in invoke(settings, "status").stdout

            stream.kill()
            stream.wait()
            watch.look_for(30)
            refresh(page)
            remedy = "Start reelrank stream, or run the whole site with reelrank up."
            expect(page.get_by_role("alert").filter(has_text="The stream is not running")).to_contain_text(remedy)
            expect(page.locator("#alerts")).to_contain_text(remedy)
            expect(page.locator("#table-runs .badge")).to_have_text("interrupted")
            expect(tile(page, "Stream")).to_have_text("stopped")
            screenshot(page, "stream-stopped")
            health = page.request.get("/healthz")
            assert (health.status, health.json()["stream"], hook.kinds()) == (200, "stopped", ["stream_stopped"])
            assert health.json()["message"] in " ".join(invoke(settings, "status").stdout.split())

            page.goto("/movie_ratings?movie_id=1")
            expect(note := page.get_by_text("Counting is paused")).to_be_visible()
            screenshot(page, "movie-paused")
            assert Lease(published.generations).renew()
            page.clock.fast_forward(5000)
            expect(note).to_be_hidden()
    watch.look_for(0)
    assert states(watch.runtime) == [("stream_stopped", False)]


def test_each_time_that_the_stream_ends_raises_one_alert_however_many_hosts_see_it(published, watch, hook):
    other, lease = Watch(watch.runtime), Lease(published.generations)
    watch.look_for(60)
    assert hook.kinds() == []  # none has ever run, and nothing waits for one
    for times in 1, 2:
        lease.renew()
        for host in watch, other:
            host.look_for(0)
        lease.release()
        for host in watch, other:
            host.look_for(60)
        assert hook.kinds() == ["stream_stopped"] * times
    assert states(watch.runtime) == [("stream_stopped", True), ("stream_stopped", False)]


def test_a_stream_that_up_is_restarting_gets_time_and_a_muted_problem_raises_nothing(published, lease, watch, hook):
    lease.release()
    Watch(watch.runtime, muted=["stream_stopped"]).look_for(60)
    Heartbeat(watch.runtime.database).tick()
    watch.look_for(60)
    assert hook.kinds() == []
    watch.look_for(60)
    assert hook.kinds() == ["stream_stopped"]


def test_a_stream_that_is_frozen_or_far_behind_is_a_problem(published, lease, runtime, monkeypatch):
    def kinds():
        return [problem.kind for problem in runtime.health.full().problems]

    with monkeypatch.context() as patch:
        patch.setattr("reelrank.eventlog.embedded.now_ms", lambda: now_ms() - 90_000)
        published.send(("ann", "1", 4.0))
    assert kinds() == ["stream_behind"]
    published.drain()
    assert kinds() == []
    monkeypatch.setattr(stream_state, "now_ms", lambda: now_ms() + stream_state.SILENT_MS)
    assert kinds() == ["stream_stopped"]


def test_with_the_database_down_from_the_start_its_panels_are_unknown(dashboard, published, client, lease, watch, hook):
    for each in published.runtime, client.application.extensions["reelrank"].runtime:
        each.database.close()
    for path in published.settings.home.glob("reelrank.sqlite*"):
        path.write_text("not a database" * 100)
    with dashboard() as page:
        expect(page.locator("#health")).to_contain_text("Cannot reach the database")
        expect(page.locator("#alerts")).to_contain_text("unknown")
        expect(tile(page, "Live model")).to_have_text("unknown")
        for chart in "runs", "quality", "scores", "hits", "intervals":
            expect(page.locator(f"#nothing-{chart}")).to_contain_text("unknown")
        expect(page.get_by_text("No alert has been raised").or_(page.get_by_text("No batch has run"))).to_have_count(0)
        screenshot(page, "database-down")
    watch.look_for(60)
    assert hook.kinds() == ["database_down"]
