"""A home of every format, as `homes/make.py` left it, opens whole."""

import json
import shutil
from contextlib import closing

import pytest

from reelrank.batch.audit import audit
from reelrank.batch.rebuild import rebuild
from reelrank.domain.home import FORMAT_VERSION
from reelrank.webapp.app import create_app
from tests.ops.homes.make import HERE
from tests.support.site import Site


def about(number):
    """A model's scores differ in their last digits from one processor to another."""
    return pytest.approx(float(number), abs=1e-4)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_an_old_home_serves_what_it_did_before_and_after_a_rebuild(version, spark, settings, tmp_path):
    shutil.unpack_archive(HERE / f"format-{version}.tar.xz", tmp_path)
    answers = json.loads((HERE / f"format-{version}.json").read_text(), parse_float=about)
    client = create_app(settings).test_client()
    assert {route: client.get(route).json for route in answers} == answers

    with closing(Site(settings)) as site:
        site.drain()
        assert audit(spark, settings, site.store, site.log).differences == []
        rebuild(spark, settings, site.store, site.log)
        assert site.queries.live().vote("waiting", "uncatalogued").rating == 3
    assert {route: client.get(route).json for route in answers} == answers
