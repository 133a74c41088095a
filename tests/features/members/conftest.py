from tests.webapp.conftest import client, new_client, published  # noqa: F401
