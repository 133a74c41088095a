import pytest
from threadpoolctl import threadpool_limits

from reelrank.features.recommend.parts import open_registry


@pytest.fixture(scope="module", autouse=True)
def _one_blas_thread():
    """The matrices are small, so more threads would only spin, and fitting would take several times as long."""
    with threadpool_limits(1, "blas"):
        yield


@pytest.fixture
def registry(runtime):
    return open_registry(runtime)
