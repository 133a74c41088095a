"""A webhook that is out of order costs no alert, and fails nothing else."""

import json
import socket
import threading

import pytest

from reelrank.monitoring import channels
from reelrank.monitoring.alerts import Alerts, list_alerts
from tests.support.servers import with_exports
from tests.support.web_service import web_service

SECRET = "/hooks/secret"


@pytest.fixture(params=["refuses the connection", "answers 503", "hangs"])
def broken_url(request, monkeypatch):
    released = threading.Event()

    def answer(_):
        if request.param == "hangs":
            released.wait()
        return (200 if request.param == "hangs" else 503), {}

    with socket.socket() as deaf, web_service(monkeypatch, answer) as server:
        deaf.bind(("127.0.0.1", 0))  # the port is ours, and nothing listens on it
        yield f"http://127.0.0.1:{deaf.getsockname()[1]}" if request.param == "refuses the connection" else server.url
        released.set()


def test_alerts_are_kept_and_then_sent_once_each_in_order(runtime, broken_url, monkeypatch, caplog):
    def alerting(url):
        return Alerts(runtime.database, with_exports(runtime.settings, {}, alert_webhook=url + SECRET), "site")

    with monkeypatch.context() as impatient:
        impatient.setattr(channels, "TIMEOUT_SECONDS", 0.1)
        for key in "first", "second":
            alerting(broken_url).raise_once(key, "review_bombing", "Look.")
    assert [listed.is_open for listed in list_alerts(runtime.database)] == [True, True]
    # One try for each alert that is raised, however many wait.
    assert (caplog.text.count("It will be tried again"), SECRET in caplog.text) == (2, False)

    with web_service(monkeypatch, lambda _: (200, {})) as mended:
        for _ in range(2):
            alerting(mended.url).send_unsent()
    assert [json.loads(call.body)["id"] for call in mended.calls] == ["first", "second"]
