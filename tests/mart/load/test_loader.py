import contextlib

from prometheus_client import Gauge
from sqlalchemy import text

from rulestream.errors import OutageError
from rulestream.kafka.cluster import Cluster
from rulestream.kafka.consumer import GroupConsumer
from rulestream.mart.freshness import freshness
from rulestream.mart.load.loader import MartLoader, PreparedBatch
from rulestream.runtime.service import Signals
from rulestream.settings.model import Settings, TopicSelector
from tests.mart.feed import rows
from tests.support.cluster import unique
from tests.support.waiting import wait_until


class Copier:
    """Copies values into a table. `meanwhile` happens once, between a poll and its transaction."""

    name = "copier"

    def __init__(self, kafka, topic, mart, meanwhile=None):
        self._meanwhile = meanwhile
        cluster = Cluster(Settings(name="shop", kafka={"bootstrap.servers": kafka.bootstrap}))
        consumer = GroupConsumer(cluster, unique(), TopicSelector((topic,)), Signals())
        self.loader = MartLoader(mart, consumer, self, Gauge("lag", "", registry=None))
        with mart.writing() as connection:
            connection.execute(text("CREATE TABLE IF NOT EXISTS copied (n INTEGER)"))

    def prepare(self, runs):
        if runs and (meanwhile := self._meanwhile):
            self._meanwhile = None
            meanwhile()
        values = [{"n": int(message.value())} for run in runs for message in run.messages]
        return PreparedBatch(
            lambda connection: values and connection.execute(text("INSERT INTO copied VALUES (:n)"), values),
            lambda: None,
        )

    def catch_up(self):
        def is_done():
            with contextlib.suppress(OutageError):
                self.loader.run_once()
            return self._meanwhile is None and self.loader.is_idle(0)

        wait_until(is_done)
        self.loader.close()

    def close(self):
        pass


def numbers(start, stop):
    return [str(number) for number in range(start, stop)]


def test_a_loader_that_was_overtaken_drops_its_batch_and_goes_on_from_the_marts_offset(kafka, mart, caplog):
    topic = kafka.create_topic()
    kafka.publish(topic, numbers(0, 10))

    def overtake():
        kafka.publish(topic, numbers(10, 15))
        Copier(kafka, topic, mart).catch_up()
        kafka.publish(topic, numbers(15, 20))

    Copier(kafka, topic, mart, overtake).catch_up()
    assert "this batch is dropped" in caplog.text
    assert rows(mart, "SELECT n FROM copied ORDER BY n") == [(number,) for number in range(20)]


def test_a_batch_that_met_an_outage_comes_again(kafka, sqlite):
    topic = kafka.create_topic()
    kafka.publish(topic, numbers(0, 10))

    def fail():
        raise OutageError("the registry is down")

    Copier(kafka, topic, sqlite, fail).catch_up()
    assert sqlite.read(freshness).state == "current"
    assert rows(sqlite, "SELECT n FROM copied ORDER BY n") == [(number,) for number in range(10)]
