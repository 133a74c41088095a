import pytest

from reelrank.app import create_app, load_settings
from reelrank.domain.errors import ReelrankError
from reelrank.domain.times import DAY_MS, now_ms
from reelrank.features.follow import hooks, relay
from reelrank.features.follow.progress import lock_name
from reelrank.runtime import Runtime
from reelrank.settings import environment_for
from tests.features.follow.topics import Topic, open_relay
from tests.support.commands import invoke, invoke_json

URL = "kafka://127.0.0.1:9/shop.public.ratings"


def test_the_setting_reaches_a_child_whole(settings, monkeypatch):
    topics = ["kafka://a:1,b:2/ratings --column 'rating=my stars'", "kafka://a:1/movies"]
    environment = environment_for(load_settings(home=settings.home, follow=topics))
    monkeypatch.setenv("REELRANK_FOLLOW", environment["REELRANK_FOLLOW"])
    assert hooks.commands(Runtime(load_settings())) == [f"follow {topic}" for topic in topics]


@pytest.mark.parametrize("topic", ["ratings", "kafka://ann:hunter2@host/ratings", "kafka://host/ratings 'open"])
def test_a_bad_setting_is_refused(topic):
    with pytest.raises(ReelrankError, match="Bad setting follow") as refusal:
        load_settings(follow=[topic])
    assert "hunter2" not in str(refusal.value)


def test_status_and_the_dashboard_show_the_lag_and_a_relay_that_has_stopped(site, monkeypatch):
    (topic := Topic()).put(*[{"user_id": 1, "movie_id": 1, "rating": 4}] * 5)
    monkeypatch.setattr(relay, "CHUNK_RECORDS", 2)
    monkeypatch.setattr(Runtime, "foreign_topic", lambda *_: topic)
    open_relay(site, topic).step()
    settings = load_settings(home=site.settings.home, follow=[URL])
    client = create_app(settings).test_client()

    with site.runtime.database.lock(lock_name(URL)):
        assert f"{URL}: running, lag 3 records" in invoke(settings, "status").stdout
        assert "Lag of shop.public.ratings" in client.get("/dashboard").text
        assert client.get("/dashboard/data").json["followed"][0]["lag"] == 3
        assert f'reelrank_follow_lag_records{{url="{URL}"}} 3.0' in client.get("/metrics").text
    topic.put(b"")
    status = invoke_json(settings, "status")
    assert [(one["running"], one["lag"]) for one in status["follow"]] == [(False, 4)]
    assert "follow_stopped" in [problem["kind"] for problem in status["problems"]]
    assert "is not being followed" in client.get("/dashboard").text
    monkeypatch.setattr(hooks, "now_ms", lambda: now_ms() + 8 * DAY_MS)
    assert "follow" in invoke_json(settings, "status")
    assert "follow" not in invoke_json(site.settings, "status")
