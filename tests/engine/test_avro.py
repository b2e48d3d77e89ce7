import json
import subprocess
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest

from rulestream.codecs.messages import PlainMessage
from rulestream.errors import BadRecordError, OutageError, SetupError
from tests.engine.support import (
    PLACEHOLDER,
    avro_envelope,
    client_of,
    compact,
    consume,
    encode,
    envelope,
    loads,
    processor,
    publish,
    record,
    ruleset,
    schema_of,
    statuses,
)
from tests.support.engine import OneAtATime
from tests.support.java import AVRO, classpath, java_command
from tests.support.registry import framed

SHOUT = "- {name: shout, field: s, set: upper(s)}"
SIMPLE = record({"s": "string"})
ADDRESS = record({"zip": "string", "city": ["null", "string"]}, "geo.Address")
ORDER = record(
    {
        "s": "string",
        "items": {"type": "array", "items": record({"qty": ["null", "int"]}, "Item")},
        "billing": ["null", ADDRESS],
        "shipping": ["null", "geo.Address"],
    }
) | {"namespace": "shop", "doc": "An order."}
AN_ORDER = {"s": "a", "items": [{"qty": None}, {"qty": 70}], "billing": None, "shipping": {"zip": "2", "city": None}}
MENDS = """
- {name: shout, field: s, set: upper(s)}
- {name: qty, each: "items[*]", field: qty, test: qty != null, fix: 0, message: "é"}
- {name: big, each: "items[*]", field: is_big, set: qty > 50}
- {name: zip, field: billing.zip, set: {value: "1"}}
- {name: zone, field: billing.zone, set: {value: north}}
- {name: cost, field: extra.cost, set: 1.5}
- {name: due, field: due, set: "date('2024-03-07')"}
"""
TYPES = {"extra.cost": "decimal(6,2)"}


def run(registry, rules, schema, datum, types=None, **options):
    return processor(rules, types, registry, **options).process(publish(registry, schema, datum), output="out")


def test_writes_and_new_fields_land_at_any_depth(registry):
    output = run(registry, MENDS, ORDER, AN_ORDER, TYPES)[0]
    order = consume(registry, output)
    assert list(order) == ["s", "items", "billing", "shipping", "extra", "due", "_quality"]
    assert order.pop("_quality")["status"] == "FAIL"
    assert order == {
        "s": "A",
        "items": [{"qty": 0, "is_big": False}, {"qty": 70, "is_big": True}],
        "billing": {"zip": "1", "city": None, "zone": "north"},
        "shipping": {"zip": "2", "city": None, "zone": None},
        "extra": {"cost": Decimal("1.50")},
        "due": date(2024, 3, 7),
    }
    derived = schema_of(registry, output)
    assert registry.subjects["out-value"] == [int.from_bytes(output[1:5])]
    assert (derived["name"], derived["namespace"], derived["doc"]) == ("Order", "shop", "An order.")
    assert all(field["default"] is None and field["type"][0] == "null" for field in derived["fields"][4:])


def test_untouched_fields_keep_their_union_branch(registry):
    schema = record({"n": ["int", "long"], "big": ["double", "long"], "s": "string"})
    untouched = b"\2\2" + b"\2" + encode("long", 2**53 + 1)
    assert run(registry, SHOUT + "\n- {name: b, test: n < big}", schema, untouched + b"\2a")[0][5:].startswith(
        untouched + b"\2A"
    )


def test_a_write_to_a_union_takes_the_branch_that_loses_nothing(registry):
    schema = record({"n": ["double", "int", "long"]})
    assert (
        consume(registry, run(registry, "- {name: a, field: n, set: 9007199254740993}", schema, b"\2\0")[0])["n"]
        == 2**53 + 1
    )


@pytest.mark.parametrize("ending", [b"", b"\2a\0", b"\4a"])
def test_a_datum_must_end_where_its_bytes_do(registry, ending):
    with pytest.raises(BadRecordError, match="does not match its Avro schema"):
        run(registry, SHOUT, SIMPLE, ending)
    assert "out-value" not in registry.subjects


@pytest.mark.parametrize("layout", ["nested", "flat"])
def test_the_output_is_valid_input(registry, layout):
    once = run(registry, MENDS, ORDER, AN_ORDER, TYPES)[0]
    again = processor("- {name: a, field: more, set: _quality.status}", {"more": "string"}, registry, layout=layout)
    order = consume(registry, again.process(once, output="second")[0])
    names = (
        ["_quality"]
        if layout == "nested"
        else [f"_quality_{part}" for part in ("status", "ruleset", "version", "results")]
    )
    assert (list(order)[5:], order["more"]) == (["due", "more", *names], "FAIL")


