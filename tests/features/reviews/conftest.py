import pytest

from reelrank.app import open_runtime
from tests.features.reviews.support import client_for, load
from tests.support.worker import working
from tests.webapp.catalogue import MOVIES


@pytest.fixture
def either_runtime(either_db):
    with open_runtime(either_db) as runtime:
        yield runtime


@pytest.fixture
def imported(either_runtime):
    load(either_runtime)
    return either_runtime


@pytest.fixture
def client(imported):
    return client_for(imported.settings)


@pytest.fixture
def keyed(either_db, site):
    """A client of a site that has movies and a key, on each database."""
    site.publish(MOVIES)
    with working(either_db):
        yield client_for(either_db, api_key="key")
