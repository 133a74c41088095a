import pytest

from reelrank.features.reviews.importing.job import import_reviews
from tests.features.reviews.support import SAMPLES, client_for


@pytest.fixture
def imported(either_db):
    import_reviews(either_db, SAMPLES)
    return either_db


@pytest.fixture
def client(imported):
    return client_for(imported)
