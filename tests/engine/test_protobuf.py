"""Protobuf through the engine. tests/conformance/fields/protobuf.toml has each type's values."""

import json
import random
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest
from google.protobuf.unknown_fields import UnknownFieldSet

from rulestream.codecs.messages import PlainMessage
from rulestream.codecs.options import RecordOptions
from rulestream.engine.reader import RecordReader
from rulestream.errors import BadRecordError, OutageError, SetupError
from rulestream.rules.lint import lint
from rulestream.rules.loader import load_ruleset
from rulestream.tools.lint import context_from_file
from tests.engine.support import PLACEHOLDER, client_of, processor, ruleset, statuses
from tests.support.engine import OneAtATime, read
from tests.support.protobuf import as_descriptor, compiled, consume, file_of, proto, publish, registered_text

SHOUT = "- {name: shout, field: s, set: upper(s)}"
KNOWN = "- {name: known, field: s, test: \"s == 'a'\", message: '{s} is unknown'}"
SIMPLE = proto("message Order { string s = 1; int32 n = 2; }")
ENVELOPE = proto("""
message Envelope {
  Value before = 1; Value after = 2; Source source = 3; string op = 4;
  message Value { int32 id = 1; optional string s = 2; string email = 3; }
  message Source { string table = 1; }
}""")
UNKNOWN = b"\xf8\x06\x2a\xf2\x06\x02hi"  # the fields 111 and 110
both_forms = pytest.mark.parametrize("form", [lambda text, *_: text, as_descriptor], ids=["text", "base64"])


def run(registry, rules, text=SIMPLE, fields=None, types=None, **options):
    value = publish(registry, text, compiled(text)(**fields or {"s": "a"}))
    return consume(registry, processor(rules, types, registry, **options).process(value, output="out")[0])


def numbers(registry, value):
    return {field.name: field.number for field in file_of(registered_text(registry, value)).message_type[0].field}


def protecting(tmp_path, registry, protect):
    file = tmp_path / "rules.yaml"
    file.write_text(f"ruleset: test\nprotect: {protect}\nstages: [{{rules: [{{name: r, test: 'true'}}]}}]")
    return OneAtATime(load_ruleset(file), None, client_of(registry))


def test_a_record_that_no_rule_changed_keeps_its_bytes_and_gains_the_result(registry):
    odd = b"\x10\x81\x00" + UNKNOWN + b"\x0a\x01b"  # out of order, and a longer number than need be
    output = processor(KNOWN, registry=registry).process(publish(registry, SIMPLE, odd), output="out")[0]
    assert output[6:].startswith(odd)
    result = consume(registry, output)._quality
    assert (result.status, result.ruleset) == ("FAIL", "test")
    [entry] = result.results
    assert (entry.rule, entry.path, entry.status, entry.message) == ("known", "$.s", "FAIL", "b is unknown")
    assert not entry.HasField("error")


@pytest.mark.parametrize("layout", ["nested", "flat"])
@pytest.mark.parametrize("results", ["all", "violations", "none"])
def test_the_result_is_the_one_that_json_gets(registry, layout, results):
    rules = f"""
    {KNOWN}
    {SHOUT}
    - {{name: quiet, test: 'true'}}
    - {{name: broken, test: 1 / n > 0}}
    - {{name: trial, test: 'false', mode: shadow, message: '{"é" * 200}'}}
    - {{name: either, until_pass: [{{name: one, test: 'false'}}, {{name: other, test: 'true'}}]}}
    """
    options = RecordOptions(layout=layout, results=results)
    engine, reader = (
        OneAtATime(ruleset(rules), options, client_of(registry)),
        RecordReader(options, client_of(registry)),
    )
    outputs = [engine.process(value)[0] for value in (publish(registry, SIMPLE, b"\x0a\x01b"), b'{"s":"b","n":0}')]
    ours, theirs = (read(reader, output) for output in outputs)
    assert (ours.row, ours.result) == (theirs.row, theirs.result)
    assert len(ours.result.entries) == {"all": 8, "violations": 4, "none": 0}[results]


