"""Avro through `run`, against the registry."""

import io
import json
import random

import fastavro
import pytest

from tests.support.cluster import Record
from tests.support.command import rulestream
from tests.support.registry import framed
from tests.support.shop import RULES

ORDER = {
    "type": "record",
    "name": "Order",
    "namespace": "shop",
    "fields": [
        {"name": "n", "type": "long"},
        {"name": "either", "type": ["int", "long", "double"]},
        {"name": "status", "type": "string"},
        {"name": "qty", "type": ["null", "int"], "default": None},
    ],
}
PARSED = fastavro.parse_schema(ORDER)


@pytest.fixture(autouse=True)
def _with_registry(shop, registry):
    shop.settings["registry"] = {"url": registry.url}


def encoded(schema, row):
    buffer = io.BytesIO()
    fastavro.schemaless_writer(buffer, schema, row)
    return buffer.getvalue()


def order(registry, n, schema=ORDER, **fields):
    row = {"n": n, "either": 1, "status": "a", "qty": 1} | fields
    return framed(registry.register(f"{schema['name']}-{len(schema['fields'])}", schema), encoded(schema, row))


def decoded(registry, records):
    schemas = {}
    for record in records:
        number = int.from_bytes(record.value[1:5])
        if number not in schemas:
            named = {}
            for reference in registry.schemas[number]["references"]:
                fastavro.parse_schema(registry.schema(registry.subjects[reference["subject"]][-1]), named)
            schemas[number] = fastavro.parse_schema(registry.schema(number), named)
        yield fastavro.schemaless_reader(io.BytesIO(record.value[5:]), schemas[number])


def without_nulls(row):
    results = [{key: value for key, value in each.items() if value is not None} for each in row["_quality"]["results"]]
    return row | {"_quality": row["_quality"] | {"results": results}}


def adding(kind, value):
    rule = f"      - {{name: extra, field: extra, set: {{value: {value}}}}}\n"
    return RULES.replace("stages:", f"types: {{extra: {kind}}}\nstages:") + rule


def test_100_000_avro_records_arrive_once_in_order_as_validate_gives_them(shop, registry):
    chance, schema_id = random.Random(2), registry.register(f"{shop.raw}-value", ORDER)
    rows = [
        {"n": n, "either": 1, "status": chance.choice(["A", " a"]), "qty": chance.choice([0, 3, None])}
        for n in range(100_000)
    ]
    with (shop.folder / "orders.avro").open("wb") as file:
        fastavro.writer(file, PARSED, rows)
    shop.publish([Record(framed(schema_id, encoded(PARSED, row)), str(row["n"] % 997)) for row in rows], partitions=4)
    shop.run()
    validated = rulestream("validate", shop.rules, shop.folder / "orders.avro").stdout.splitlines()
    inputs, outputs = shop.kafka.read(shop.raw), shop.outputs()
    assert len(outputs) == 100_000
    assert [(each.partition, each.key) for each in outputs] == [(each.partition, each.key) for each in inputs]
    for before, after in zip(decoded(registry, inputs), decoded(registry, outputs), strict=True):
        assert without_nulls(after) == json.loads(validated[before["n"]])
    assert list(registry.subjects) == [f"{shop.raw}-value", f"{shop.good}-value"]


def test_untouched_fields_keep_their_bytes_and_a_header_id_becomes_a_prefix(shop, registry):
    schema_id = registry.register("orders", ORDER)
    # 7 as the union's long, which a decoder and an encoder would turn into its int, after a padded number.
    head, tail = b"\x82\x00" + b"\x02\x0e", b"\x02\x06"
    headers = [("__value_schema_id", b"\x01" + registry.guid(schema_id).bytes), ("__key_schema_id", b"\x00\0\0\0\7")]
    shop.publish([framed(schema_id, head + b"\x04 a" + tail), Record(head + b"\x04 a" + tail, b"k", headers)])
    shop.run()
    prefixed, headed = shop.outputs()
    assert prefixed.value[5:].startswith(head + b"\x02A" + tail)
    assert headed.value == prefixed.value
    assert [header for header in headed.headers if header[0].startswith("__")] == headers[1:]


def test_live_rules_may_add_and_drop_a_field_but_not_retype_it(java, shop, registry, start):
    def fields_after(n):
        shop.publish([order(registry, n)])
        return list(decoded(registry, shop.outputs(at_least=n + 1)))[-1]

    def change(rules, result, count):
        shop.rules.write_text(rules)
        running.wait_for(lambda: running.metric("rulestream_reloads_total", result=result) == count, result)

    shop.publish([])
    running = start("run", shop.file).wait_until_ready()
    assert "extra" not in fields_after(0)
    change(adding("long", 5), "applied", 1)
    assert fields_after(1)["extra"] == 5
    change(adding("string", "five"), "refused", 1)
    assert "incompatible" in running.wait_for_log("rejected")["message"]
    assert fields_after(2)["extra"] == 5
    change(RULES, "applied", 2)
    assert "extra" not in fields_after(3)
    assert shop.dead_letters() == []


