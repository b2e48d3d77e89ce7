import json

import pytest

from rulestream.errors import BadRecordError, SetupError
from tests.engine.support import compact, connect, envelope, loads, processor, ruleset, statuses, struct
from tests.support.engine import OneAtATime

SHOUT = "- {name: shout, field: s, set: upper(s)}"


def decimal(scale):
    return {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": str(scale)}}


def fields(schema):
    return {member["field"]: member for member in schema["fields"]}


def test_the_result_and_new_fields_go_into_schema_and_payload():
    row = struct({"s": "string"}, "shop.orders.Value")
    schema = struct({"before": row, "after": row, "source": struct({}), "op": "string"}, "shop.orders.Envelope")
    rules = processor(
        "- {name: a, field: geo.zone, set: upper(s)}\n- {name: b, field: cost, set: 1.5}",
        {"cost": "decimal(6,2)"},
        layout="flat",
    )
    output = loads(rules.process(connect(schema, envelope({"s": "a"}, "u", {"s": "b"})))[0])
    names = ["s", "geo", "cost", "_quality_status", "_quality_ruleset", "_quality_version", "_quality_results"]
    assert list(output) == ["schema", "payload"]
    assert list(output["payload"]["after"]) == names
    assert (output["payload"]["after"]["cost"], output["payload"]["before"]) == ("AJY=", {"s": "b"})
    for side in ("before", "after"):
        members = fields(fields(output["schema"])[side])
        assert list(members) == names
        assert all(member["optional"] for member in members.values())
        assert members["cost"]["parameters"] == {"scale": "2", "connect.decimal.precision": "6"}
        assert list(fields(members["geo"])) == ["zone"]
    assert loads(rules.process(connect(schema, envelope(None, "d", {"s": "b"})))[0])["schema"] == output["schema"]


def test_each_record_is_read_by_its_own_schema():
    rules = processor("- {name: a, field: seen, set: text(n)}")
    for scale, expected in [(2, "10123.45"), (4, "101.2345"), (2, "10123.45")] * 2:
        output = rules.process(connect(struct({"n": decimal(scale)}, "same"), {"n": "D3J5"}))[0]
        assert loads(output)["payload"]["seen"] == expected


def test_a_dropped_column_needs_no_restart():
    rules = processor("- {name: a, field: n, test: n != null, fix: 0}")
    assert loads(rules.process(connect(struct({"n": "int32"}), {"n": None}))[0])["payload"]["n"] == 0
    assert list(loads(rules.process(connect(struct({"s": "string"}), {"s": "a"}))[0])["payload"]) == ["s", "_quality"]


def test_a_numeric_decimal_stays_a_number():
    output = processor("- {name: a, field: n, set: -n}").process(connect(struct({"n": decimal(2)}), {"n": 1.5}))[0]
    assert b'"payload":{"n":-1.50,' in output


def test_a_default_is_never_applied():
    schema = struct({"s": {"type": "string", "default": "N"}})
    output, outcome, _ = processor("- {name: a, test: s != null}").process(connect(schema, {"s": None}))
    assert (loads(output)["payload"]["s"], statuses(outcome)) == (None, ["FAIL"])


def test_values_within_arrays_maps_and_structs_are_true_and_writable():
    schema = struct(
        {
            "list": {"type": "array", "items": decimal(2) | {"optional": True}},
            "named": {"type": "map", "keys": {"type": "string"}, "values": decimal(2)},
            "numbered": {"type": "map", "keys": {"type": "int16"}, "values": decimal(2)},
            "point": struct({"x": "double", "wkb": "bytes"}),
        }
    )
    rules = """
        - {name: a, each: "list[*]", set: abs(_item)}
        - {name: b, field: named.twice, set: named.once * 2}
        - {name: c, field: numbered, set: "[[pair[0] + 1, -pair[1]] for pair in numbered]"}
        - {name: d, field: point.x, set: len(text(point.wkb)) / 8}
    """
    row = {"list": [None, "72Y="], "named": {"once": "AQ=="}, "numbered": [[1, "72Y="]], "point": {"wkb": "AQ=="}}
    output = loads(processor(rules).process(connect(schema, row))[0])["payload"]
    assert output.pop("_quality")["status"] == "PASS"
    assert output == {
        "list": [None, "EJo="],
        "named": {"once": "AQ==", "twice": "Ag=="},
        "numbered": [[2, "EJo="]],
        "point": {"wkb": "AQ==", "x": 0.5},
    }


def test_types_can_say_what_a_text_column_holds():
    rules = processor("- {name: a, field: n, set: n * 2}", {"n": {"type": "decimal", "encoding": "string"}})
    assert loads(rules.process(connect(struct({"n": "string"}), {"n": "1.25"}))[0])["payload"]["n"] == "2.50"
    assert "NAN is not a finite" in str(rules.process(connect(struct({"n": "string"}), {"n": "NAN"}))[0])


def test_any_layout_of_the_document_is_recognised():
    rules, document = processor(SHOUT), {"schema": struct({"s": "string"}), "payload": {"s": "a"}}
    spellings = [compact(document), json.dumps(document, indent=1).encode(), compact(dict(reversed(document.items())))]
    assert len({compact(loads(rules.process(data)[0])) for data in spellings * 2}) == 1


@pytest.mark.parametrize(
    ("ending", "reason"),
    [(b'{"s":1,"s":2}}', "twice"), (b'{},"payload":{}}', "twice"), (b"{}]", "JSON"), (b"1}", "object")],
)
def test_a_known_schema_lets_no_bad_payload_by(ending, reason):
    rules = processor(SHOUT)
    rules.process(good := connect(struct({"s": "string"}), {}))
    with pytest.raises(BadRecordError, match=reason):
        rules.process(good[:-3] + ending)


def test_a_null_schema_or_payload_stays_null():
    rules = processor(SHOUT)
    output = loads(rules.process(connect(None, {"s": "a"}))[0])
    assert (output["schema"], output["payload"]["s"]) == (None, "A")
    assert rules.process(connect(None, None))[:2] == (connect(None, None), None)


def test_the_format_can_be_fixed():
    assert "_quality" in loads(processor(SHOUT, format="json").process(connect(struct({}), {}))[0])
    with pytest.raises(BadRecordError, match="format: connect"):
        processor(SHOUT, format="connect").process(b'{"s":"a"}')


def test_a_broken_schema_is_a_bad_record():
    with pytest.raises(BadRecordError, match="`schema` is not"):
        processor(SHOUT).process(connect(struct({"s": "varchar"}), {}))


def test_a_payload_that_is_a_map_does_not_slip_by_unchecked():
    schema = {"type": "map", "keys": {"type": "string"}, "values": {"type": "string"}}
    with pytest.raises(BadRecordError, match="no place for a result"):
        processor(SHOUT).process(connect(schema, {"s": "a"}))


def test_a_schema_without_a_rule_set_keeps_its_bytes():
    data = connect(struct({"s": "string"}, "shop.public.stock.Value"), {"s": "a"})
    assert OneAtATime({"orders": ruleset(SHOUT)}).process(data)[:2] == (data, None)
    assert OneAtATime({"stock": ruleset(SHOUT)}).process(data)[2].status == "PASS"


def test_new_rules_are_tried_on_the_schemas_seen_so_far():
    (running := processor(SHOUT)).process(connect(struct({"s": "string"}), {"s": "a"}))
    with pytest.raises(SetupError, match="under `types`"):
        processor("- {name: a, field: n, set: len(s)}").take_over(running)


def test_each_schema_is_shown_once_before_it_grows():
    shown = []
    rules = OneAtATime(
        ruleset("- {name: a, field: loud, set: upper(s)}"),
        on_schema=lambda _, shape, name: shown.append((name, shape.column(("loud",)))),
    )
    for text in "ab":
        rules.process(connect(struct({"s": "string"}, "Order"), {"s": text}))
    assert shown == [("Order", None)]


def test_an_array_of_unconstrained_numerics_has_a_scale_for_each():
    variable = struct({"scale": "int32", "value": "bytes"}, "io.debezium.data.VariableScaleDecimal", optional=True)
    row = {"rates": [{"scale": 4, "value": "Klo="}, None, {"scale": -1, "value": "AQ=="}]}
    data = connect(struct({"rates": {"type": "array", "items": variable}}), row)
    assert statuses(processor("- {name: a, test: 'rates == [1.0842, null, 10]'}").process(data)[1]) == ["PASS"]
