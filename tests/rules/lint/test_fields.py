import logging

import pytest

from rulestream.codecs.avro.schema import AvroSchema
from rulestream.codecs.types import RecordShape
from rulestream.rules.lint import LintContext, lint, log_schema_warnings
from tests.engine.support import connect, record, struct
from tests.support.engine import OneAtATime
from tests.tools.support import ruleset

ORDER = record(
    {
        "id": "long",
        "status": "string",
        "note": ["null", "string"],
        "paid": "boolean",
        "size": {"type": "enum", "name": "Size", "symbols": ["S", "L"]},
        "total": {"type": "bytes", "logicalType": "decimal", "precision": 8, "scale": 2},
        "day": {"type": "int", "logicalType": "date"},
        "either": ["string", "long"],
        "attrs": {"type": "map", "values": "string"},
        "items": {"type": "array", "items": record({"sku": "string", "qty": "int"}, "Item")},
    }
)
LOOKUPS = "lookups: {shops: {values: {1: {name: A}}}}"


def warnings_for(rules, head=LOOKUPS, **context):
    shape = RecordShape(AvroSchema(ORDER).root)
    return [
        (found.check, found.diagnostic.message) for found in lint(ruleset(rules, head), LintContext(shape, **context))
    ]


@pytest.mark.parametrize(
    ("rule", "check", "words"),
    [
        ("test: stauts == 'A'", "unknown-field", "the schema has no field stauts; did you mean status?"),
        ("test: _before.stauts == 'A'", "unknown-field", "did you mean status?"),
        ("test: _vaule > 0", "unknown-field", "did you mean _value?"),
        ("test: all(i.qyt > 0 for i in items)", "unknown-field", "no field items[*].qyt; did you mean qty?"),
        ("each: 'itmes[*]', test: qty > 0", "unknown-field", "no field itmes; did you mean items?"),
        ("each: 'items[*]', test: total > 0", "unknown-field", "write _root.total"),
        ("each: 'status[*]', test: 'true'", "unknown-field", "the kind of status is text"),
        ("test: items.qty > 0", "unknown-field", "items is a list"),
        ("field: totl, test: total > 0", "unknown-field", "did you mean total?"),
        ("field: stauts, set: upper(_value)", "unknown-field", "did you mean status?"),
        ("test: \"lookup('shops', id).nmae == 'A'\"", "unknown-field", "no column nmae; did you mean name?"),
        ("test: status > 5", "type", "cannot be put in order: status is text, and 5 is a number"),
        ("test: id == '5'", "type", "never equal"),
        ("test: \"id in ['1', '2']\"", "type", "the list holds text"),
        ("test: day > 'yesterday'", "type", "cannot be put in order"),
        ("test: status", "type", "true or false is needed here, and status is text"),
        ("test: paid and id", "type", "id is a number"),
        ("test: upper(id) == 'A'", "type", "upper() needs text, and id is a number"),
        ("test: status * 2 > 0", "type", "* cannot be applied"),
        ("test: total / 0 > 1", "type", "divides by zero"),
        ("test: day + 1 > today()", "type", "day is a date, and 1 is a number"),
        ("test: sum(i.sku for i in items) > 0", "type", "a number is needed here, and i.sku is text"),
        ("test: paid, message: '{len(id)}'", "type", "len() needs"),
        ("test: hour(status) < 9", "type", "hour() needs a timestamp"),
        ("test: len(keys(items)) > 0", "type", "keys() needs an object, and items is a list"),
        ("test: \"date(status, zone='UTC') > 5\"", "type", "is a date, and 5 is a number"),
        ("test: 'add_months(day, 1) > 5'", "type", "add_months(day, 1) is a date"),
        ("test: origin().offset == 'a'", "type", "origin().offset is a number"),
        ("test: origin().tabel == 'a'", "type", "origin() has no tabel; it has topic, "),
        ("field: id, set: upper(status)", "fit", "cannot write id: it holds a number, and this returns text"),
        ("field: id, set: 1.5", "fit", "cannot write id"),
        ("field: total, set: 0.125 if paid else 1", "fit", "cannot write total"),
        ("field: size, set: {value: XL}", "fit", "is not a symbol of Size"),
        ("field: status, set: null", "fit", "required"),
        ("field: net, set: total * 2", "fit", "under `types`, add a line"),
        ("when: id > 5 and id < 3, test: paid", "never", "the rule never runs"),
        ("when: false, test: paid", "never", "the rule never runs"),
        ("when: _op == 'u', test: paid", "never", "_op is insert, update or snapshot"),
        ("test: status == 'A' and status == 'B'", "never", "the rule never passes"),
        ("test: id > null", "never", "the rule never passes"),
        ("test: _index == 0", "never", "always null outside `each`"),
        ("field: id, fix: 0", "never", "there is no test"),
        ("until_fail: [{name: a, test: false}, {name: b, test: paid}]", "never", "r/a always fails"),
        ("field: id, set: _key.id + id", "key", "id is part of the Kafka key"),
    ],
)
def test_a_mistake_is_found_once(rule, check, words):
    [(found, message)] = warnings_for(f"- {{name: r, {rule}}}")
    assert (found, words in message) == (check, True), message


