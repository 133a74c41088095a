import json
from contextlib import closing

from pydantic import SecretStr

from reelrank.features.experiments.simulation import visitors as simulated_visitors
from reelrank.features.experiments.simulation.visitors import Visitors
from reelrank.features.recommend.parts import open_archive
from reelrank.webapp.auth.api_keys import create_key, keys_document
from tests.support.waiting import wait_until
from tests.support.web_app import served_here
from tests.webapp.catalogue import MOVIES, VOTES


def test_they_are_labelled_get_lists_and_never_rate(site, settings, monkeypatch):
    monkeypatch.setattr(simulated_visitors, "_FAULTY_SHARE", 0)
    site.publish(MOVIES, VOTES)
    keyed = settings.model_copy(update={"api_key": SecretStr("secret")})
    with served_here(keyed) as listening, closing(Visitors(listening, site.log, site.runtime.database)) as visitors:
        for _ in range(25):
            visitors.visit()
    events = [json.loads(record.payload) for chunk in site.log.read({}, site.log.extent().end) for record in chunk]
    assert {(event["type"], event["user_id"].partition("-")[0]) for event in events} == {("watch", "simulated")}
    wait_until(lambda: sum(open_archive(site.runtime).days().values()) == 5, "their impressions")


def test_they_have_a_key_of_their_own_only_while_the_site_has_named_keys(site, settings):
    site.publish(MOVIES, VOTES)
    database = site.runtime.database
    with served_here(settings) as listening:
        with closing(Visitors(listening, site.log, database)) as visitors:
            visitors.visit()
            assert not keys_document(database).read()
            create_key(database, "shop", "read")
            for _ in range(22):  # until one asks for a list
                visitors.visit()
        with closing(Visitors(listening, site.log, database)) as visitors:
            visitors.visit()
    assert [key.name for key in keys_document(database).read().values() if not key.revoked_ms] == ["shop"]