@both_forms
def test_new_fields_of_every_type(registry, form):
    sets = {
        "text": "_item.s",
        "flag": "false",
        "small": "0",
        "large": "2 * 4000000000",
        "ratio": "0.5",
        "price": "1.5",
        "day": "date('2024-02-29')",
        "clock": "time('10:20:30.5')",
        "at": "timestamp('1969-12-31T23:59:59.5Z')",
        "inner.note": "_item.s",
        "never": "null if s == 'a' else s",
    }
    types = {"small": "int", "large": "long", "ratio": "double", "price": "decimal(9,2)", "clock": "time"}
    rules = json.dumps([{"name": f"r{n}", "field": name, "set": each} for n, (name, each) in enumerate(sets.items())])
    engine = processor(rules, types | {"never": "string", "text": "string", "inner.note": "string"}, registry)
    output = engine.process(publish(registry, form(SIMPLE), b"\x0a\x01a"), output="out")[0]
    assert read(RecordReader(None, client_of(registry)), output).row == {
        "s": "a",
        "n": 0,
        "text": "a",
        "flag": False,
        "small": 0,
        "large": 8000000000,
        "ratio": Decimal("0.5"),
        "price": Decimal("1.50"),
        "day": date(2024, 2, 29),
        "clock": time(10, 20, 30, 500000),
        "never": None,
        "at": datetime(1969, 12, 31, 23, 59, 59, 500000, UTC),
        "inner": {"note": "a"},
    }
    order = consume(registry, output)
    assert (order.price.value, order.price.scale, order.price.precision) == (b"\0\x96", 2, 3)
    assert (order.at.seconds, order.at.nanos) == (-1, 500_000_000)


@both_forms
def test_new_numbers_stay_the_same_as_the_input_and_the_rules_change(registry, form):
    add = "- {{name: {0}, field: {0}, set: upper(s)}}\n".format
    later = proto("message Order { string s = 1; bool more = 3; reserved 2, 10 to max; reserved 'x'; }")
    first = processor(add("x"), registry=registry).process(publish(registry, SIMPLE, b""), output="out")[0]
    second = processor(add("w") + add("x"), registry=registry).process(
        publish(registry, form(later), b""), output="out"
    )[0]
    # Stored records depend on these.
    fixed = {"x": 278_879_363, "_quality": 250_661_741}
    assert {name: numbers(registry, first)[name] for name in fixed} == fixed
    assert {name: numbers(registry, second)[name] for name in fixed} == fixed
    assert consume(registry, second).HasField("x")


@pytest.mark.parametrize("first", ["nested", "flat"])
@pytest.mark.parametrize("second", ["nested", "flat"])
def test_a_second_pipeline_reads_the_first_result_and_replaces_it(registry, first, second):
    middle = processor(KNOWN, registry=registry, layout=first).process(publish(registry, SIMPLE, b""), output="mid")[0]
    status = "_quality.status" if first == "nested" else "_quality_status"
    rules = processor(f"- {{name: was-bad, test: \"{status} == 'FAIL'\"}}", registry=registry, layout=second)
    output = rules.process(middle, output="out")[0]
    record = read(RecordReader(None, client_of(registry)), output)
    assert (record.row, [entry.rule for entry in record.result.entries]) == ({"s": "", "n": 0}, ["was-bad"])
    assert (record.result.status, len(UnknownFieldSet(consume(registry, output)))) == ("PASS", 0)


def test_a_result_that_came_back_as_an_unknown_field_is_replaced(registry):
    rules = processor(KNOWN, registry=registry)
    once = rules.process(publish(registry, SIMPLE, b"\x0a\x01a"), output="out")[0]
    assert rules.process(publish(registry, SIMPLE, once[6:]), output="out")[0] == once


