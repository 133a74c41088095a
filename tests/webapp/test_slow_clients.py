"""One real server with one worker, and clients that send their requests in pieces or not at all."""

import json
import select
import socket
import struct
from contextlib import ExitStack, closing
from http.client import HTTPResponse
from types import SimpleNamespace

import pytest
import requests

from reelrank.app import load_settings
from reelrank.webapp.incoming import MAX_BODY_BYTES
from tests.support.waiting import wait_until
from tests.webapp.helpers import rating, serving

GET = b"GET /livez HTTP/1.1\r\nHost: localhost\r\n"
POST = b"POST /api/ratings HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
CHUNKED = POST + b"Transfer-Encoding: chunked\r\n\r\n"
VOTE = json.dumps(rating()).encode()
SIZED = POST + b"Content-Length: %d\r\n" % len(VOTE)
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

        def send(data):
            client = held.enter_context(socket.create_connection(("127.0.0.1", int(address.rpartition(":")[2])), 60))
            client.sendall(data)
            return client

        yield send


def answer(client):
    """Unbuffered, so that it takes nothing of the next answer."""
    with closing(HTTPResponse(SimpleNamespace(makefile=lambda mode: client.makefile(mode, 0)))) as response:
        response.begin()
        return response.status, response.read()


def has_spoken(*clients):
    return bool(select.select(clients, [], [], 0)[0])


def test_half_requests_time_out_while_others_are_served(address, send):
    stalled = [send(half) for half in HALVES for _ in range(16)]
    silent, trickling = [send(b"") for _ in range(16)], send(GET + b"Cookie: ")
    kept_alive = send(GET + b"\r\n" + GET)
    assert answer(kept_alive)[0] == 200
    for unclosed in [send(GET + b"Connection: close\r\n\r\n") for _ in range(16)]:
        assert answer(unclosed)[0] == 200
    assert requests.post(f"{address}/api/ratings", json=rating(), timeout=60).status_code == 202
    assert not has_spoken(*stalled, *silent, trickling, kept_alive)

    wait_until(lambda: has_spoken(trickling) or not trickling.send(b"a"), "the trickle to be cut off", pause=0.2)
    assert {answer(client)[0] for client in (*stalled, kept_alive)} == {408}
    assert {client.recv(1) for client in (*stalled, *silent)} == {b""}


def test_a_request_in_pieces_is_put_together(address, send):
    chunks = b"%x\r\n%s\r\n0\r\n\r\n" % (len(VOTE), VOTE)
    for whole in SIZED + b"\r\n" + VOTE, CHUNKED + chunks:
        client, end_of_head = send(b""), whole.index(b"\r\n\r\n")
        for piece in whole[: end_of_head + 3], whole[end_of_head + 3 : -3], whole[-3:]:
            assert answer(send(GET + b"\r\n"))[0] == 200  # by now the piece before has been read
            client.sendall(piece)
        assert answer(client)[0] == 202
    client = send(SIZED + b"\r\n" + VOTE + CHUNKED + chunks + GET + b"\r\n")
    assert [answer(client)[0] for _ in range(3)] == [202, 202, 200]


def test_a_client_that_asks_first_is_told_to_go_on(send):
    client = send(SIZED + b"Expect: 100-continue\r\n\r\n")
    assert client.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    client.sendall(VOTE)
    assert client.recv(12) == b"HTTP/1.1 202"


def test_a_body_may_reach_the_limit_and_is_refused_at_once_past_it(address, send):
    def post(body):
        return requests.post(f"{address}/api/ratings", body, headers={"Content-Type": "application/json"}, timeout=60)

    largest = VOTE.ljust(MAX_BODY_BYTES)
    bodies = largest, largest + b" ", iter([largest[:-1]]), iter([largest, b" "])
    assert [post(body).status_code for body in bodies] == [202, 413, 202, 413]
    status, text = answer(send(POST + b"Content-Length: 9999999999\r\n\r\n"))
    assert (status, json.loads(text)) == (413, {"message": "body is too large: the limit is 4,194,304 bytes"})


def test_malformed_and_abandoned_requests_harm_nobody(address, send):
    for request, status in [
        (b"nonsense\r\n\r\n", 400),
        (b"\r\n\r\n", 400),
        (b"GET /" + b"a" * 9000 + b" HTTP/1.1\r\n\r\n", 414),
        (GET + b"Cookie: " + b"a" * (1 << 20), 431),
        (POST + b"Content-Length: -1\r\n\r\n", 400),
        (CHUNKED + b"zz\r\n", 400),
    ]:
        assert answer(send(request))[0] == status, request[:40]
    for request in *HALVES, GET + b"\r\n":
        send(request).close()
        with send(request) as reset:
            reset.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    assert requests.get(f"{address}/livez", timeout=60).ok
