from contextlib import closing
from functools import cache, partial

import pytest

from tests.release.product import Product
from tests.release.questions import KeptHome


@pytest.fixture(scope="package")
def product(tmp_path_factory):
    with closing(Product(tmp_path_factory.mktemp("release"))) as product:
        yield product


@pytest.fixture(scope="package")
def kept(product):
    """By format."""
    return cache(partial(KeptHome, product))
