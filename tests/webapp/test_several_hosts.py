"""Web hosts whose homes share no folder."""

from contextlib import closing

import pytest

from reelrank.app import create_app
from tests.support.commands import invoke
from tests.support.films import MOVIES
from tests.support.site import Site
from tests.webapp.helpers import rating


@pytest.fixture
def hosts(postgres_settings, servers, tmp_path):
    shared = servers.site_settings(postgres_settings, warehouse=str(tmp_path / "warehouse"))
    return [shared.model_copy(update={"home": tmp_path / name}) for name in ("first", "second", "operator")]


def test_they_know_the_same_visitors_and_the_same_erasures(hosts):
    with closing(Site(hosts[2])) as site:
        site.publish(MOVIES)
        first, second = (create_app(settings).test_client() for settings in hosts[:2])
        first.get("/movie_ratings?movie_id=1")
        name = first.application.config["SESSION_COOKIE_NAME"]
        second.set_cookie(name, first.get_cookie(name).value)
        with first.session_transaction() as here, second.session_transaction() as there:
            assert here["visitor"] == there["visitor"]

        assert second.post("/api/ratings", json=rating(user_id="gone", timestamp=1000)).status_code == 202
        invoke(hosts[2], "user", "erase", "gone", "--yes")
        end = site.log.extent().end
        assert second.post("/api/ratings", json=rating(user_id="gone", timestamp=2000)).status_code == 202
        assert site.log.extent().end == end