@pytest.mark.parametrize(
    "rule",
    [
        "test: day > '2024-01-01' and day + days(1) <= now() and (now() - day) / days(1) < 30",
        "test: days(1) * id > hours(2)",
        "test: either == 5 or either == 'five'",
        "test: attrs.anything == 'x' and items[0].qty > 0",
        "test: parse_json(note).a.b > 1",
        "test: \"coalesce(note, 0) == 0 and 'A' in status\"",
        "test: \"all(len(word) > 0 for word in split(status, ' '))\"",
        "test: _key.other > 0 and _headers.source == 'web'",
        "test: status != 'A' and status != 'B' and status > 'A' and status < 'AA'",
        "test: id > 5 and id < 6",
        "when: paid, test: false",
        "field: payment, test: paid",
        "field: status_text, set: lower(status)",
        "field: day, set: {value: 2024-01-31}",
        "field: note, set: null",
        "field: total, set: 'round(total * 1.19, 2)'",
        "each: 'items[*]', test: _index < 5 and qty < _root.id and _parent.paid",
    ],
)
def test_a_correct_rule_has_no_warnings(rule):
    assert warnings_for(f"- name: r\n  {rule}" if "[0]" in rule else f"- {{name: r, {rule}}}") == []


def test_a_new_field_is_known_once_it_is_written():
    write, read = "- {name: w, field: extra.code, set: lower(status)}\n", "- {name: r, test: extra.code == 'a'}\n"
    assert warnings_for(write + read) == []
    assert warnings_for(read + write) == [
        ("unknown-field", "the schema has no field extra; w writes it, but only later")
    ]
    assert [check for check, _ in warnings_for(write + "- {name: r, test: extra.code > 1}")] == ["type"]


def test_a_declared_field_that_rules_fix_may_arrive_as_anything():
    fixed = "- {name: w, field: qty, set: number(trim(qty))}\n- {name: r, test: qty > 0}"
    assert lint(ruleset(fixed, "types: {qty: int}")) == []
    assert [found.check for found in lint(ruleset("- {name: r, test: trim(qty) == ''}", "types: {qty: int}"))] == [
        "type"
    ]


def test_a_new_field_that_cannot_hold_the_placeholder_is_pointed_out_for_change_records():
    rules = "- {name: a, field: is_gift, set: \"'gift' in note\"}\n- {name: b, field: loud, set: upper(note)}"
    [(check, message)] = warnings_for(rules, has_changes=True)
    assert (check, "note, is_gift becomes null" in message) == ("unavailable", True)
    assert warnings_for(rules) == []
    assert warnings_for("- {name: a, field: is_large, set: total > 9 or size == 'L'}", has_changes=True) == []
    assert "without its old row" in warnings_for("- {name: a, field: moved, set: changed(id)}", has_changes=True)[0][1]


def test_the_caret_stands_at_the_mistake():
    [warning] = lint(ruleset("- name: r\n  test: paid and len(5) > 0"))
    assert str(warning).splitlines() == [
        "rules.yaml:6:28: r: len() needs text or a list or bytes or an object, and 5 is a number [type]",
        "          test: paid and len(5) > 0",
        "                             ^",
    ]


def test_a_processor_logs_the_warnings_once_for_each_schema(caplog):
    processor = OneAtATime(ruleset("- {name: r, test: stauts == 'A'}"), on_schema=log_schema_warnings)
    with caplog.at_level(logging.WARNING):
        for _ in range(2):
            processor.process(connect(struct({"status": "string"}, "Order"), {"status": "A"}))
    assert caplog.messages == [
        "lint of schema Order: rules.yaml:5: the schema has no field stauts; did you mean status?"
    ]
