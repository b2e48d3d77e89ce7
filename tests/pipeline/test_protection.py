"""`protect` on keys, headers, quarantine and dead letters."""

import pytest
from confluent_kafka import Message

from rulestream.engine.engine import Engine
from rulestream.kafka.partitions import PartitionBatch
from rulestream.pipeline.batch import Batch, BatchBuilder
from rulestream.pipeline.routes import OutputTopic, Route
from tests.engine.support import client_of, compact, connect, encode, envelope, publish, record, struct
from tests.engine.test_protection import pseudonym, registry, secret  # noqa: F401
from tests.support.cluster import Record
from tests.support.command import rulestream
from tests.support.protobuf import compiled, proto
from tests.support.registry import framed
from tests.support.shop import RULES
from tests.tools.support import ruleset

EMAIL = "jo@example.com"
HEAD = "protect: {email: {hmac: PSEUDONYM_KEY}, iban: remove}"
ROW = compact({"id": 1, "email": EMAIL, "iban": "DE89370400440532013000"})
ROUTE = Route(1, OutputTopic("good", True, 10**6, False), OutputTopic("dead", True, 10**6, False))
KEY = {"id": "long", "email": "string"}
PROTO_KEY = proto("message Key { int64 id = 1; string email = 2; }")


def sent(records, rulesets=None, registry=None, topic="raw"):  # noqa: F811
    """What a pipeline would write for these pairs of a value and a key, which may have headers too."""
    engine = Engine(rulesets or ruleset("[]", HEAD), registry=registry and client_of(registry))
    messages = [
        Message(topic, 0, offset, key, value, next(iter(headers), None), None, (1, 1))
        for offset, (value, key, *headers) in enumerate(records)
    ]
    BatchBuilder("orders", engine).add(batch := Batch(), PartitionBatch(topic, 0, messages), ROUTE)
    return [Record(value, key, headers) for _, value, key, *_, headers in batch.outgoing]


def keys_in(format_, email, registry):  # noqa: F811
    """A key with that email, and its headers."""
    key = {"id": 1, "email": email}
    avro_id = registry.register("raw-key", record(KEY, "Key"))
    proto_id = registry.register("proto-key", PROTO_KEY, schema_type="PROTOBUF")
    as_protobuf = compiled(PROTO_KEY, "Key")(**key).SerializeToString()
    return {
        "protobuf": (framed(proto_id, b"\0" + as_protobuf), None),
        "protobuf with a header": (as_protobuf, [("__key_schema_id", framed(proto_id, b"\0"))]),
        "json": (compact(key), None),
        "connect": (connect(struct({"id": "int64", "email": "string"}, "Key"), key), None),
        "avro": (framed(avro_id, encode(record(KEY, "Key"), key)), None),
        "avro with a header": (encode(record(KEY, "Key"), key), [("__key_schema_id", framed(avro_id, b""))]),
        "json schema": (
            framed(registry.register("json-key", {"type": "object"}, schema_type="JSON"), compact(key)),
            None,
        ),
        "struct": (f"Struct{{email={email},id=1}}".encode(), None),
        "text": (email.encode(), None),
        "json text": (compact(email), None),
        "connect text": (connect({"type": "string"}, email), None),
        "avro text": (framed(registry.register("text-key", '"string"'), encode("string", email)), None),
    }[format_]


@pytest.mark.parametrize(
    "format_",
    [
        "json",
        "connect",
        "avro",
        "avro with a header",
        "protobuf",
        "protobuf with a header",
        "json schema",
        "struct",
        "text",
        "json text",
        "connect text",
        "avro text",
    ],
)
def test_a_row_its_delete_and_its_tombstone_get_the_same_key(format_, registry):  # noqa: F811
    head = HEAD.replace("iban", "_key: {hmac: PSEUDONYM_KEY}, iban") if "text" in format_ else HEAD
    values = [ROW, compact(envelope(None, "d", {"email": EMAIL})), None]
    written = sent([(value, *keys_in(format_, EMAIL, registry)) for value in values], ruleset("[]", head), registry)
    assert [each.header("rulestream.error") for each in written] == [None] * 3
    assert [each.key for each in written] == [keys_in(format_, pseudonym(EMAIL), registry)[0]] * 3


@pytest.mark.parametrize(
    "key", [None, b"order-1234567", b'{ "id": 1.0 }', (5).to_bytes(8), b"\0\0\0\1", b"{AB-CD-EF-01}"]
)
def test_other_keys_keep_their_bytes(key, registry):  # noqa: F811
    [written] = sent([(ROW, key)], registry=registry)
    assert (written.key, written.header("rulestream.status")) == (key, "PASS")


