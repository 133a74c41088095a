"""The site behind a real nginx, set up as the manual says."""

import re
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
import requests
from urllib3 import PoolManager

from reelrank.system.network import free_port
from tests.support.waiting import wait_until
from tests.webapp.browsers import program
from tests.webapp.helpers import rating, serving

GUIDE = Path(__file__).parents[2] / "docs/how-to/embed-in-a-site.md"
KEY = {"Authorization": "Bearer key"}
PLAIN = "location /plain/ { proxy_pass http://127.0.0.1:8000/; }"
CACHED = "location /cached/ { proxy_pass http://127.0.0.1:8000/; proxy_cache all; }"

pytestmark = pytest.mark.usefixtures("published")


@contextmanager
def behind_nginx(settings, folder, **environment):
    nginx, port = program("nginx", "/usr/sbin/nginx"), free_port()
    [printed] = re.findall(r"```nginx\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    with serving(settings, "--workers", "1", REELRANK_TRUSTED_PROXIES="127.0.0.1", **environment) as (_, address):
        locations = f"{printed} {PLAIN} {CACHED}".replace("http://127.0.0.1:8000", address)
        scratch = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (folder / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; events {} http { access_log off;"
            f"{scratch} proxy_cache_path cache keys_zone=all:1m; server {{ listen 127.0.0.1:{port}; {locations} }} }}"
        )
        with subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
            try:
                wait_until(lambda: answers(f"http://127.0.0.1:{port}/plain/livez"), "nginx", 30)
                yield f"http://127.0.0.1:{port}"
            finally:
                process.terminate()


def answers(url):
    with suppress(requests.ConnectionError):
        return requests.get(url, timeout=30).ok
    return False


def test_ids_ports_uploads_and_keys_get_through(settings, published, tmp_path):
    environment = {"REELRANK_API_KEY": "key", "REELRANK_CACHE_SECONDS": "600", "REELRANK_API_ORIGINS": "*"}
    with behind_nginx(settings, tmp_path, **environment) as address, requests.Session() as visitor:
        site, origin = f"{address}/films", {"Origin": "https://shop.example"}
        before = visitor.get(f"{address}/cached/api/movies/1", headers=origin).json()["count"]
        votes = [rating(user_id=user_id, timestamp=1) for user_id in ("a", "a/b")]
        assert visitor.post(f"{site}/api/ratings", json=votes, headers=KEY).status_code == 202
        assert visitor.delete(f"{site}/api/ratings/a%2Fb/1", headers=KEY).status_code == 202
        published.drain()
        assert [visitor.get(f"{site}/api/ratings/{user}/1", headers=KEY).ok for user in ("a", "a%2Fb")] == [True, False]
        cached = [visitor.get(f"{address}/cached/api/movies/1", headers=origin | key) for key in ({}, KEY)]
        assert [answer.json()["count"] for answer in cached] == [before, before + 1]

        me = visitor.get(visitor.post(f"{site}/api/users/ann/sign-in?next=/me", headers=KEY).json()["url"])
        assert (me.url, "Signed in as" in me.text) == (f"{site}/me", True)
        form = {"csrf_token": re.search(r'name="csrf_token" value="([^"]+)"', me.text)[1]}
        upload = visitor.post(f"{site}/me/import", data=form, files={"file": ("a.csv", b"abc\n" * (1 << 20))})
        assert (upload.status_code, "Nothing was imported" in upload.text) == (400, True)


def test_reporters_are_counted_by_their_own_address(settings, tmp_path):
    with behind_nginx(settings, tmp_path, REELRANK_API_KEY="key") as address:
        site = f"{address}/films"
        review = {"product_id": 1, "rating": 1, "recommend": False, "body": "Rude", "name": "ann", "user_id": "ann"}
        review_id = requests.post(f"{site}/reviews", json=review, headers=KEY, timeout=30).json()["review_id"]

        def standing_after(host, headers=None):
            """A report from the page, with a new cookie."""
            with requests.Session() as visitor:
                visitor.get_adapter(site).poolmanager = PoolManager(source_address=(f"127.0.0.{host}", 0))
                page = visitor.get(f"{site}/movie_ratings?movie_id=1").text
                form = {"movie_id": 1, "csrf_token": re.search(r'name="csrf_token" value="([^"]+)"', page)[1]}
                assert visitor.post(f"{site}/movie_reviews/{review_id}/report", form, headers=headers).ok
            queue = requests.get(f"{site}/moderation", headers=KEY, timeout=30).text
            return "Hidden until you decide" in queue, int(re.search(r"Reported by (\d)", queue)[1])

        assert [standing_after(2), standing_after(2), standing_after(2, {"X-Forwarded-For": "127.0.0.9"})] == [
            (False, 1)
        ] * 3
        assert [standing_after(3), standing_after(4)] == [(False, 2), (True, 3)]


def test_without_keys_nobody_erases_a_user_through_it(settings, tmp_path):
    with behind_nginx(settings, tmp_path) as address:
        for prefix in "films", "plain":
            refusal = requests.delete(f"{address}/{prefix}/api/users/u0", timeout=30)
            assert (refusal.status_code, "reelrank keys create" in refusal.json()["message"]) == (403, True)


def test_without_keys_the_server_sees_another_name_or_a_forwarded_request(settings):
    with serving(settings, "--workers", "1") as (_, address):
        for headers in {"Host": "films.example"}, {"Host": "["}, {"Host": "[1]"}, {"X-Forwarded-For": "192.0.2.1"}:
            assert requests.get(f"{address}/api/users/u0/export", headers=headers, timeout=30).status_code in (400, 403)
