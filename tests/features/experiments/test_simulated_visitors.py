import json
import threading
from contextlib import closing, contextmanager

from pydantic import SecretStr
from werkzeug.serving import make_server

from reelrank.app import create_app
from reelrank.features.experiments import simulated_visitors
from reelrank.features.experiments.simulated_visitors import Visitors
from reelrank.features.recommend.parts import open_archive
from tests.support.waiting import wait_until
from tests.webapp.catalogue import MOVIES, VOTES


@contextmanager
def served_here(settings):
    server = make_server("127.0.0.1", 0, create_app(settings), threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    try:
        yield settings.model_copy(update={"port": server.port})
    finally:
        server.shutdown()


def test_they_are_labelled_get_lists_and_never_rate(site, settings, monkeypatch):
    monkeypatch.setattr(simulated_visitors, "_FAULTY_SHARE", 0)
    site.publish(MOVIES, VOTES)
    keyed = settings.model_copy(update={"api_key": SecretStr("secret")})
    with served_here(keyed) as listening, closing(Visitors(listening, site.log)) as visitors:
        for _ in range(25):
            visitors.visit()
    events = [json.loads(record.payload) for chunk in site.log.read({}, site.log.extent().end) for record in chunk]
    assert {(event["type"], event["user_id"].partition("-")[0]) for event in events} == {("watch", "simulated")}
    wait_until(lambda: sum(open_archive(site.runtime).days().values()) == 5, "their impressions")
