import io
import socket
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from reelrank.data_prep.sources import download
from reelrank.data_prep.sources.download import DownloadFailed, fetch

with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
    archive.writestr("ratings.csv", "userId,movieId,rating\n")
ZIP = buffer.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        self.send_response(404 if self.path == "/absent" else 200)
        if self.path == "/cut":
            self.send_header("Content-Length", str(len(ZIP)))
        self.end_headers()
        self.wfile.write({"/data.zip": ZIP, "/cut": ZIP[:40], "/large": bytes(2000)}.get(self.path, b"<html>"))


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = 0, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_a_zip_is_fetched_once(server, tmp_path):
    path = fetch(f"{server.url}/data.zip", tmp_path / "downloads")
    assert fetch(f"{server.url}/data.zip", tmp_path / "downloads") == path
    assert (path.read_bytes(), server.requests, list(path.parent.iterdir())) == (ZIP, 1, [path])


@pytest.mark.parametrize(
    ("route", "cause"), [("absent", "404"), ("login", "not a whole zip"), ("cut", "not a whole zip"), ("large", "over")]
)
def test_a_bad_answer_leaves_nothing(server, tmp_path, monkeypatch, route, cause):
    monkeypatch.setattr(download, "MAX_DOWNLOAD_BYTES", 1000)
    with pytest.raises(DownloadFailed, match=cause):
        fetch(f"{server.url}/{route}", tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_a_closed_port_and_a_silent_server_fail(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_SECONDS", 0.2)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{port.getsockname()[1]}/data.zip"
        with pytest.raises(DownloadFailed, match=r"zip: (\[Errno \d+\] Connection refused|timed out)\.$"):
            fetch(url, tmp_path)
        port.listen()
        with pytest.raises(DownloadFailed, match=r"zip: timed out\.$"):
            fetch(url, tmp_path)