def test_a_oneof_is_never_erased_unasked(registry):
    text = proto("message Order { oneof paid { string card = 1; int32 voucher = 2; } }")
    assert (
        run(registry, "- {name: r, test: card is null and voucher == 0}", text, {"voucher": 0})._quality.status
        == "PASS"
    )
    to_card = "- {name: r, field: card, set: \"'x'\"}"
    with pytest.raises(BadRecordError, match="wrote card, which would erase voucher"):
        run(registry, to_card, text, {"voucher": 7})
    order = run(registry, to_card + "\n- {name: c, field: voucher, set: 'null'}", text, {"voucher": 7})
    assert (order.WhichOneof("paid"), order.card) == ("card", "x")


def test_writes_within_lists_and_maps_leave_their_neighbours_alone(registry):
    text = proto("""message Order {
      repeated Line lines = 1; map<string, Line> by_name = 2; repeated google.protobuf.Timestamp seen = 3;
      message Line { string s = 1; }
    }""")
    order = compiled(text)(lines=[{"s": "a"}, {"s": "B"}], seen=[{"seconds": 5, "nanos": 1}, {"nanos": 1}])
    for line in (order.lines[0], order.by_name["k"], order.by_name["other"]):
        line.MergeFromString(b"\x0a\x01a" + UNKNOWN)
    rules = """
    - {name: a, each: 'lines[*]', field: s, set: upper(s)}
    - {name: b, field: by_name.k.s, set: upper(by_name.k.s)}
    - {name: c, each: 'lines[*]', field: size, set: len(s)}
    - {name: d, each: 'seen[*]', when: _index == 0, set: "timestamp('1970-01-01T00:00:09Z')"}
    """
    output = processor(rules, {"lines[*].size": "int"}, registry).process(publish(registry, text, order))[0]
    after = consume(registry, output)
    assert [(line.s, line.size) for line in after.lines] == [("A", 1), ("B", 1)]
    assert {name: line.s for name, line in after.by_name.items()} == {"k": "A", "other": "a"}
    assert all(len(UnknownFieldSet(line)) == 2 for line in (after.lines[0], *after.by_name.values()))
    assert [(each.seconds, each.nanos) for each in after.seen] == [(9, 0), (0, 1)]


def test_proto2_has_required_fields_defaults_and_extensions(registry):
    text = proto(
        """message Order { required string s = 1; optional int32 n = 2 [default = 5]; extensions 100 to max; }
        extend Order { optional int32 extra = 111; }""",
        "proto2",
    )
    rules = processor(f"{SHOUT}\n- {{name: unset, test: n is null}}", registry=registry)
    output, outcome, _ = rules.process(publish(registry, text, b"\x0a\x01a" + UNKNOWN), output="out")
    assert statuses(outcome) == ["PASS", "PASS"]
    assert output[6:].startswith(b"\x0a\x01A")
    assert all(part in output for part in (UNKNOWN[:3], UNKNOWN[3:]))
    assert consume(registry, output)._quality.status == "PASS"
    for data, reason in ((b"", "lacks the required field s"), (b"\x0a\x01\xff", "not UTF-8")):
        with pytest.raises(BadRecordError, match=reason):
            rules.process(publish(registry, text, data))


def test_editions_give_new_fields_presence(registry):
    text = 'edition = "2023"; package shop; option features.field_presence = IMPLICIT; message Order { string s = 1; }'
    assert run(registry, "- {name: r, field: ok, set: 'false'}", text).HasField("ok")


@pytest.mark.parametrize(
    ("name", "indexes"), [("Order", b"\2\2"), ("Order.Part", b"\4\2\0"), ("Order.Other", b"\4\2\2")]
)
def test_message_indexes_choose_the_message_and_its_subject(registry, name, indexes):
    text = proto("""message First {}
    message Order {
      string s = 1; map<int32, int32> m = 2; message Part { string s = 1; } message Other { string s = 1; }
    }""")
    rules = processor(SHOUT, registry=registry, subject_strategy="topic_record")
    output = rules.process(publish(registry, text, b"\x0a\x01a", indexes), output="out")[0]
    assert consume(registry, output, name, indexes).s == "A"
    assert set(registry.subjects) == {"in-value", f"out-shop.{name}"}


