import os

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from reelrank.domain.settings import load_settings
from reelrank.warehouse.master import MasterData
from reelrank.warehouse.spark import spark_session
from tests.support.site import Site

hypothesis_settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")


def pytest_configure():
    # The developer's own settings must never point a test at a real home.
    for name in [name for name in os.environ if name.startswith("REELRANK_") and not name.startswith("REELRANK_TEST_")]:
        del os.environ[name]


@pytest.fixture
def settings(tmp_path):
    return load_settings(home=tmp_path / "home", buckets=2)


@pytest.fixture
def master(settings):
    return MasterData(settings)


@pytest.fixture
def site(settings):
    site = Site(settings)
    yield site
    site.store.close()
    site.log.close()


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """The one Spark session of the test run. Its tables are external, so it can serve any test's home."""
    conf = {"spark.sql.shuffle.partitions": "1", "spark.sql.codegen.wholeStage": "false"}
    settings = load_settings(home=tmp_path_factory.mktemp("spark"), spark_memory="1g", spark_conf=conf)
    with spark_session(settings, "tests", metastore=True) as session:
        yield session
