"""Real events from Debezium give the values that the database held."""

import csv
import json
from decimal import Decimal
from pathlib import Path

import pytest

from rulestream.codecs.messages import PlainMessage
from rulestream.engine.reader import RecordReader
from rulestream.expr.values import to_text
from tests.engine.support import PLACEHOLDER, loads, processor, ruleset, statuses
from tests.support.engine import OneAtATime, read

CAPTURES = Path(__file__).parents[1] / "captures" / "debezium"
EVENTS = list(csv.DictReader((CAPTURES / "values.csv").read_text().splitlines()))
OPS = {"r": "snapshot", "c": "insert", "u": "update", "d": "delete", "t": "truncate", "m": "message"}
COLUMNS = {
    "id": ("number", "long"),
    "total": ("number", {"type": "decimal", "scale": 2, "encoding": "base64"}),
    "fx_rate": ("number", {"type": "decimal", "encoding": "base64"}),
    "ordered_on": ("date", {"type": "date", "unit": "days"}),
    "shipped_at": ("timestamp", "timestamp"),
    "created_at": ("timestamp", {"type": "timestamp", "unit": "us"}),
    "updated_at": ("timestamp", {"type": "timestamp", "unit": "ms"}),
    "cutoff": ("time", {"type": "time", "unit": "us"}),
    "discount": ("number", {"type": "decimal", "scale": 2, "encoding": "base64"}),
}
TYPES = {"schemas": None, "noschemas": {name: declared for name, (_, declared) in COLUMNS.items()}}
both_variants = pytest.mark.parametrize("variant", TYPES)


def captured(name, variant, line):
    event = json.loads((CAPTURES / f"{name}.{variant}.jsonl").read_text().split("\n")[int(line) - 1])
    headers = [(header, text.encode()) for header, text in event["headers"].items()]
    message = PlainMessage(None, event["key"] and event["key"].encode(), headers, event["topic"])
    return event["value"] and event["value"].encode(), message


def payload(data):
    document = loads(data)
    return document.get("payload", document)


def is_extreme(text):
    return "infinity" in text


@both_variants
@pytest.mark.parametrize("event", [e for e in EVENTS if e["op"] in "rcu"], ids=lambda e: f"{e['file']}-{e['line']}")
def test_rules_see_the_values_of_the_database(event, variant):
    def test_of(column, text):
        if text in ("", "NULL") or is_extreme(text):
            return f"{column} == null" if text in ("", "NULL") else f"{column} > {column}"
        if text == "24:00:00":
            return f"{column} == hours(24)"
        return f"{column} == {COLUMNS[column][0]}('{text}')"

    rules = "".join(f'- {{name: {column}, test: "{test_of(column, event[column])}"}}\n' for column in COLUMNS)
    rules += f"- {{name: key, test: \"_key.id == id and _op == '{OPS[event['op']]}'\"}}"
    value, message = captured(event["file"], variant, event["line"])
    output, _, labels = processor(rules, TYPES[variant]).process(value, message)

    after = payload(output)
    *entries, of_key = after.get("after", after).pop("_quality")["results"]
    assert (after, labels.op, of_key["status"]) == (payload(value), OPS[event["op"]], "PASS")
    for entry in entries:
        text = event[entry["rule"]]
        assert text in entry["error"] if is_extreme(text) else entry["status"] == "PASS", entry


@both_variants
@pytest.mark.parametrize("event", [e for e in EVENTS if e["op"] not in ("r", "c", "u", "tombstone")], ids=str)
def test_other_events_go_through_with_their_data_untouched(event, variant):
    value, message = captured(event["file"], variant, event["line"])
    rules = processor("- {name: a, field: status, set: {value: X}}\n- {name: b, field: new, set: {value: Y}}")
    output, outcome, labels = rules.process(value, message)
    assert output.rpartition(b'"payload":')[2] == value.rpartition(b'"payload":')[2]
    assert (outcome, labels.status, labels.op) == (None, "SKIP", OPS.get(event["op"]))