def test_the_id_and_the_indexes_may_be_in_a_header(registry):
    text = proto("message First {} message Order { string s = 1; }")
    framed = publish(registry, text, b"", b"\2\2")
    message = PlainMessage(None, b"\x0a\x01k", [("__value_schema_id", framed), ("__key_schema_id", framed)], "in")
    rules = processor("- {name: r, field: s, set: s + _key.s}", registry=registry)
    output, _, labels = rules.process(b"\x0a\x01a", message, "out")
    assert consume(registry, output, indexes=b"\2\2").s == "ak"
    assert not labels.keeps_schema_header


@both_forms
def test_imports_come_from_references_which_the_output_keeps(registry, form):
    money = proto("message Money { int32 cents = 1; }")
    address = proto('import "base/money.proto"; message Address { string s = 1; Money toll = 2; }')
    text = proto('import "address.proto"; message Order { Address to = 1; }')
    imports, references = (("base/money.proto", money), ("address.proto", address)), []
    order = compiled(text, imports=imports)(to={"s": "a"})
    for number, (name, source) in enumerate((*imports, ("main.proto", text))):
        value = publish(registry, form(source, imports[:number]), order, subject=name, references=references)
        references = [{"name": name, "subject": name, "version": 1}]
    rules = processor("- {name: r, field: to.s, set: upper(to.s)}", registry=registry)
    output = rules.process(value, output="out")[0]
    assert consume(registry, output, imports=imports).to.s == "A"
    assert [each["name"] for each in registry.schemas[registry.subjects["out-value"][0]]["references"]] == [
        "address.proto"
    ]
    with pytest.raises(SetupError, match=r"to\.new cannot be written: shop\.Address is imported from address\.proto"):
        processor("- {name: r, field: to.new, set: upper(to.s)}", registry=registry).process(value)


def test_a_map_entry_as_confluent_prints_it_is_a_map(registry):
    text = proto("""message Order {
      repeated MEntry m = 1; message MEntry { option map_entry = true; string key = 1; int32 value = 2; }
    }""")
    value = publish(registry, text, b"\x0a\x05\x0a\x01k\x10\x07")
    output = processor("- {name: r, test: m.k == 7}", registry=registry).process(value, output="out")[0]
    record = read(RecordReader(None, client_of(registry)), output)
    assert (record.row, record.result.status) == ({"m": {"k": 7}}, "PASS")
    assert "option map_entry = true;" in registered_text(registry, output)


def test_the_text_of_a_schema_keeps_its_comments_and_options(registry):
    body = "message Order {\r\n\t/* größe } */\tstring s = 1 [deprecated = true];\treserved 2 to max; // é\r\n\t}// end"
    rules = processor("- {name: r, field: at, set: now()}", registry=registry)
    output = rules.process(publish(registry, proto(body), b""), output="out")[0]
    text = registered_text(registry, output)
    assert [
        part for part in ("/* größe } */\tstring s = 1 [deprecated = true];", "// é", "}// end") if part not in text
    ] == []
    assert consume(registry, output).at.seconds > 0


@pytest.mark.parametrize(
    ("text", "references", "reason"),
    [
        ("message Order { strin s = 1; }", (), 'line 1:17: .*"strin"|Expected "required"'),
        (proto('import "gone.proto"; message Order {}'), (), "gone.proto"),
        (SIMPLE, [{"name": "../up.proto", "subject": "other", "version": 1}], "not named as a file within a folder"),
        ("AAAA", (), "neither .proto text nor a descriptor"),
    ],
)
def test_an_invalid_schema_is_a_setup_error(registry, text, references, reason):
    registry.register("other", SIMPLE, schema_type="PROTOBUF")
    with pytest.raises(SetupError, match=f"not a valid Protobuf schema: .*({reason})"):
        processor(SHOUT, registry=registry).process(publish(registry, text, b"", references=references))


