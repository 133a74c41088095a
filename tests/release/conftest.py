from contextlib import closing

import pytest

from tests.release.product import Product


@pytest.fixture(scope="package")
def product(tmp_path_factory):
    with closing(Product(tmp_path_factory.mktemp("release"))) as product:
        yield product
