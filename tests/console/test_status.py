import threading
from concurrent.futures import Future
from unittest.mock import Mock

from confluent_kafka import KafkaError, KafkaException

from rulestream.console import status
from rulestream.errors import OutageError
from rulestream.settings.file import SettingsFile
from tests.support.shop import Shop, orders
from tests.support.waiting import wait_until


def test_pages_share_a_reading(kafka, tmp_path):
    shop = Shop(kafka, tmp_path)
    shop.publish(orders(3))
    cache = status.StatusCache(SettingsFile(shop.file).settings)
    reading = cache.read(patience=60)
    assert (reading.problem, reading.pipelines["orders"].state, reading.pipelines["orders"].lag) == (None, "stopped", 3)
    assert cache.read() is reading


def test_a_client_that_has_lost_its_coordinator_is_replaced(kafka, tmp_path):
    cache, answer = status.StatusCache(SettingsFile(Shop(kafka, tmp_path).file).settings), Future()
    answer.set_exception(KafkaException(KafkaError(KafkaError._TIMED_OUT)))
    cache.cluster._group_admin = Mock(describe_consumer_groups=lambda groups, **_: dict.fromkeys(groups, answer))
    assert "cannot ask who is in group" in cache.read(patience=60).problem
    assert wait_until(lambda: cache.read(patience=60).pipelines)["orders"].state == "stopped"


def test_no_page_waits_for_a_kafka_that_is_down(monkeypatch):
    gives_up, calls = threading.Event(), []

    def hang(cluster):
        calls.append(cluster)
        gives_up.wait(60)
        raise OutageError("Kafka does not answer")

    monkeypatch.setattr(status, "read_status", hang)
    monkeypatch.setattr(status.StatusCache, "cluster", "a cluster")
    cache = status.StatusCache(None)
    assert [cache.read(patience=0.01).is_pending for _ in range(3)] == [True] * 3
    gives_up.set()
    assert (cache.read(patience=60), calls) == (status.StatusReading(problem="Kafka does not answer"), ["a cluster"])


def test_settings_without_kafka_are_a_problem_to_show():
    assert status.StatusCache(None).read(patience=60).problem == "the settings have no kafka section"