def test_an_outage_while_fetching_references_is_retried(registry):
    registry.register("other", proto("message Other {}"), schema_type="PROTOBUF")
    value = publish(registry, SIMPLE, b"", references=[{"name": "other.proto", "subject": "other", "version": 1}])
    client = client_of(registry)
    client.schema(int.from_bytes(value[1:5]))
    rules, registry.is_down = OneAtATime(ruleset(SHOUT), None, client), True
    with pytest.raises(OutageError):
        rules.process(value)
    registry.is_down = False
    assert rules.process(value)[1].status == "PASS"


@pytest.mark.parametrize("data", [b"\x0a\x05a", b"\x0a\x01\xff", b"\x0f"])
def test_bytes_that_are_no_such_message_are_a_bad_record(registry, data):
    with pytest.raises(BadRecordError, match="does not match its Protobuf schema"):
        processor(SHOUT, registry=registry).process(publish(registry, SIMPLE, data))


def test_the_format_can_be_fixed(registry):
    assert run(registry, SHOUT, format="protobuf").s == "A"
    with pytest.raises(BadRecordError, match="it is Protobuf, but the pipeline has `format: avro`"):
        run(registry, SHOUT, format="avro")
    with pytest.raises(BadRecordError, match="no schema id, which `format: protobuf` needs"):
        processor(SHOUT, registry=registry, format="protobuf").process(b"{}")


def test_new_rules_are_tried_on_the_messages_that_have_come(registry):
    old = processor(SHOUT, registry=registry)
    old.process(publish(registry, SIMPLE, b""), output="out")
    with pytest.raises(SetupError, match="types"):
        processor("- {name: r, field: twice, set: n * 2}", registry=registry).take_over(old)
    processor("- {name: r, field: twice, set: s + s + upper(s)}", {"twice": "string"}, registry).take_over(old)
    assert len(registry.subjects["out-value"]) == 2


def test_change_records(registry):
    envelope = compiled(ENVELOPE, "Envelope")
    rules = processor(f"{SHOUT}\n- {{name: moved, test: changed(id)}}", registry=registry)

    def process(**fields):
        value = publish(registry, ENVELOPE, envelope(**fields, source={"table": "orders"}))
        output, outcome, labels = rules.process(value, output="out")
        return consume(registry, output, "Envelope"), outcome and statuses(outcome), labels.op

    update, found, op = process(op="u", before={"id": 1, "s": "a"}, after={"id": 1, "s": "b"})
    assert (found, op, update.before.s, update.after.s) == (["PASS", "FAIL"], "update", "a", "B")
    assert (update.after._quality.status, update.before.HasField("_quality")) == ("FAIL", False)
    toasted, found, _ = process(op="u", before={"id": 1}, after={"id": 2, "s": PLACEHOLDER})
    assert (found, toasted.after.s) == (["SKIP", "PASS"], PLACEHOLDER)
    delete, found, op = process(op="d", before={"id": 1, "s": "a"})
    assert (found, op, delete.before.s, delete.HasField("after")) == (None, "delete", "a", False)


def test_protect_reaches_every_row_of_a_change(registry, tmp_path):
    rules = protecting(tmp_path, registry, "{email: {last: 2}, s: remove}")
    row = {"id": 1, "s": "secret", "email": "secret.org"}
    for fields in ({"op": "u", "before": row, "after": row}, {"op": "d", "before": row}):
        output = rules.process(publish(registry, ENVELOPE, compiled(ENVELOPE, "Envelope")(**fields)), output="out")[0]
        before = consume(registry, output, "Envelope").before
        assert (b"secret" in output, before.email, before.HasField("s"), before.id) == (False, "********rg", False, 1)


def test_protect_in_lists_maps_json_values_and_required_fields(registry, tmp_path):
    text = proto(
        """message Order {
          required string s = 1; repeated string tags = 2; map<int32, Order> more = 3;
          optional google.protobuf.Struct j = 4;
        }""",
        "proto2",
    )
    order = compiled(text)(s="secret", tags=["secret"], more={7: {"s": "secret"}}, j={"a": [{"s": "secret"}], "b": 1})
    rules = protecting(tmp_path, registry, "{$..s: remove, 'tags[*]': {last: 1}}")
    output = rules.process(publish(registry, text, order), output="out")[0]
    after = consume(registry, output)
    assert (b"secret" in output, after.IsInitialized(), after.tags, after.j["b"]) == (False, True, ["*****t"], 1)


