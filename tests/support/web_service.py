"""Someone else's HTTP service, on loopback."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from reelrank.system import http


class Call(NamedTuple):
    method: str
    path: str
    headers: object
    body: bytes


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        call = Call(self.command, self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"] or 0)))
        self.server.calls.append(call)
        status, body, *headers = self.server.answer(call)
        with suppress(ConnectionError):
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def do_PUT(self):
        self.do_GET()

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@contextmanager
def web_service(monkeypatch, answer):
    """`answer(call)` gives the status, the body as bytes or JSON, and any (header, value) pairs."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(http, "FIRST_PAUSE_SECONDS", 0)
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.answer, server.calls, server.url = answer, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()
