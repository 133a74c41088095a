import json
from contextlib import closing

from pydantic import SecretStr

from reelrank.features.experiments.simulation import visitors as simulated_visitors
from reelrank.features.experiments.simulation.visitors import Visitors
from reelrank.features.recommend.parts import open_archive
from tests.support.waiting import wait_until
from tests.support.web_app import served_here
from tests.webapp.catalogue import MOVIES, VOTES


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