WIDE = proto("""message Order {
  double a = 1; float b = 2; sint64 c = 3; fixed64 d = 4; bytes e = 5; optional bool f = 6; Kind g = 7; string s = 8;
  repeated Order children = 9; map<sint32, Order> by_number = 10; repeated float scores = 11; Order next = 12;
  oneof either { string left = 13; Order right = 14; }
  google.protobuf.Timestamp at = 15; confluent.type.Decimal price = 16; google.protobuf.StringValue note = 17;
  enum Kind { NONE = 0; SOME = 1; }
}""")


def random_order(chance, depth=0):
    makers = {
        "a": lambda: chance.choice([-0.0, float("nan"), float("inf"), chance.random()]),
        "b": chance.random,
        "c": lambda: chance.randint(-(2**63), 2**63 - 1),
        "d": lambda: chance.getrandbits(64),
        "e": lambda: chance.randbytes(3),
        "f": lambda: chance.random() < 0.5,
        "g": lambda: chance.randrange(4),
        "s": lambda: chance.choice(["a", "B", "ß"]),
        "scores": lambda: [chance.random(), float("nan")],
        "at": lambda: {"seconds": chance.getrandbits(40), "nanos": chance.randrange(10**9)},
        "price": lambda: {"value": b"\0\0" + chance.randbytes(2), "scale": chance.randint(-3, 3), "precision": 20},
        "note": lambda: {"value": chance.choice(["", "x"])},
    }
    if depth < 2:
        makers |= {
            "children": lambda: [random_order(chance, depth + 1) for _ in range(2)],
            "by_number": lambda: {chance.randint(-3, 3): random_order(chance, depth + 1)},
            "next": lambda: random_order(chance, depth + 1),
            chance.choice(["left", "right"]): dict,
        }
    fields = {name: make() for name, make in makers.items() if chance.random() < 0.6}
    order = compiled(WIDE)(**fields | ({"left": "l"} if "left" in fields else {}))
    order.MergeFromString(UNKNOWN * chance.randrange(2))
    return order


@pytest.mark.parametrize("seed", range(3))
def test_whatever_no_rule_wrote_is_unchanged(registry, seed):
    """The rules read everything, and the expected message is made with the library alone."""
    rules = """
    - {name: look, test: len(text(_root)) > 0}
    - {name: top, field: s, set: upper(s)}
    - {name: inner, each: 'children[*]', field: s, set: upper(s)}
    - {name: deep, when: next.next is not null, field: next.next.note, set: "'n'"}
    """
    chance, engine = random.Random(seed), processor(rules, registry=registry, results="none")
    for _ in range(100):
        order = random_order(chance)
        output = engine.process(publish(registry, WIDE, order), output="out")[0]
        for each in (order, *order.children):
            each.s = each.s.upper()
        if order.next.HasField("next"):
            order.next.next.note.value = "n"
        after = consume(registry, output)
        after.ClearField("_quality")
        assert after.SerializeToString(deterministic=True) == order.SerializeToString(deterministic=True)


def test_lint_takes_the_fields_of_a_proto_file_and_its_imports(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/address.proto").write_text(proto("message Address { string city = 1; }"))
    text = proto(
        'import "shop/address.proto"; message Line { int32 n = 1; } message Order { Address to = 1; Line l = 2; }'
    )
    (file := tmp_path / "shop/order.proto").write_text(text.replace("; message", ";\nmessage"), "utf-8-sig")
    rules = ruleset("- {name: r, test: to.cty == 'Leeds' and l.n > 0}")
    [warning] = lint(rules, context_from_file(rules, file))
    assert "city" in warning.diagnostic.message
