import contextlib
import os
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.support.avro_judge import AvroJudge
from tests.support.broker import Broker, broker_in_docker
from tests.support.cluster import Cluster
from tests.support.command import Running
from tests.support.java import has_java
from tests.support.mariadb import mariadb  # noqa: F401
from tests.support.needs import lacking
from tests.support.postgres import postgres  # noqa: F401
from tests.support.registry import Registry
from tests.support.shop import Shop


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"kafka", "own_broker"} & set(item.fixturenames):
            item.add_marker(pytest.mark.kafka)
    # The long files go first, so that no process is left working alone at the end.
    items.sort(key=lambda item: not item.nodeid.startswith(("tests/chaos", "tests/end_to_end", "tests/test_install")))


@pytest.fixture(scope="session")
def java():
    if not has_java():
        lacking("needs a JDK (17 or later) and Maven on PATH")


@pytest.fixture(scope="session")
def native():
    if not find_spec("rulestream_native"):
        lacking("needs the native engine, which `make test` builds where cargo is on PATH")


@pytest.fixture(scope="session")
def kafka(tmp_path_factory):
    """Real Apache Kafka, shared by all tests: give topics and groups unique names."""
    if address := os.environ.get("RULESTREAM_TEST_KAFKA"):
        yield Cluster(address)
    elif _has_docker_engine():
        with broker_in_docker() as address:
            yield Cluster(address)
    elif has_java():
        folder = tmp_path_factory.mktemp("kafka")
        with Broker(folder) as broker:
            yield Cluster(broker.bootstrap)
        shutil.rmtree(folder / "data")
    else:
        lacking("needs Apache Kafka: name a broker in RULESTREAM_TEST_KAFKA, start Docker, or install a JDK and Maven")


@pytest.fixture
def own_broker(java, tmp_path):
    """A broker for this test alone, not yet started, to configure, stop and restart."""
    broker = Broker(tmp_path / "broker")
    yield broker
    if broker.process:
        broker.kill()


@pytest.fixture(scope="session")
def avro_judge():
    with contextlib.closing(AvroJudge()) if has_java() else contextlib.nullcontext() as judge:
        yield judge


@pytest.fixture
def registry(avro_judge):
    """An empty registry. It refuses incompatible schemas only with Java: a test of that also asks for `java`."""
    with Registry(avro_judge) as stand_in:
        yield stand_in


@pytest.fixture
def start():
    """`start("run", settings)` starts a role in the background, and kills it after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(Running(*arguments, **options))


@pytest.fixture(scope="session")
def test_data():
    if not (folder := os.environ.get("RULESTREAM_TEST_DATA")):
        pytest.skip("needs the public data sets: name their folder in RULESTREAM_TEST_DATA")
    return Path(folder)


def _has_docker_engine():
    return shutil.which("docker") and subprocess.run(["docker", "info"], capture_output=True).returncode == 0


@pytest.fixture
def shop(kafka, tmp_path):
    return Shop(kafka, tmp_path)
