import pytest

from reelrank.features.recommend.parts import open_registry


@pytest.fixture
def registry(runtime):
    return open_registry(runtime)