@both_variants
def test_a_written_value_goes_back_in_the_columns_own_encoding(variant):
    rules = """
        - {name: a, field: total, set: -total}
        - {name: b, field: fx_rate, set: fx_rate * 0.5}
        - {name: c, field: ordered_on, set: "date('2024-03-08')"}
        - {name: d, field: shipped_at, set: created_at + hours(1)}
        - {name: e, field: created_at, set: created_at + days(1)}
        - {name: f, field: updated_at, set: updated_at + days(1)}
        - {name: g, field: cutoff, set: "time('00:00:01')"}
    """
    value, _ = captured("orders", variant, 8)
    before, after = payload(value)["after"], payload(processor(rules, TYPES[variant]).process(value)[0])["after"]
    assert after.pop("_quality")["status"] == "PASS"
    assert after == before | {
        "total": "EJo=",
        "fx_rate": {"scale": 3, "value": "Aak="},
        "ordered_on": 19790,
        "shipped_at": "2024-03-07T14:00:00Z",
        "created_at": before["created_at"] + 86_400_000_000,
        "updated_at": before["updated_at"] + 86_400_000,
        "cutoff": 1_000_000,
    }


@both_variants
@pytest.mark.parametrize(("name", "line"), [("orders", 16), ("orders-unwrapped", 6), ("orders-unwrapped", 9)])
def test_a_toasted_column_is_neither_judged_nor_altered(name, line, variant):
    rules = "- {name: a, field: notes, set: upper(notes)}\n- {name: b, field: teaser, set: 'substr(notes, 0, 3)'}"
    output, outcome, _ = processor(rules).process(captured(name, variant, line)[0])
    row = payload(output).get("after") or payload(output)
    assert (row["notes"], row["teaser"]) == (PLACEHOLDER, PLACEHOLDER)
    assert [entry.reason for entry in outcome.entries] == ["unavailable"] * 2


@both_variants
def test_a_closed_order_never_reopens(variant):
    rules = processor("""- {name: a, when: changed(status), test: "_before.status != 'C'"}""")
    outcomes = {line: rules.process(captured("orders", variant, line)[0])[1] for line in (5, 11, 12, 13, 17)}
    assert {line: (statuses(outcome)[0], outcome.entries[0].reason) for line, outcome in outcomes.items()} == {
        5: ("SKIP", None),
        11: ("PASS", None),
        12: ("FAIL", None),
        13: ("SKIP", None),
        17: ("SKIP", "unavailable"),
    }


@both_variants
def test_the_row_before_has_true_values_too(variant):
    rules = processor("- {name: a, test: _before.total == 1.28 and changed(total)}", TYPES[variant])
    assert statuses(rules.process(captured("orders", variant, 13)[0])[1]) == ["PASS"]


def test_nan_troubles_only_the_rule_that_reads_it():
    rules = processor("- {name: a, test: weight > 0}\n- {name: b, test: total > 0}")
    entries = payload(rules.process(captured("orders", "schemas", 19)[0])[0])["after"]["_quality"]["results"]
    assert [entry.get("error") for entry in entries] == ["NaN is not a finite number", None]


@both_variants
@pytest.mark.parametrize("name", ["orders", "orders-unwrapped"])
def test_the_output_is_valid_input_and_both_evaluators_agree(name, variant):
    loaded = ruleset("- {name: a, field: loud, set: upper(status)}\n- {name: b, test: total > 0}", TYPES[variant])
    compiled, interpreted = OneAtATime(loaded), OneAtATime(loaded, interpreted=True)
    for event in EVENTS:
        if event["file"] == name and (value := captured(name, variant, event["line"])[0]):
            once = compiled.process(value)[0]
            assert interpreted.process(value)[0] == once
            assert loads(compiled.process(once)[0]) == loads(once)


def test_the_reader_gives_a_deleted_row_and_its_key():
    value, message = captured("orders", "schemas", 14)
    reading = read(reader := RecordReader(), value, message)
    assert (reading.row, reading.op, reader.key(message)) == (None, "delete", {"id": 1005})
    assert (reading.before["total"], to_text(reading.before["ordered_on"])) == (Decimal("35.50"), "2024-03-05")
    assert reader.context(reading, message).headers["__debezium.context.connectorName"] == "postgresql"
    assert read(reader, *captured("orders", "schemas", 15)).row is None
