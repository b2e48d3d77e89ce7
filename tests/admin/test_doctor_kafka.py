import pytest

from rulestream.admin.doctor.topics import TopicUse, differences
from rulestream.kafka.cluster import TopicSpec
from tests.admin.reports import Report
from tests.support.command import rulestream
from tests.support.shop import RULES, orders

ORDER = {
    "type": "record",
    "name": "Order",
    "fields": [{"name": "status", "type": "string"}, {"name": "qty", "type": "int"}],
}


def test_what_the_service_creates_is_in_order_and_a_running_pipeline_is_not_disturbed(shop, start):
    shop.publish(orders(10), partitions=2)
    running = start("run", shop.file).wait_until_ready()
    shop.outputs(10)
    report = Report(shop.file, 0)
    assert not report.subjects("warning"), report.text
    report.says("ok", "transactions")
    report.says("ok", f"topic {shop.good}", "partitions: 2")
    report.says("ok", f"offsets of {shop.group}", "can continue")
    shop.publish(orders(20, 10))
    assert len(shop.outputs(20)) == 20
    assert running.metric("rulestream_aborted_batches_total") == 0


def test_missing_topics_are_named_with_their_remedies(shop):
    shop.rules.write_text(RULES + f"lookups:\n  customers: {{topic: {shop.name}.customers}}\n")
    shop.pipeline["input"] = [shop.raw, f"^{shop.name}.none"]
    shop.settings |= {"create_topics": False, "guarantee": "at_least_once", "mart": {"url": "sqlite:///quality.db"}}
    shop.settings["profiles"] = {"watch": [{"name": "sizes", "topic": f"{shop.name}.sizes"}]}
    report = Report(shop.file, 1)
    report.says("problem", f"topic {shop.raw}", "it is missing; create it")
    report.says("warning", "pipeline orders", "no topic matches")
    report.says("problem", f"topic {shop.name}.customers", "create it, compacted")
    report.says("problem", f"topic {shop.name}.sizes", "it is missing")
    report.says("problem", f"topic {shop.good}", "create_topics is false; create it with")
    report.says("problem", f"topic {shop.name}.rulesets", "cleanup.policy=compact")
    report.says("warning", f"topic {shop.name}.offsets", "readers work without it")
    assert "transactions" not in report.subjects("ok")


def test_a_topic_that_another_pipeline_will_create_is_no_missing_input(shop):
    shop.publish([])
    second = {"name": "second", "input": shop.good, "output": f"{shop.name}.best", "ruleset": "orders.yaml"}
    shop.settings["pipelines"].insert(0, second)
    Report(shop.file, 0).says("ok", f"topic {shop.good}", "will be created")


def test_existing_topics_are_held_against_what_we_would_create(shop, kafka):
    shop.publish([], partitions=2, config={"retention.ms": "86400000"})
    shop.pipeline["quarantine"] = held = f"{shop.name}.held"
    lookup = kafka.create_topic(config={"retention.ms": "1000000"})
    shop.rules.write_text(RULES + f"lookups:\n  customers: {{topic: {lookup}}}\n")
    compacted = {"cleanup.policy": "compact"}
    kafka.create_topic(shop.good, 3, compacted | {"message.timestamp.type": "LogAppendTime"})
    kafka.create_topic(shop.dead, 2, compacted)
    strict = {"retention.ms": "60000", "max.message.bytes": "1000", "message.timestamp.before.max.ms": "5000"}
    kafka.create_topic(held, 2, strict)
    kafka.create_topic(f"{shop.name}.rulesets", config={"retention.ms": "60000"})
    kafka.create_topic(f"{shop.name}.offsets", config={"retention.ms": "-1"})
    report = Report(shop.file, 1)
    for words in ("3 partitions and the input 2", "without a key", "CreateTime"):
        report.says("warning", f"topic {shop.good}", words)
    for words in ("set retention.ms=86400000", "max.message.bytes is 1000", "before.max.ms is 5000"):
        report.says("warning", f"topic {held}", words)
    report.says("warning", f"topic {shop.name}.offsets", "not compacted")
    report.says("problem", f"topic {shop.dead}", "set cleanup.policy=delete")
    assert report.subjects("problem") == {f"topic {each}" for each in (shop.dead, lookup, f"{shop.name}.rulesets")}


@pytest.mark.parametrize(
    ("replicas", "least", "in_sync", "status", "words"),
    [
        (2, "2", 2, "warning", "replication factor is 2 and the input's 3"),
        (3, "1", 3, "warning", "set min.insync.replicas=2"),
        (3, "2", 1, "problem", "cannot take writes"),
    ],
)
def test_an_output_is_to_be_as_durable_as_its_input(replicas, least, in_sync, status, words):
    source = TopicSpec(1, 3, {"min.insync.replicas": "2"})
    use = TopicUse("good", "output", "output of orders", ("Write",), TopicSpec(1, 3), [source])
    [remark] = differences(use, TopicSpec(1, replicas, {"min.insync.replicas": least}, in_sync=in_sync))
    assert (remark[0], words in remark[1]) == (status, True)


def test_offsets_in_a_recreated_topic_are_a_problem_for_a_pipeline_and_for_the_mart(shop, kafka):
    shop.settings["mart"] = {"url": "sqlite:///quality.db"}
    shop.publish(orders(10))
    shop.run()
    assert rulestream("mart", "load", shop.file, "--until-idle", 0.1).returncode == 0
    kafka.recreate_topic(shop.raw)
    kafka.recreate_topic(shop.good)
    file, mart = shop.file, (shop.folder / "quality.db").read_bytes()
    files = set(shop.folder.iterdir())
    report = Report(file, 1)
    report.says("ok", "mart", "up to date")
    for reader in (shop.group, f"{shop.name}.mart.orders"):
        report.says("problem", f"offsets of {reader}", "rulestream offsets reset")
    assert (set(shop.folder.iterdir()), (shop.folder / "quality.db").read_bytes()) == (files, mart)


def test_a_schema_that_rules_cannot_run_on_is_a_problem(shop, registry):
    shop.publish([])
    shop.settings["registry"] = {"url": registry.url}
    registry.register(f"{shop.raw}-value", 'syntax = "proto3"; message Order { int n = 1; }', schema_type="PROTOBUF")
    Report(shop.file, 1).says("problem", f"schemas of {shop.raw}", "not a valid Protobuf schema")


def test_derived_schemas_are_tested_against_their_subjects(shop, registry, java):
    shop.publish([])
    shop.settings["registry"] = {"url": registry.url}
    shop.pipeline["quarantine"] = f"{shop.name}.held"
    registry.register(f"{shop.raw}-value", ORDER)
    registry.register(f"{shop.raw}-key", '"string"')
    registry.register(f"{shop.good}-value", ORDER | {"fields": [{"name": "qty", "type": "string"}]})
    registry.register(f"{shop.good}-key", '"int"')
    report = Report(shop.file, 1)
    for part in ("key", "value"):
        report.says("problem", f"schemas of {shop.raw}", f"not compatible with {shop.good}-{part}; change")
        report.says("ok", f"schemas of {shop.raw}", f"compatible with {shop.name}.held-{part}")