def test_a_second_result_can_stand_beside_the_first(registry):
    once = run(registry, SHOUT, SIMPLE, {"s": "a"})[0]
    twice = processor("- {name: b, test: false}", None, registry, result_field="dq").process(once, output="second")[0]
    assert [consume(registry, twice)[name]["status"] for name in ("_quality", "dq")] == ["PASS", "FAIL"]


def test_in_an_envelope_before_gets_nulls(registry):
    schema = avro_envelope({"s": "string", "notes": "string"})
    rules = SHOUT + "\n- {name: b, field: loud, set: upper(notes)}\n- {name: c, test: changed(s)}"
    rules = processor(rules, None, registry, truncates="drop")
    old, new = {"s": "b", "notes": "n"}, {"s": "a", "notes": PLACEHOLDER}
    output, outcome, labels = rules.process(publish(registry, schema, envelope(new, "u", old)), output="out")
    event = consume(registry, output)
    assert (statuses(outcome), labels.op) == (["PASS", "SKIP", "PASS"], "update")
    assert event["before"] == old | {"loud": None, "_quality": None}
    assert event["after"] | {"_quality": None} == new | {"s": "A", "loud": PLACEHOLDER, "_quality": None}

    deleted, outcome, labels = rules.process(publish(registry, schema, envelope(None, "d", old)), output="out")
    assert (deleted[:5], consume(registry, deleted)["before"]) == (output[:5], event["before"])
    assert (outcome, labels.op) == (None, "delete")
    assert rules.process(publish(registry, schema, envelope(None, "t")), output="out")[0] is None


def test_rules_that_read_no_field_still_run_on_an_envelope(registry):
    outcome = run(registry, "- {name: a, test: _op == 'insert'}", avro_envelope({"s": "string"}), envelope({"s": "a"}))[
        1
    ]
    assert statuses(outcome) == ["PASS"]


def test_a_flattened_delete_gets_a_null_result(registry):
    output = run(registry, SHOUT, record({"s": "string", "__deleted": "string"}), {"s": "a", "__deleted": "true"})[0]
    assert consume(registry, output) == {"s": "a", "__deleted": "true", "_quality": None}


def test_references_are_resolved_and_each_name_is_defined_once(registry):
    def refer(name):
        return {"name": name, "subject": name, "version": 1}

    registry.register("geo.Address", ADDRESS)
    registry.register("Customer", record({"home": "geo.Address"}, "Customer"), [refer("geo.Address")])
    order = record({"who": "Customer", "to": "geo.Address"})
    schema_id = registry.register("in-value", order, [refer("Customer"), refer("geo.Address")])
    rules = processor("- {name: a, field: to.zone, set: who.home.zip + '!'}", {"to.zone": "string"}, registry)
    order = consume(registry, rules.process(framed(schema_id, b"\0021\0\0022\0"), output="out")[0])
    assert (order["who"]["home"]["zone"], order["to"]["zone"]) == (None, "1!")


def test_a_schema_without_a_rule_set_is_registered_as_it_is(registry):
    rules = OneAtATime({"Invoice": ruleset(SHOUT)}, None, client_of(registry))
    output, outcome, labels = rules.process(value := publish(registry, SIMPLE, {"s": "a"}), output="out")
    assert (output, outcome, labels.ruleset, registry.subjects["out-value"]) == (value, None, None, [1])


def test_a_topic_may_hold_a_union_of_records(registry):
    schema = [record({"s": "string"}, "shop.Order"), record({"s": "string"}, "shop.Refund")]
    rules = OneAtATime({"Refund": ruleset(SHOUT)}, None, client_of(registry))
    order, refund = (rules.process(publish(registry, schema, data), output="out")[0] for data in (b"\0\2a", b"\2\2a"))
    assert (consume(registry, order), consume(registry, refund)["s"]) == ({"s": "a"}, "A")


def test_a_write_that_the_unions_record_cannot_hold_is_not_lost_silently(registry):
    schema = record({"pay": [record({"iban": "string"}, "Bank"), record({}, "Cash")]})
    with pytest.raises(BadRecordError, match="wrote iban, which Cash lacks"):
        run(registry, "- {name: a, field: pay.iban, set: {value: X}}", schema, b"\2")


def test_a_schema_that_is_no_record_has_no_place_for_a_result(registry):
    with pytest.raises(BadRecordError, match="not an object"):
        run(registry, SHOUT, {"type": "string"}, b"\2a")


@pytest.mark.parametrize(
    ("rules", "complaint"),
    [
        ("- {name: a, field: Unit Price, set: {value: X}}", "a name in Avro"),
        (
            "- {name: a, field: billing.x, set: true}\n- {name: b, field: shipping.x, set: {value: X}}",
            "one field of a type",
        ),
    ],
)
def test_a_new_field_that_avro_cannot_hold_is_refused(registry, rules, complaint):
    with pytest.raises(SetupError, match=complaint):
        run(registry, rules, ORDER, AN_ORDER)


