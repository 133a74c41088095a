import pytest

from reelrank.app import create_app, load_settings
from tests.support.worker import working
from tests.webapp.catalogue import MOVIES, VOTES


@pytest.fixture
def published(site):
    site.publish(MOVIES, VOTES)
    return site


@pytest.fixture
def worker(settings):
    with working(settings):
        yield


@pytest.fixture
def new_client(settings):
    """Each client has an app of its own on the one home, as each worker does."""

    def make(**changes):
        return create_app(load_settings(**settings.model_dump() | changes)).test_client()

    return make


@pytest.fixture
def client(new_client, published):
    return new_client()