@pytest.mark.parametrize(
    ("key", "words"),
    [
        (EMAIL.encode(), "`_key` for a key that is one text"),
        (compact({"user": EMAIL}), "add that field of the key under protect"),
        (compact({"iban": "DE89"}), "would make iban null in its key"),
        (compact({"email": 5}), "would make email null in its key"),
        (compact({"email": EMAIL})[:-1], "cannot be read"),
        (framed(999_999, encode("string", EMAIL)), "cannot be read"),
    ],
)
def test_a_key_that_cannot_be_protected_makes_a_dead_letter_without_it(key, words, registry):  # noqa: F811
    [letter] = sent([(ROW, key, [("to", EMAIL.encode())])], registry=registry)
    assert words in letter.header("rulestream.error")
    assert (letter.key, letter.json["offset"], letter.header("rulestream.pointer")) == (None, 0, "true")
    assert "example" not in str(letter)


def test_headers():
    headers = {
        "trace": b"abcdefgh",
        "__email": EMAIL.encode(),
        "iban": b"DE89",
        "recipient": EMAIL.encode(),
        "__debezium.oldkey": compact({"email": "old@example.com"}),
        "__debezium.newkey": b"\1new@example.com",
    }
    [written] = sent([(ROW, None, list(headers.items()))])
    assert {name: value for name, value in written.headers if not name.startswith("rulestream.")} == {
        "trace": b"abcdefgh",
        "__email": pseudonym(EMAIL).encode(),
        "__debezium.oldkey": compact({"email": pseudonym("old@example.com")}),
    }


def test_among_several_rule_sets_a_tombstone_follows_its_table(registry):  # noqa: F811
    rulesets = {"people": ruleset("[]", HEAD), "staff": ruleset("[]")}

    def is_protected(key, topic, earlier=()):
        return sent([*earlier, (None, key)], rulesets, registry, topic)[-1].key != key

    def key_of(table):
        return publish(registry, record({"email": "string"}, f"shop.{table}.Key"), {"email": EMAIL})

    plain = compact({"email": EMAIL})
    assert [is_protected(key_of(table), "all") for table in ("people", "staff", "other")] == [True, False, False]
    assert [is_protected(plain, topic) for topic in ("shop.people", "shop.staff", "unknown")] == [True, False, True]
    deletes = [(compact(envelope(None, "d", {}, table)), plain) for table in ("people", "staff", "other")]
    assert [is_protected(plain, "unknown", [delete]) for delete in deletes] == [True, False, False]


def test_a_running_worker_protects_what_it_redrives_and_knows_a_protected_key_s_later_change(shop, start):
    shop.rules.write_text(f"{RULES}{HEAD}\n")
    shop.pipeline["quarantine"] = f"{shop.name}.held"
    changes = [("held@example.com", 0), ("changed@example.com", 0), ("changed@example.com", 1)]
    shop.publish([Record({"qty": qty, "email": email}, compact({"email": email})) for email, qty in changes])
    running = start("run", shop.file)
    shop.outputs(1)
    shop.rules.write_text(shop.rules.read_text().replace("qty > 0", "qty >= 0"))
    report = rulestream("redrive", shop.file).stderr
    assert "orders: 1 written, 1 superseded" in report
    assert running.metric("rulestream_redriven_records_total", outcome="written") == 1
    assert [(each.key, each.json["email"]) for each in shop.outputs()] == [
        (compact({"email": pseudonym(email)}), pseudonym(email)) for email, _ in changes[2::-2]
    ]
    assert "example" not in f"{running.log}{report}{shop.outputs()}{shop.kafka.read(f'{shop.name}.redriven')}"


def test_quarantine_and_dead_letters_hold_nothing_clear_and_can_be_redriven(shop):
    shop.rules.write_text(f"{RULES}{HEAD}\n")
    shop.pipeline |= {"quarantine": f"{shop.name}.held", "limits": {"record_bytes": 100}}
    emails = ["held@example.com", "dead@example.com"]
    rows = [{"qty": 0, "email": emails[0]}, {"qty": 1, "email": emails[1], "note": "x" * 100}]
    shop.publish([Record(row, compact({"email": row["email"]})) for row in rows])
    log = shop.run()
    [held], [letter] = shop.kafka.read(shop.pipeline["quarantine"]), shop.dead_letters()
    assert held.json["email"] == pseudonym(emails[0])

    shop.rules.write_text(shop.rules.read_text().replace("qty > 0", "qty >= 0"))
    del shop.pipeline["limits"]
    report = rulestream("redrive", shop.file).stderr
    assert [(each.key, each.json["email"]) for each in shop.outputs()] == [
        (compact({"email": pseudonym(email)}), pseudonym(email)) for email in emails
    ]
    assert "example" not in f"{held}{letter}{log}{report}{shop.outputs()}"