def test_a_schema_that_the_registry_rejects_holds_the_pipeline_and_is_no_dead_letter(java, shop, registry, start):
    wider = ORDER | {"fields": [*ORDER["fields"], {"name": "region", "type": "string"}]}
    shop.publish([order(registry, 0), order(registry, 1, wider, region="north"), order(registry, 2, wider, region="")])
    running = start("run", shop.file)
    assert f"{shop.good}-value" in running.wait_for_log("incompatible")["message"]
    assert running.get("/readyz").status_code == 503
    assert len(shop.outputs(at_least=1)) == 1
    del registry.subjects[f"{shop.good}-value"]
    assert [row.get("region") for row in decoded(registry, shop.outputs(at_least=3))] == [None, "north", ""]
    assert shop.dead_letters() == []


@pytest.mark.parametrize("guarantee", ["exactly_once", "at_least_once"])
def test_while_the_registry_is_down_the_service_waits_and_repeats_nothing(shop, registry, start, guarantee):
    shop.settings["guarantee"] = guarantee
    shop.publish([{"n": 0}, order(registry, 1), {"n": 2}])
    registry.is_down = True
    running = start("run", shop.file)
    assert registry.url in running.wait_for_log("orders is waiting")["message"]
    assert running.get("/readyz").status_code == 503
    registry.is_down = False
    sources = [record.header("rulestream.source") for record in shop.outputs(at_least=3)]
    assert sources == [f"{shop.raw}/0/{n}" for n in range(3)]
    assert shop.dead_letters() == []
    running.wait_until_ready()


def test_a_wrong_registry_password_is_named_and_the_right_one_works(shop, registry, start, monkeypatch):
    registry.login = "alice:right-password"
    shop.settings["registry"] |= {"username": "alice", "password": "${REGISTRY_PASSWORD}"}
    shop.publish([order(registry, 0)])
    running = start("run", shop.file, env={"REGISTRY_PASSWORD": "wrong-password"})
    assert "password" in running.wait_for_log("orders is waiting")["message"]
    assert running.stop() == 0
    assert "wrong-password" not in running.log
    monkeypatch.setenv("REGISTRY_PASSWORD", "right-password")
    shop.run()
    assert (len(shop.outputs()), shop.dead_letters()) == (1, [])


def test_references_are_followed_and_a_schema_without_a_rule_set_passes_through(shop, registry, start):
    named = {}
    address = {"type": "record", "name": "shop.Address", "fields": [{"name": "zip", "type": "string"}]}
    parcel = {"type": "record", "name": "shop.Parcel", "fields": [{"name": "to", "type": "shop.Address"}]}
    registry.register("address", address)
    fastavro.parse_schema(address, named)
    parcel_id = registry.register("parcel", parcel, [{"name": "shop.Address", "subject": "address", "version": 1}])
    shop.rules.write_text(RULES.replace("field: status, set: upper(trim(status))", "field: to.zip, set: trim(to.zip)"))
    others = shop.kafka.create_topic()
    shop.pipeline |= {"input": [shop.raw, others], "output": "{topic}.ok", "ruleset": {"shop.Parcel": "orders.yaml"}}
    shop.publish([framed(parcel_id, encoded(fastavro.parse_schema(parcel, named), {"to": {"zip": " 4020 "}}))])
    shop.kafka.publish(others, [order(registry, 0), order(registry, 1)])
    running = start("run", shop.file)
    [row] = decoded(registry, shop.kafka.read(f"{shop.raw}.ok", at_least=1))
    assert (row["to"], row["_quality"]["status"]) == ({"zip": "4020"}, "PASS")
    passed = shop.kafka.read(f"{others}.ok", at_least=2)
    assert [(each.value, each.header("rulestream.status")) for each in passed] == [
        (order(registry, n), "SKIP") for n in range(2)
    ]
    assert registry.schema(registry.subjects[f"{others}.ok-value"][0]) == ORDER
    running.wait_for(lambda: running.metric("rulestream_unruled_records_total") == 2, "the count")
    assert len(running.logged("shop.Order")) == 1


def test_an_invalid_schema_stops_the_pipeline_and_is_no_dead_letter(shop, registry):
    schema_id = registry.register("proto", 'syntax = "proto3"; message A { int n = 1; }', schema_type="PROTOBUF")
    shop.publish([{"n": 0}, framed(schema_id, b"\0\x08\x01")])
    assert "not a valid Protobuf schema" in shop.run(status=2)
    assert (len(shop.outputs()), shop.dead_letters()) == (1, [])
