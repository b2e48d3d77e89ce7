"""On a broker that enforces ACLs, and makes topics on first use."""

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclBindingFilter,
    AclOperation,
    AclPermissionType,
    OffsetSpec,
    ResourcePatternType,
    ResourceType,
)
from confluent_kafka.cimpl import TopicPartition

from tests.admin.reports import Report
from tests.admin.test_doctor_kafka import ORDER
from tests.support.broker import Broker
from tests.support.cluster import Cluster
from tests.support.command import rulestream
from tests.support.receiver import Receiver
from tests.support.shop import RULES, Shop, numbers_by_key, orders
from tests.support.waiting import wait_until
from tests.tools.support import call

pytestmark = pytest.mark.kafka

_PROPERTIES = {
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "super.users": "User:ANONYMOUS",
    "auto.create.topics.enable": "true",
}


@pytest.fixture(scope="module")
def secured(java, tmp_path_factory):
    """The cluster with every right, and the settings of a login that has none yet."""
    broker = Broker(tmp_path_factory.mktemp("acls"), _PROPERTIES)
    login = broker.add_sasl_ssl("service", "throwaway-secret")
    with broker:
        cluster = Cluster(broker.bootstrap)
        cluster.settings["allow.auto.create.topics"] = False
        yield cluster, login


@pytest.fixture
def shop(secured, tmp_path):
    cluster, login = secured
    shop = Shop(cluster, tmp_path)
    shop.settings["kafka"] = dict(login)
    cluster.create_topic(shop.raw, 2)
    shop.publish(orders(20))
    return shop


def allow(shop, kind, name, *operations):
    """A name that ends in a dot is a prefix."""
    pattern = ResourcePatternType.PREFIXED if name.endswith(".") else ResourcePatternType.LITERAL
    kind, admin = ResourceType[kind], shop.kafka.admin
    for operation in operations:
        parts = (kind, name, pattern, "User:service", "*", AclOperation[operation], AclPermissionType.ALLOW)
        [answer] = admin.create_acls([AclBinding(*parts)]).values()
        answer.result(30)
        wait_until(lambda parts=parts: admin.describe_acls(AclBindingFilter(*parts)).result(30), "the ACL")


def allow_the_least(shop):
    """What `run` has always needed, and so no right on the copy of the offsets."""
    allow(shop, "TOPIC", shop.raw, "READ", "DESCRIBE_CONFIGS")
    for topic in (shop.good, shop.dead, f"{shop.name}.rulesets"):
        allow(shop, "TOPIC", topic, "WRITE", "CREATE", "DESCRIBE_CONFIGS")
    allow(shop, "GROUP", f"{shop.name}.", "READ")
    allow(shop, "TRANSACTIONAL_ID", f"{shop.name}.", "WRITE")


def test_each_missing_right_is_named(shop):
    allow(shop, "TOPIC", shop.good, "WRITE")
    shop.kafka.create_topic(shop.dead, 2)
    allow(shop, "TOPIC", shop.dead, "DESCRIBE")
    allow(shop, "GROUP", shop.group, "DESCRIBE")
    report = Report(shop.file, 1)
    report.says("ok", "kafka", "as service")
    report.says("problem", f"topic {shop.raw}", "allow Read")
    report.says("problem", f"topic {shop.good}", "allow Create")
    report.says("problem", f"topic {shop.dead}", "allow Write")
    report.says("warning", f"topic {shop.dead}", "allow DescribeConfigs")
    report.says("problem", f"topic {shop.name}.rulesets", "allow Write")
    report.says("problem", "transactions", "allow Write on transactional ids")
    report.says("problem", f"group {shop.group}", "allow Read on groups")


@pytest.mark.parametrize(
    ("change", "words"), [({"sasl.password": "mistaken"}, "sasl.password"), ({"ssl.ca.location": "probe"}, "ssl.ca")]
)
def test_a_wrong_login_or_certificate_names_its_setting(shop, change, words):
    shop.settings["kafka"] |= change
    report = Report(shop.file, 1)
    report.says("problem", "kafka", words)
    assert shop.settings["kafka"]["sasl.password"] not in report.text


@pytest.mark.parametrize("may_create_any", [False, True])
def test_run_works_without_rights_on_the_copy_of_the_offsets(shop, may_create_any):
    allow_the_least(shop)
    if may_create_any:
        allow(shop, "TOPIC", f"{shop.name}.", "CREATE", "DESCRIBE_CONFIGS")
    Report(shop.file, 0).says("warning", f"topic {shop.name}.offsets", "allow Read and Write")
    assert "positions are kept only in the consumer groups" in shop.run()
    shop.publish(orders(40, 20))
    shop.run()
    assert numbers_by_key(shop.outputs()) == numbers_by_key(orders(40))
    report = Report(shop.file, 0)
    report.says("warning", f"topic {shop.good}", "allow Read")
    report.says("warning", f"topic {shop.good}", "allow Alter")


