"""The subjects that `run` gives the topics that it writes."""

import pytest

from tests.engine.support import encode, record
from tests.support.cluster import Record
from tests.support.registry import framed

ORDER = record({"status": "string", "qty": "int"}, "shop.Order")
REFUND = record({"status": "string", "qty": "int", "reason": "string"}, "shop.Refund")
KEY = record({"id": "long"}, "shop.Key")
PROTO = 'syntax = "proto3"; package shop; message Ping { int32 n = 1; } message Order { int32 qty = 1; }'


@pytest.fixture(autouse=True)
def _with_registry(shop, registry):
    shop.settings["registry"] = {"url": registry.url}


def order(shop, registry, qty=1):
    return framed(registry.register(f"{shop.raw}-value", ORDER), encode(ORDER, {"status": "a", "qty": qty}))


def key(shop, registry, number=1):
    return framed(registry.register(f"{shop.raw}-key", KEY), encode(KEY, {"id": number}))


@pytest.mark.parametrize("shares_ids", [True, False])
def test_the_output_the_quarantine_and_the_dead_letters_get_subjects(shop, registry, shares_ids):
    registry.shares_ids = shares_ids
    held = shop.pipeline["quarantine"] = f"{shop.name}.held"
    values = [order(shop, registry), order(shop, registry, qty=0), order(shop, registry)[:-1]]
    keys = [key(shop, registry, number) for number in (1, 100_000, 3)]
    shop.publish(map(Record, values, keys))
    shop.run()
    for topic, sent in zip((shop.good, held, shop.dead), keys, strict=True):
        [written] = shop.kafka.read(topic)
        assert written.key == sent
        assert [registry.schema(number) for number in registry.subjects[f"{topic}-key"]] == [KEY]
        if topic != shop.dead:
            assert registry.subjects[f"{topic}-value"] == [int.from_bytes(written.value[1:5])]
    assert [registry.schema(number) for number in registry.subjects[f"{shop.dead}-value"]] == [ORDER]


@pytest.mark.parametrize("in_header", [False, True])
@pytest.mark.parametrize(
    ("kind", "schema", "indexes", "payload"),
    [("AVRO", KEY, b"", b"\2"), ("JSON", {"type": "integer"}, b"", b"7"), ("PROTOBUF", PROTO, b"\0", b"\x08\x01")],
    ids=["avro", "json", "protobuf"],
)
def test_a_tombstones_key_gets_a_subject(shop, registry, in_header, kind, schema, indexes, payload):
    schema_id = registry.register(f"{shop.raw}-key", schema, schema_type=kind)
    frame = framed(schema_id, indexes)
    sent = Record(None, payload, [("__key_schema_id", frame)]) if in_header else Record(None, frame + payload)
    shop.publish([sent])
    shop.run()
    assert [each.key for each in shop.outputs()] == [sent.key]
    assert registry.subjects[f"{shop.good}-key"] == [schema_id]


def test_binary_keys_get_no_subject_and_few_requests(shop, registry):
    registry.register("other-key", KEY)
    # From 2**24 a long reads as schema id 1, and some as a whole key of that schema.
    numbers = [*range(100), *range(2**24 + 0x808000, 2**24 + 0x808100), *range(2**25, 2**34, 2**24)]
    real = key(shop, registry, 2**40)
    shop.publish([*(Record({"qty": 1}, number.to_bytes(8)) for number in numbers)])
    del registry.subjects[f"{shop.raw}-key"]
    shop.run()
    assert len(shop.outputs()) == len(numbers)
    assert list(registry.subjects) == ["other-key"]
    assert len(registry.requests) < 50
    shop.publish([*(Record({"qty": 1}, number.to_bytes(8)) for number in numbers), Record({"qty": 1}, real)])
    shop.run()
    assert list(registry.subjects) == ["other-key", f"{shop.good}-key"]


def test_binary_keys_flow_while_the_registry_is_down(shop, registry):
    registry.is_down = True
    shop.publish([Record({"qty": 1}, (number << 24).to_bytes(8)) for number in range(100)])
    shop.run()
    assert len(shop.outputs()) == 100


@pytest.mark.parametrize("cause", ["incompatible", "denied"])
def test_subjects_that_only_sinks_need_are_warned_of_and_hold_nothing_up(java, shop, registry, cause):
    held = shop.pipeline["quarantine"] = f"{shop.name}.held"
    records = [Record(order(shop, registry, qty), key(shop, registry)) for qty in (1, 0)]
    shop.publish([Record(order(shop, registry)[:-1], key(shop, registry)), *records])
    subjects = [f"{shop.good}-key", f"{held}-key", f"{held}-value", f"{shop.dead}-key", f"{shop.dead}-value"]
    if cause == "denied":
        registry.may_write = f"{shop.good}-value"
    for subject in subjects if cause == "incompatible" else ():
        registry.register(subject, '"boolean"')
    log = shop.run()
    assert all(subject in log for subject in subjects)
    assert "a sink that looks up this subject fails" in log
    [output], [quarantined] = shop.outputs(), shop.kafka.read(held)
    assert (len(shop.dead_letters()), quarantined.value[:5]) == (1, output.value[:5])


@pytest.mark.parametrize("strategy", ["record", "topic_record"])
def test_a_topic_can_have_several_record_types(java, shop, registry, strategy):
    shop.pipeline["subject_strategy"] = strategy
    row = {"status": "a", "qty": 1, "reason": ""}
    values = [framed(registry.register(schema["name"], schema), encode(schema, row)) for schema in (ORDER, REFUND)]
    shop.publish([Record(value, key(shop, registry)) for value in values])
    log = shop.run()
    stem = f"{shop.good}-" if strategy == "topic_record" else ""
    assert [int.from_bytes(each.value[1:5]) for each in shop.outputs()] == [
        registry.subjects[stem + name][-1] for name in ("shop.Order", "shop.Refund")
    ]
    assert registry.subjects[f"{stem}shop.Key"] == registry.subjects[f"{shop.good}-key"]
    assert f"{shop.good}-value" not in registry.subjects
    assert ("holds the input's schema" in log) == (strategy == "record")


def test_a_key_stays_in_its_context(shop, registry):
    assert registry.register("other-value", '"string"') == 1
    sent = framed(registry.register(f":.eu:{shop.raw}-key", KEY), encode(KEY, {"id": 100_000}))
    shop.publish([Record({"qty": 1}, sent)])
    shop.run()
    assert registry.subjects[f":.eu:{shop.good}-key"] == [1]
    assert f"{shop.good}-key" not in registry.subjects


def test_protobuf_without_a_rule_set_passes_through(shop, registry):
    shop.pipeline["ruleset"] = {"shop.Order": "orders.yaml"}
    schema_id = registry.register(f"{shop.raw}-value", PROTO, schema_type="PROTOBUF")
    header = ("__value_schema_id", framed(schema_id, b"\0"))
    sent = [Record(framed(schema_id, b"\0\x08\x01")), Record(b"\x08\x01", headers=[header])]
    shop.publish(sent)
    shop.run()
    prefixed, headed = outputs = shop.outputs()
    assert [(each.value, each.header("rulestream.status")) for each in outputs] == [
        (each.value, "SKIP") for each in sent
    ]
    assert header in headed.headers
    assert header not in prefixed.headers
    assert registry.subjects[f"{shop.good}-value"] == [schema_id]
