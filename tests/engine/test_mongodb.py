import json
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from rulestream.codecs.json import extended
from rulestream.codecs.messages import PlainMessage
from rulestream.codecs.options import RecordOptions
from rulestream.engine.outputs import LazyOutput
from rulestream.engine.reader import RecordReader
from rulestream.errors import BadRecordError, SetupError
from rulestream.expr.values import UnreadableValue
from tests.engine.support import client_of, compact, consume, encode, processor, publish, record, ruleset, statuses
from tests.support.engine import OneAtATime, read
from tests.support.registry import framed
from tests.tools.support import ruleset_text, unsaved

LINES = (Path(__file__).parents[1] / "captures/debezium/mongodb.tsv").read_bytes().splitlines()
ID = "65f000000000000000000001"
RULES = """
- {name: status, field: status, set: upper(trim(status))}
- {name: grew, when: "_op == 'update'", test: total - _before.total == 7.5 and origin().table == 'orders'}
"""
PROTECT = "{email: {hmac: KEY}, address.phone: {last: 2}, 'lines[*].sku': remove}"
TEXT = ["null", {"type": "string", "connect.name": "io.debezium.data.Json"}]
AVRO = record(
    {
        "before": TEXT,
        "after": TEXT,
        "updateDescription": ["null", record({"updatedFields": TEXT}, "updatedescription")],
        "source": record({"collection": "string"}, "Source"),
        "op": "string",
    },
    "shop.orders.Envelope",
)


def captured(name):
    return [line.partition(b"\t")[2] for line in LINES if line.startswith(name.encode() + b"\t")]


SNAPSHOT, INSERT, UPDATE, REPLACEMENT, DELETE = captured("noschemas")
CARRIERS = {"noschemas": [UPDATE, DELETE]} | {name: captured(name) for name in ("schemas", "cloudevents")}


def envelope_in(value):
    document = json.loads(value)
    document = document.get("data", document)
    return document.get("payload", document)


def after_in(value):
    """Its text, without the result."""
    return envelope_in(value)["after"].partition(',"_quality":')[0] + "}"


def change(after, **members):
    return compact(json.loads(SNAPSHOT) | {"after": after} | members)


@pytest.fixture
def protecting(monkeypatch):
    monkeypatch.setenv("KEY", "k")

    def engine(paths=PROTECT, registry=None):
        rules = unsaved(ruleset_text("- {name: seen, test: 'true'}", f"protect: {paths}"))
        return OneAtATime(rules, RecordOptions(), registry and client_of(registry))

    return engine


def test_rules_see_bson_types_as_their_own_kinds():
    row = read(RecordReader(), INSERT).row
    assert type(row.pop("ratio")) is UnreadableValue
    assert row == {
        "_id": 2,
        "status": "paid",
        "email": "al@example.com",
        "total": -1000,
        "views": 2**60 + 1,
        "weight": Decimal("1e-7"),
        "placed": datetime(1950, 1, 1, tzinfo=UTC),
        "token": "00000000-0000-0000-0000-000000000005",
        "photo": b"\0\xff",
        "pattern": {"$regex": "^a", "$options": "i"},
        "tick": {"$timestamp": {"t": 5, "i": 1}},
        "lowest": {"$minKey": 1},
        "owner": ID,
        "note": None,
    }


@pytest.mark.parametrize("carrier", CARRIERS)
def test_only_what_rules_write_changes(carrier):
    update, delete = CARRIERS[carrier]
    engine = OneAtATime({"shop.orders": ruleset(RULES)})
    output, outcome, labels = engine.process(update)
    assert (labels.op, statuses(outcome)[1]) == ("update", "PASS")
    texts = (compact(envelope_in(each)["after"]) for each in (output, update))
    assert output.replace(*texts) == update
    assert after_in(output) == envelope_in(update)["after"].replace('"paid "', '"PAID"')
    assert (engine.process(delete)[0], engine.process(delete)[2].op) == (delete, "delete")
    parsed = read(RecordReader(), output)
    assert (parsed.row["status"], parsed.before["status"], parsed.result.ruleset) == ("PAID", " new", "test")
    assert LazyOutput(RecordReader(), "_quality", PlainMessage(output)).row(["total"])["total"] == 50


def test_odd_values_keep_their_text_and_a_second_result_replaces_the_first():
    engine = processor(RULES + "- {name: ratio, test: ratio > 0}")
    output, outcome, _ = engine.process(engine.process(INSERT)[0])
    assert after_in(output) == envelope_in(INSERT)["after"].replace("paid", "PAID")
    assert (output.count(b"_quality"), statuses(outcome)[-1]) == (1, "FAIL")


@pytest.mark.parametrize(
    ("old", "expression", "new"),
    [
        ('{"$numberDecimal": "42.50"}', "v + 1", '{"$numberDecimal": "43.50"}'),
        ('{"$numberDecimal": "1"}', "2", '{"$numberDecimal": "2"}'),
        ('{"$numberLong": "7"}', "v + 1", '{"$numberLong": "8"}'),
        ('{"$numberLong": "7"}', "v / 2", '{"$numberDecimal": "3.5"}'),
        ("1.5", "2", "2.0"),
        ("1", "v + 1", "2"),
        ("4", "v * 1.5", "6"),
        ("1", "4000000000", '{"$numberLong": "4000000000"}'),
        ("null", "0.1", '{"$numberDecimal": "0.1"}'),
        ('{"$date": 1}', "v + days(1)", '{"$date": 86400001}'),
        ('{"$date": "1970-01-01T00:00:01Z"}', "v + days(1)", '{"$date": 86401000}'),
        (f'{{"$oid": "{ID}"}}', "replace(v, 'f', 'a')", f'{{"$oid": "{ID.replace("f", "a")}"}}'),
        (f'{{"$oid": "{ID}"}}', "'none'", '"none"'),
        ('[1, {"$numberLong": "2"}, 3]', "[each for each in v if each < 3]", '[1,{"$numberLong": "2"}]'),
    ],
)
def test_a_written_value_keeps_its_fields_type_where_it_can(old, expression, new):
    output = processor(f'- {{name: r, field: v, set: "{expression}"}}').process(change(f'{{"v": {old}}}'))[0]
    assert after_in(output) == f'{{"v": {new}}}'


