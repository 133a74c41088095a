import pytest

from reelrank.data_prep.reviews.job import import_reviews
from tests.reviews.support import SAMPLES, client_for


@pytest.fixture
def imported(either_db):
    import_reviews(either_db, SAMPLES)
    return either_db


@pytest.fixture
def client(imported):
    return client_for(imported)
