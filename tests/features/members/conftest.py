import pytest

from tests.webapp.conftest import new_client, published, worker  # noqa: F401


@pytest.fixture
def client(new_client, published, worker):  # noqa: F811
    return new_client()