def test_nested_writes_new_parents_and_declared_types():
    rules = """
    - {name: price, each: "lines[*]", field: price, set: price * 2}
    - {name: new, field: a.b, set: "1"}
    - {name: day, field: day, set: day + days(1)}
    """
    text = '{"lines": [{"n": NaN,"price": {"$numberDecimal": "1.10"}}],"day": "2024-02-28"}'
    output = processor(rules, {"day": "date"}).process(change(text))[0]
    assert after_in(output) == text.replace("1.10", "2.20").replace('28"', '29","a": {"b": 1}')
    assert extended.parse(envelope_in(processor(RULES).process(change("{ }"))[0])["after"]).keys() == {"_quality"}


def test_an_update_without_its_document_passes_with_a_warning(caplog):
    engine = processor(RULES)
    for event, op in zip(captured("changesonly"), ("update", "delete"), strict=True):
        output, outcome, labels = engine.process(event)
        assert (output, outcome, labels.op) == (event, None, op)
    assert caplog.text.count("capture.mode") == 1


@pytest.mark.parametrize("event", [line.partition(b"\t")[2] for line in LINES], ids=range(len(LINES)))
def test_protect_leaves_no_clear_value(protecting, event):
    output = protecting().process(event)[0].replace(b"\\", b"")
    assert [each for each in (b"@example", b"+49", b'sku": "') if each in output] == []


def test_an_updates_fields_get_the_same_replacements_as_its_document(protecting):
    envelope = envelope_in(protecting().process(UPDATE)[0])
    assert json.loads(envelope["updateDescription"]["updatedFields"]) == {
        "email": json.loads(envelope["after"])["email"],
        "status": "paid ",
        "total": {"$numberDecimal": "50.00"},
        "address.phone": "************11",
        "lines.1.sku": None,
    }


@pytest.mark.parametrize(
    ("path", "name", "value"),
    [
        ("address", "address.phone", "secret"),
        ("$..phone", "a.0.b", {"phone": "secret"}),
        ("lines.sku", "lines.12.sku", "secret"),
        ('years["2024"].pay', "years.2024.pay", "secret"),
        ('$["a.b"]', "a.b", "secret"),
    ],
)
def test_dotted_names_are_protected_however_the_path_reaches_them(protecting, path, name, value):
    event = change(None, op="u", updateDescription={"updatedFields": json.dumps({name: value, "kept.0": "open"})})
    output = protecting(json.dumps({path: "remove"})).process(event)[0]
    assert (b"secret" in output, b"open" in output) == (False, True)


@pytest.mark.parametrize("path", ["_id", "$..email"])
def test_a_protected_id_must_not_stay_in_the_key(protecting, path):
    event, message = change('{"_id": {"email": "jo@example.com"}}'), PlainMessage(key_bytes=b'{"id": "..."}')
    with pytest.raises(SetupError, match="add `id` under protect"):
        protecting(f"{{{path}: remove}}").process(event, message)
    assert b"jo@" not in protecting(f"{{{path}: remove, id: {{hmac: KEY}}}}").process(event, message)[0]


@pytest.mark.parametrize("event", [UPDATE, REPLACEMENT], ids=["update", "with NaN"])
def test_avro_keeps_its_schema(protecting, registry, event):
    datum = json.loads(event)
    output = protecting(registry=registry).process(publish(registry, AVRO, datum), output="out")[0]
    as_json = json.loads(protecting().process(event)[0])
    assert output[5:] == encode(AVRO, as_json)
    assert consume(registry, output)["after"] == as_json["after"]
    assert read(RecordReader(RecordOptions(), client_of(registry)), output).result.status == "PASS"


def test_forms_that_are_not_supported_name_the_transform(registry):
    with pytest.raises(SetupError, match="ExtractNewDocumentState"):
        processor(RULES).process_block(AVRO, encode(AVRO, json.loads(UPDATE)), 1)
    value = framed(registry.register("in-value", {"type": "object"}, schema_type="JSON"), UPDATE)
    assert b"PAID" in processor(RULES, registry=registry).process(value)[0]
    with pytest.raises(SetupError, match="ExtractNewDocumentState"):
        processor(RULES, registry=registry, json_schema_output="framed").process(value)


@pytest.mark.parametrize(
    ("event", "error", "message"),
    [
        (change('{"a": '), BadRecordError, "not Extended JSON"),
        (change('{"a": 1, "a": 2}'), BadRecordError, "same key twice"),
        (change("[]"), BadRecordError, "not an object"),
        (change(None), BadRecordError, "no row in `after`"),
        (change(None, op="u", patch='{"$set": {}}'), SetupError, "ExtractNewDocumentState"),
        (compact({"op": "c", "after": "{}", "source": {}}), SetupError, "ExtractNewDocumentState"),
    ],
    ids=range(6),
)
def test_what_cannot_be_read_says_why(event, error, message):
    with pytest.raises(error, match=message):
        processor(RULES).process(event)
