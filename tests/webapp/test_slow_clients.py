"""One real server with one worker, and clients that are slow to send or to read."""

import json
import select
import socket
import struct
import sys
from contextlib import ExitStack, closing
from http.client import HTTPResponse
from types import SimpleNamespace

import pytest
import requests

from reelrank.app import load_settings
from reelrank.webapp.app import MAX_BODY_BYTES
from reelrank.webapp.workers import MAX_RECEIVED_BYTES
from tests.support.waiting import wait_until
from tests.webapp.helpers import rating, serving

GET = b"GET /livez HTTP/1.1\r\nHost: localhost\r\n"
POST = b"POST /api/ratings HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"
VOTE = json.dumps(rating()).encode()
SIZED = POST + b"Content-Length: %d\r\n" % len(VOTE)
LONG = GET.replace(b"/livez", b"/static/plotly.min.js") + b"\r\n"
HALVES = GET, SIZED + b"\r\n" + VOTE[:9], CHUNKED + b"9\r\n{"


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with serving(load_settings(home=tmp_path_factory.mktemp("home")), "--workers", "1") as (process, address):
        assert requests.get(f"{address}/livez", timeout=60).ok
        yield address
        process.terminate()
        assert "Traceback" not in process.stderr.read()


@pytest.fixture
def send(address):
    with ExitStack() as held:

        def send(data, to=address):
            client = held.enter_context(socket.socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)  # so that a long answer has to wait
            client.settimeout(60)
            client.connect(("127.0.0.1", int(to.rpartition(":")[2])))
            client.sendall(data)
            return client

        yield send


def answer(client):
    """Unbuffered, so that it takes nothing of the next answer."""
    with closing(HTTPResponse(SimpleNamespace(makefile=lambda mode: client.makefile(mode, 0)))) as response:
        response.begin()
        return response.status, b"".join(iter(lambda: response.read(1 << 16), b""))


def has_spoken(*clients):
    return bool(select.select(clients, [], [], 0)[0])


def test_half_requests_time_out_while_others_are_served(address, send, settings):
    with serving(settings, "--workers", "1", REELRANK_KEEP_ALIVE_SECONDS="600") as (_, patient_address):
        kept_longer = send(GET + b"\r\n", to=patient_address)
        assert answer(kept_longer)[0] == 200
        unread = [send(LONG * 5) for _ in range(16)]
        wait_until(lambda: all(map(has_spoken, unread)), "the long answers to begin")
        stalled = [send(half) for half in (*HALVES, b"") for _ in range(16)]
        trickling = send(GET + b"Cookie: ")
        kept_alive = send(GET + b"\r\n" + GET)
        assert answer(kept_alive)[0] == 200
        stalled.append(stray_line_end := send(SIZED + b"\r\n" + VOTE + b"\r\n"))  # as some old clients add
        assert answer(stray_line_end)[0] == 202
        for unclosed in [send(GET + b"Connection: close\r\n\r\n") for _ in range(16)]:
            assert answer(unclosed)[0] == 200
        assert requests.post(f"{address}/api/ratings", json=rating(), timeout=60).status_code == 202
        assert not has_spoken(*stalled, trickling, kept_alive)

        wait_until(lambda: has_spoken(trickling) or not trickling.send(b"a"), "the trickle to be cut off", pause=0.2)
        assert {client.recv(1) for client in (*stalled, kept_alive)} == {b""}
        kept_longer.sendall(GET + b"\r\n")
        assert answer(kept_longer)[0] == 200

    def is_closed(client):
        try:
            return not client.send(b"a")
        except OSError:
            return True

    if sys.platform == "linux":
        wait_until(lambda: all(map(is_closed, unread)), "those who read nothing to be cut off", pause=0.2)


def test_a_long_file_reaches_a_slow_reader_whole_and_before_the_next_answer(address, send):
    client = send(LONG + GET + b"\r\n")
    expected = requests.get(f"{address}/static/plotly.min.js", timeout=60).content
    assert (answer(client) == (200, expected), answer(client)[0]) == (True, 200)


def test_a_request_in_pieces_is_put_together(address, send):
    chunks = b"%x\r\n%s\r\n0\r\n\r\n" % (len(VOTE), VOTE)
    for whole in SIZED + b"\r\n" + VOTE, CHUNKED + chunks:
        client, end_of_head = send(b""), whole.index(b"\r\n\r\n")
        for piece in whole[: end_of_head + 3], whole[end_of_head + 3 : -3], whole[-3:]:
            assert answer(send(GET + b"\r\n"))[0] == 200  # by now the piece before has been read
            client.sendall(piece)
        assert answer(client)[0] == 202
    client = send(SIZED + b"\r\n" + VOTE + b"\r\n" + CHUNKED + chunks + GET + b"\r\n")
    assert [answer(client)[0] for _ in range(3)] == [202, 202, 200]


def test_a_client_that_asks_first_is_told_to_go_on(send):
    client = send(SIZED + b"Expect: 100-continue\r\n\r\n")
    assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    client.sendall(VOTE)
    assert client.recv(12) == b"HTTP/1.1 202"


def test_a_body_may_reach_the_limit_and_is_refused_past_it(address, send):
    def post(body):
        return requests.post(f"{address}/api/ratings", body, headers={"Content-Type": "application/json"}, timeout=60)

    largest = VOTE.ljust(MAX_BODY_BYTES)
    bodies = largest, largest + b" ", iter([largest]), iter([largest, b" "])
    assert [post(body).status_code for body in bodies] == [202, 413, 202, 413]
    assert post(largest * 2).json() == {"message": "body is too large: the limit is 4,194,304 bytes"}
    assert answer(send(POST + b"Content-Length: %d\r\n\r\n" % MAX_RECEIVED_BYTES))[0] == 413  # without waiting for it


def test_a_form_with_a_file_may_be_larger(address):
    files = {"file": ("ratings.csv", bytes(MAX_BODY_BYTES + 1))}
    response = requests.post(f"{address}/me/import", files=files, timeout=60)
    assert response.status_code == 400  # for its missing token, and not 413


def test_malformed_and_abandoned_requests_harm_nobody(address, send):
    for request, status in [
        (b"nonsense\r\n\r\n", 400),
        (GET.replace(b"livez", b"a" * 50_000) + b"\r\n", 414),
        (GET + b"Cookie: " + b"a" * (64 << 10), 431),
        (POST + b"Content-Length: -1\r\n\r\n", 400),
        (CHUNKED + b"zz\r\n", 400),
    ]:
        assert answer(send(request))[0] == status, request[:40]
    assert answer(send(b"\r\n\r\n" + GET + b"\r\n"))[0] == 200  # some clients end a body with a stray line break
    for request in *HALVES, GET + b"\r\n", LONG:
        send(request).close()
        with send(request) as reset:
            reset.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    assert requests.get(f"{address}/livez", timeout=60).ok
