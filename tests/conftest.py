import os
import sys
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import settings
from shops import client, prices, publish, shop_rows

from indicator.targets.solr import local
from indicator.targets.target import open_target

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

REPOSITORY = Path(__file__).parent.parent
SOLR_VERSION = os.environ.get("TEST_SOLR_VERSION", local.DEFAULT_VERSION)


@pytest.fixture(scope="session")
def shared_data():
    folder = REPOSITORY.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real logs are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def spark_environment():
    """Spark runs this Python, on the Java that comes with the local Solr."""
    os.environ["JAVA_HOME"] = os.environ.get("TEST_JAVA_HOME") or str(local.java_home(SOLR_VERSION))
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"


@pytest.fixture(scope="session")
def spark(spark_environment):
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
    session = builder.config("spark.ui.showConsoleProgress", "false").getOrCreate()
    yield session
    session.stop()


@pytest.fixture(scope="session")
def solr_version():
    return SOLR_VERSION


@pytest.fixture(scope="session")
def solr(tmp_path_factory):
    """The URL of a real SolrCloud."""
    if url := os.environ.get("TEST_SOLR_URL"):
        yield url
        return
    port, home = local.free_port(), tmp_path_factory.mktemp("solr")
    yield local.start(port, home, version=SOLR_VERSION)
    local.stop(port, home)


@contextmanager
def new_target(kind, request):
    if kind == "folder":
        yield str(request.getfixturevalue("tmp_path_factory").mktemp("target") / "shop")
        return
    url = f"{request.getfixturevalue('solr')}/test-{uuid.uuid4().hex[:8]}"
    yield url
    open_target(url, timeout=30).destroy()


@pytest.fixture(params=["folder", "solr"])
def target(request):
    """An empty target of each kind."""
    with new_target(request.param, request) as location:
        yield location


@pytest.fixture(params=["folder", "solr"], scope="module")
def module_target(request):
    with new_target(request.param, request) as location:
        yield location


@pytest.fixture
def solr_target(request):
    with new_target("solr", request) as location:
        yield location


@pytest.fixture(scope="module")
def shop(module_target):
    """A client of a small shop, for the modules that need no shop of their own."""
    publish(module_target, shop_rows(), prices(a1=5.0, a2=6.0))
    return client(module_target)


@pytest.fixture(scope="module")
def other_client(module_target, shop):
    """It has loaded the generation already, so it shows whether a change reaches a running client."""
    other = client(module_target)
    other.recommend()
    return other
