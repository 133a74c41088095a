import json
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, closing
from functools import partial
from http.client import HTTPConnection

import psutil
import pytest

from tests.support.waiting import wait_until
from tests.webapp.helpers import rating, serve_command, serving


def refusal(settings, *flags):
    result = subprocess.run(serve_command(settings, *flags), capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    return line


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_it_serves_and_ends_cleanly_with_a_connection_open(published, settings, ending):
    with serving(settings) as (process, address), closing(HTTPConnection(address.removeprefix("http://"))) as http:

        def ask(method, path, body=None):
            http.request(method, path, body and json.dumps(body), {"Content-Type": "application/json"})
            response = http.getresponse()
            return response.status, json.load(response)

        assert ask("POST", "/api/ratings", [rating(user_id=user, movie_id="a/b") for user in ("é/1", "2")])[0] == 202
        assert ask("DELETE", "/api/ratings/%C3%A9%2F1/a%2Fb")[0] == 202
        published.drain()
        assert ask("GET", "/api/movies/a%2Fb")[1]["count"] == 1
        http.putrequest("POST", "/api/ratings")
        http.putheader("Content-Length", "2")
        http.endheaders()  # and its body never comes
        process.send_signal(ending)
        assert (process.wait(60), process.stderr.read()) == (0, "")


def test_a_busy_port_is_told_in_one_line(settings):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in refusal(settings, "--port", str(taken.getsockname()[1]))


def test_a_second_server_does_not_share_the_port_of_the_first(settings):
    with serving(settings) as (_, address):
        assert "already in use" in refusal(settings, "--port", address.rpartition(":")[2])


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the workers share one socket")
def test_a_burst_of_connections_is_dealt_to_all_workers_even_as_one_dies(published, settings):
    with serving(settings) as (process, address), ExitStack() as held:

        def workers():
            children = psutil.Process(process.pid).children()
            return [child for child in children if child.as_dict(["cmdline"])["cmdline"] == process.args]

        wait_until(lambda: len(workers()) == 2, "the workers")
        (killed := workers()[0]).kill()
        connect = partial(HTTPConnection, address.removeprefix("http://"), timeout=60)
        burst = [held.enter_context(closing(connect())) for _ in range(40)]
        for http in burst:
            http.request("POST", "/api/ratings", headers={"Content-Type": "application/json", "Content-Length": "2"})

        def taken():
            counts = [sum(each.status == "ESTABLISHED" for each in worker.net_connections()) for worker in workers()]
            return sum(counts) == len(burst) and counts

        wait_until(lambda: not killed.is_running(), "the end of the worker")
        assert min(wait_until(taken, "the connections")) >= 4  # by chance, fewer in one run of fifty million
        assert len(workers()) == 2
        for http in burst:
            http.send(b"{}")
        assert {http.getresponse().status for http in burst} == {400}


def test_a_public_address_needs_a_key(settings):
    # An address reserved for documentation: nothing could listen on it even if the guard were gone.
    assert "REELRANK_API_KEY" in refusal(settings, "--host", "192.0.2.1", "--port", "0")


def test_a_setting_that_only_a_worker_would_trip_over_is_told_in_one_line(settings, monkeypatch):
    monkeypatch.setenv("REELRANK_STORE", "nonsense")
    assert "REELRANK_STORE" in refusal(settings, "--port", "0")
