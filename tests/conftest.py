import gc
import os
import shutil
import signal
import tempfile
import uuid
from contextlib import closing
from pathlib import Path

import pytest
from flask import Flask
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from jinja2 import FileSystemBytecodeCache

from reelrank.app import load_settings, open_runtime
from reelrank.db import database
from reelrank.ops.services.manager import LocalServices
from reelrank.system.processes import collect_garbage_rarely
from reelrank.warehouse.spark.conf import kafka_connector_jars
from tests.support import quick_database, quick_spark
from tests.support.postgres import either_db, postgres, postgres_settings  # noqa: F401
from tests.support.servers import (
    kill_services,
    require_cluster_run,
    require_maven,
    require_program,
    shared_servers,
    with_exports,
)
from tests.support.site import Site
from tests.webapp.browsers import browser, firefox  # noqa: F401

# They start first and in this order, so that the workers finish together.
_LONG_GROUPS = (
    *("test_cluster", "spark", "release", "test_demo", "test_week", "test_full_disk", "test_killed_up"),
    "test_slow_clients",  # it mostly waits, and would be the last
)
_SERVERS_HOME = "REELRANK_TEST_SERVERS_HOME"

hypothesis_settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")


def pytest_configure(config):
    # The developer's own settings must never point a test at a real home.
    for name in [name for name in os.environ if name.startswith("REELRANK_") and not name.startswith("REELRANK_TEST_")]:
        del os.environ[name]
    # The workers have a core each, in this process and in those that the tests start.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.environ["JAVA_TOOL_OPTIONS"] = quick_spark.JAVA_OPTIONS
    database.migrate = quick_database.migrate_or_replay
    collect_garbage_rarely()
    if not hasattr(config, "workerinput"):  # xdist's workers inherit it
        os.environ[_SERVERS_HOME] = f"{tempfile.gettempdir()}/reelrank-servers-{uuid.uuid4().hex[:8]}"
    # A shell's background job ignores Ctrl-C, and the commands that the tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:  # likewise under nohup; a handler is not inherited
        signal.signal(signal.SIGHUP, lambda *_: None)


def pytest_collection_finish():
    gc.freeze()  # or every full collection would go through all the modules and tests


def pytest_sessionfinish(session):
    if not hasattr(session.config, "workerinput") and (home := Path(os.environ[_SERVERS_HOME])).exists():
        kill_services(home)
        if not session.testsfailed:  # or else their logs may tell why
            shutil.rmtree(home, ignore_errors=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"servers", "postgres", "s3"} & {*item.fixturenames}:
            item.add_marker(pytest.mark.cluster)
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.pages)
        item.add_marker(pytest.mark.xdist_group(_group(item)))
    places = {group: place for place, group in enumerate(_LONG_GROUPS)}
    items.sort(key=lambda item: places.get(_group(item), len(places)))


def _group(item):
    """One worker runs a whole group, so that its JVM or its fixtures are started once."""
    if "spark" in item.fixturenames:
        return "spark"
    return "release" if item.path.parent.name == "release" else item.path.stem


@pytest.fixture(scope="session", autouse=True)
def templates_compiled_once(tmp_path_factory):
    """Each test has an app of its own, which would compile them again."""
    Flask.jinja_options = {"bytecode_cache": FileSystemBytecodeCache(str(tmp_path_factory.mktemp("templates")))}


@pytest.fixture
def settings(tmp_path):
    return load_settings(home=tmp_path / "home", buckets=2, reserve_mb=0)


@pytest.fixture
def runtime(settings):
    with open_runtime(settings) as runtime:
        yield runtime


@pytest.fixture
def master(runtime):
    return runtime.master


@pytest.fixture
def site(settings):
    with closing(Site(settings)) as site:
        yield site


@pytest.fixture(scope="session")
def spark(request, tmp_path_factory):
    """The one Spark session of the test run. Its tables are external, so it can serve any test's home."""
    conf = dict(quick_spark.CONF)
    if shutil.which("mvn") and any(item.get_closest_marker("cluster") for item in request.session.items):
        conf["spark.jars"] = kafka_connector_jars()
    settings = load_settings(home=tmp_path_factory.mktemp("spark"), spark_memory="1g", spark_conf=conf)
    with open_runtime(settings).spark("batch") as session:
        yield session


@pytest.fixture(scope="session")
def servers(request):
    """Real Kafka and HBase, shared by all tests and all workers."""
    require_cluster_run(request)
    require_maven()
    return shared_servers(Path(os.environ[_SERVERS_HOME]))


@pytest.fixture(scope="session")
def s3(request, tmp_path_factory):
    """The variables that name a real S3 server."""
    require_cluster_run(request)
    require_program("weed", "S3")
    with open_runtime(load_settings(home=tmp_path_factory.mktemp("s3"))) as runtime:
        try:
            yield LocalServices(runtime).start(["s3"])
        finally:
            kill_services(runtime.home.root)


@pytest.fixture(params=["folder", pytest.param("s3", marks=pytest.mark.cluster)])
def either_warehouse(request, settings, tmp_path):
    """The settings of a home whose warehouse lies outside it, on each file system in turn."""
    if request.param == "folder":
        return with_exports(settings, {}, warehouse=str(tmp_path / "warehouse"))
    exports = request.getfixturevalue("s3")
    return with_exports(settings, exports, warehouse=f"{exports['REELRANK_WAREHOUSE']}/{uuid.uuid4().hex}")


@pytest.fixture
def remote_site(settings, servers):
    with closing(Site(servers.site_settings(settings))) as site:
        yield site


@pytest.fixture(params=["site", pytest.param("remote_site", marks=pytest.mark.cluster)])
def either_site(request):
    return request.getfixturevalue(request.param)
