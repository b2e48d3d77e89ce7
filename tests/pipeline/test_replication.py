"""Three brokers with Kafka's stock defaults, which give a new topic one replica."""

import pytest

from tests.support.broker import three_brokers
from tests.support.cluster import Cluster
from tests.support.command import rulestream
from tests.support.shop import Shop, numbers_by_key, orders

pytestmark = pytest.mark.kafka


def test_created_topics_are_replicated_like_the_input_so_a_broker_may_be_down(java, tmp_path, start):
    with three_brokers(tmp_path) as brokers:
        kafka = Cluster(",".join(broker.bootstrap for broker in brokers))
        shop = Shop(kafka, tmp_path)
        kafka.create_topic(shop.raw, 3, {"min.insync.replicas": "2"}, replication=3)
        shop.publish(orders(100))
        shop.run()
        assert rulestream("redrive", shop.file).returncode == 0
        for topic in (shop.good, shop.dead, *(f"{shop.name}.{name}" for name in ("rulesets", "offsets", "redriven"))):
            assert (kafka.replicas(topic), kafka.topic_config(topic)["min.insync.replicas"]) == (3, "2"), topic

        rulesets = f"{shop.name}.rulesets"
        brokers[kafka.admin.list_topics(rulesets, 30).topics[rulesets].partitions[0].leader - 1].stop()
        shop.publish(orders(200, 100))
        shop.run()
        assert numbers_by_key(shop.outputs()) == numbers_by_key(orders(200))

        # An output that cannot reach its minimum holds up only its own input.
        other = kafka.create_topic(f"{shop.name}.other", replication=2)
        kafka.create_topic(f"{other}.ok", config={"min.insync.replicas": "3"}, replication=3)
        shop.pipeline |= {"name": "both", "input": [shop.raw, other], "output": "{topic}.ok"}
        kafka.publish(other, orders(5))
        running = start("run", shop.file)
        assert f"{other}.ok" in running.wait_for_log(f"topic {other} is paused")["message"]
        assert len(kafka.read(f"{shop.raw}.ok", at_least=200)) == 200
        kafka.configure(f"{other}.ok", {"min.insync.replicas": "2"})
        assert len(kafka.read(f"{other}.ok", at_least=5)) == 5