def test_an_id_in_a_header_comes_before_the_prefix(registry):
    schema_id = registry.register("in-value", record({"n": "int", "s": "string"}))
    rules = processor(SHOUT, registry=registry)
    for named in (b"\1" + registry.guid(schema_id).bytes, framed(schema_id, b"")):
        message = PlainMessage(header_pairs=[("__value_schema_id", named)])
        assert consume(registry, rules.process(b"\0\x0aabcde", message, "out")[0])["s"] == "ABCDE"
    with pytest.raises(BadRecordError, match="neither a schema id nor a GUID"):
        rules.process(b"\0\0", PlainMessage(header_pairs=[("__value_schema_id", b"\7")]))


def test_json_schema_framing_is_read_and_written_as_plain_json(registry):
    value = framed(registry.register("in-value", {"title": "Order"}, schema_type="JSON"), b'{"s":"a"}')
    for rules in (OneAtATime({"Order": ruleset(SHOUT)}, None, client_of(registry)), processor(SHOUT)):
        assert loads(rules.process(value, output="out")[0])["s"] == "A"


def test_the_format_can_be_fixed(registry):
    with pytest.raises(BadRecordError, match="format: json"):
        run(registry, SHOUT, SIMPLE, {"s": "a"}, format="json")
    with pytest.raises(BadRecordError, match="format: avro"):
        processor(SHOUT, None, registry, format="avro").process(b"{}")
    with pytest.raises(SetupError, match="needs a schema registry"):
        processor(SHOUT, format="avro")


def test_an_outage_holds_the_record_and_then_it_goes_through(registry):
    rules, value = processor(SHOUT, registry=registry), publish(registry, SIMPLE, {"s": "a"})
    for output in ("first", "second"):
        registry.is_down = True
        with pytest.raises(OutageError, match=registry.url):
            rules.process(value, output=output)
        registry.is_down = False
        assert consume(registry, rules.process(value, output=output)[0])["s"] == "A"
    registry.requests.clear()
    rules.process(value, output="first")
    assert registry.requests == []


def test_new_rules_may_add_or_drop_a_field_but_not_retype_one(registry, java):
    def adding(**types):
        values = {"int": "len(s)", "string": "upper(s)"}
        rules = (f"- {{name: {name}, field: {name}, set: {values[of]}}}" for name, of in types.items())
        return processor("\n".join(rules), types, registry)

    (running := adding(a="int")).process(value := publish(registry, SIMPLE, {"s": "x"}), output="out")
    for successor in (adding(a="int", b="string"), adding(b="string")):
        successor.take_over(running)
        running = successor
    assert len(registry.subjects["out-value"]) == 3
    with pytest.raises(SetupError, match=r"out-value \(HTTP 409\)"):
        adding(b="int").take_over(running)
    with pytest.raises(OutageError, match=r"out-value \(HTTP 409\)"):
        adding(b="int").process(value, output="out")


def test_java_reads_the_output(registry, java):
    change = envelope({"s": "a"}, "u", {"s": "b"})
    outputs = [
        processor(rules, TYPES, registry, layout=layout).process(publish(registry, *source), output=f"{layout}{n}")[0]
        for layout in ("nested", "flat")
        for n, (rules, *source) in enumerate(
            [(MENDS, ORDER, AN_ORDER), (SHOUT, avro_envelope({"s": "string"}), change)]
        )
    ]
    lines = "".join(f"{json.dumps(schema_of(registry, output))}\t{output[5:].hex()}\n" for output in outputs)
    call = java_command(classpath(AVRO), Path(__file__).with_name("ReadAvro.java"), heap="128m")
    done = subprocess.run(call, input=lines, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    for output, line in zip(outputs, done.stdout.splitlines(), strict=True):
        expected = consume(registry, output)
        assert json.loads(line) == expected | ({"extra": {"cost": "\0\x96"}, "due": 19789} if "due" in expected else {})


def test_a_container_files_block_becomes_json():
    schema = record({"s": "string", "total": {"type": "bytes", "logicalType": "decimal", "precision": 5, "scale": 2}})
    rules = processor(SHOUT + "\n- {name: n, field: n, set: total * 2}")
    datum = encode(schema, {"s": "a", "total": Decimal("1.10")})
    assert [item.value[:32] for item in rules.process_block(schema, datum * 2, 2)] == [
        b'{"s":"A","total":1.10,"n":2.20,"'
    ] * 2
    assert [bool(item.error) for item in rules.process_block(schema, datum + datum[:-1], 3)] == [False, True, True]


def test_an_envelope_in_a_container_file_gives_what_json_gives():
    rules, schema = processor(SHOUT), avro_envelope({"s": "string"})
    event = envelope({"s": "a"}, "u", {"s": "b"}) | {"source": {"table": "orders"}}
    assert rules.process_block(schema, encode(schema, event), 1)[0].value == rules.process(compact(event))[0]