def test_run_works_without_the_right_to_create_or_describe_when_create_topics_is_false(shop):
    shop.settings["create_topics"] = False
    allow(shop, "TOPIC", shop.raw, "READ")
    for topic in (shop.good, shop.dead, f"{shop.name}.rulesets"):
        allow(shop, "TOPIC", shop.kafka.create_topic(topic, 2), "WRITE")
    allow(shop, "GROUP", f"{shop.name}.", "READ")
    allow(shop, "TRANSACTIONAL_ID", f"{shop.name}.", "WRITE")
    Report(shop.file, 0).says("warning", f"topic {shop.good}", "allow DescribeConfigs")
    assert "positions are kept only in the consumer groups" in shop.run()
    assert numbers_by_key(shop.outputs()) == numbers_by_key(orders(20))


def test_run_works_without_a_warning_with_the_documented_rights(shop, start):
    allow_the_least(shop)
    allow(shop, "TOPIC", f"{shop.name}.offsets", "READ", "WRITE", "CREATE", "DESCRIBE_CONFIGS")
    allow(shop, "TOPIC", f"{shop.name}.status", "WRITE", "CREATE", "DESCRIBE_CONFIGS")
    for topic in (shop.good, shop.dead):
        allow(shop, "TOPIC", topic, "READ", "ALTER")
    assert not Report(shop.file, 0).subjects("warning")
    running = start("run", shop.file).wait_until_ready()
    shop.outputs(20)
    shop.kafka.add_partitions(shop.raw, 3)
    shop.publish(orders(40, 20))
    running.wait_for(lambda: shop.kafka.partitions(shop.good) == [0, 1, 2], "the output to grow")
    assert len(shop.outputs(40)) == 40
    assert running.stop() == 0
    assert shop.kafka.read(f"{shop.name}.offsets")
    assert "positions are kept only" not in running.log
    assert shop.kafka.read(f"{shop.name}.status")
    assert not Report(shop.file, 0).subjects("warning")


def test_alerts_are_sent_without_rights_on_the_silences(shop):
    allow_the_least(shop)
    for topic in (shop.good, shop.dead, f"{shop.name}.rulesets", f"{shop.name}.undelivered"):
        allow(shop, "TOPIC", topic, "READ", "WRITE", "CREATE", "DESCRIBE_CONFIGS")
    shop.run()
    with Receiver() as receiver:
        route = {"name": "failures", "to": "hook", "kind": "result"}
        shop.settings["alerts"] = {"channels": {"hook": {"type": "webhook", "url": receiver.url}}, "routes": [route]}
        Report(shop.file, 0).says("warning", f"topic {shop.name}.silences", "cannot be silenced")
        done = rulestream("alert", shop.file, "--until-idle", 0.1)
    assert (done.returncode, sum(alert["count"] for alert in receiver.alerts)) == (0, 2)
    assert "silences are not applied" in done.stderr
    status, message = call("silence", "add", shop.file, "--for", "1h", "--reason", "Known.")
    assert (status, f"{shop.name}.silences" in message) == (2, True)


@pytest.mark.parametrize("create_topics", [True, False])
def test_nothing_is_changed(shop, registry, create_topics):
    registry.register(f"{shop.raw}-value", ORDER)
    shop.rules.write_text(RULES + f"lookups:\n  customers: {{topic: {shop.name}.customers}}\n")
    shop.pipeline["input"] = [shop.raw, f"{shop.name}.absent"]
    shop.settings["kafka"] = {"bootstrap.servers": shop.kafka.bootstrap, "allow.auto.create.topics": True}
    shop.settings |= {"create_topics": create_topics, "registry": {"url": registry.url}}
    shop.settings["mart"] = {"url": "sqlite:///quality.db"}
    shop.settings["profiles"] = {"watch": [{"name": "sizes", "topic": f"{shop.name}.sizes"}]}

    def state():
        admin = shop.kafka.admin
        topics = {name: each for name, each in admin.list_topics(timeout=30).topics.items() if name[:2] != "__"}
        partitions = [TopicPartition(name, number) for name, each in topics.items() for number in each.partitions]
        ends = admin.list_offsets(dict.fromkeys(partitions, OffsetSpec.latest()))
        return (
            {(where.topic, where.partition): end.result(30).offset for where, end in ends.items()},
            {group.group_id for group in admin.list_consumer_groups().result(30).valid},
            repr(registry.subjects),
            {path: path.read_bytes() for path in shop.folder.iterdir()},
        )

    with Receiver() as receiver:
        route = {"name": "failures", "to": "hook", "quiet": "5m"}
        shop.settings["alerts"] = {"channels": {"hook": {"type": "webhook", "url": receiver.url}}, "routes": [route]}
        file, before = shop.file, state()
        report = Report(file, 1)
    assert (state(), receiver.calls) == (before, [])
    assert {"transactions", "mart", "channel hook", f"schemas of {shop.raw}"} <= report.subjects("ok")
    report.says("ok", f"offsets of {shop.group}", "none yet")
    report.says("ok" if create_topics else "problem", f"topic {shop.name}.incidents")
