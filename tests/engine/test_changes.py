"""Debezium's records in JSON, beyond what the captures hold."""

import base64

import pytest

from rulestream.errors import BadRecordError
from tests.engine.support import PLACEHOLDER, compact, connect, envelope, loads, processor, statuses, struct

SHOUT = "- {name: shout, field: s, set: upper(s)}"
SOURCE = {"connector": "mysql", "table": "orders"}
BYTES = PLACEHOLDER.encode()


@pytest.mark.parametrize(
    ("op", "label", "setting"),
    [("t", "truncate", "truncates"), ("m", "message", "other_ops"), ("x", "unknown", "other_ops")],
)
def test_ops_without_a_row_are_forwarded_or_dropped(op, label, setting):
    data = compact(envelope({"s": "a"}, op))
    for choice, expected in (("forward", data), ("drop", None)):
        output, outcome, labels = processor(SHOUT, **{setting: choice}).process(data)
        assert (output, outcome, labels.op) == (expected, None, label)


def test_a_delete_is_never_dropped():
    data = compact(envelope(None, "d", {"s": "a"}))
    assert processor(SHOUT, truncates="drop", other_ops="drop").process(data)[0] == data


@pytest.mark.parametrize(("deleted", "is_checked"), [("true", False), (True, False), ("false", True)])
def test_a_flattened_delete_is_told_by_its_text(deleted, is_checked):
    output, outcome, _ = processor(SHOUT).process(compact({"s": "a", "__deleted": deleted}))
    assert (loads(output)["s"], outcome is not None) == ("A" if is_checked else "a", is_checked)


@pytest.mark.parametrize(
    "notice",
    [
        {"ts_ms": 1},
        {"source": SOURCE, "ts_ms": 1, "databaseName": "shop", "ddl": "DROP TABLE t", "tableChanges": []},
        {"status": "END", "id": "1:2", "ts_ms": 1, "event_count": 2, "data_collections": []},
    ],
)
def test_heartbeats_schema_changes_and_transactions_pass(notice):
    with_schema = connect(struct(dict.fromkeys(notice, "string")), notice)
    for data in (compact(notice), with_schema):
        assert processor(SHOUT).process(data)[:2] == (data, None)


@pytest.mark.parametrize(
    "row",
    [
        {"source": SOURCE},
        {"op": "c", "source": "web"},
        {"ts_ms": 1},
        {"op": "u", "before": 1, "after": 2},
        {"payload": {}},
    ],
)
def test_a_row_that_shares_a_name_with_an_envelope_is_still_a_row(row):
    assert loads(processor(SHOUT).process(compact(row | {"s": "a"}))[0])["s"] == "A"


def test_envelope_none_takes_every_record_as_it_is():
    output = processor(SHOUT, envelope="none").process(compact(envelope({"s": "a"}) | {"s": PLACEHOLDER}))[0]
    assert (loads(output)["after"], loads(output)["s"]) == ({"s": "a"}, PLACEHOLDER.upper())


def test_envelope_debezium_needs_no_source():
    assert loads(processor(SHOUT, envelope="debezium").process(b'{"op":"c","after":{"s":"a"}}')[0])["after"]["s"] == "A"


def test_an_insert_without_a_row_is_a_bad_record():
    with pytest.raises(BadRecordError, match="no row in `after`"):
        processor(SHOUT).process(compact(envelope(None)))


@pytest.mark.parametrize(
    "value",
    [
        PLACEHOLDER,
        base64.b64encode(BYTES).decode(),
        BYTES.hex(),
        [PLACEHOLDER],
        list(BYTES),
        {PLACEHOLDER: PLACEHOLDER},
        compact({PLACEHOLDER: PLACEHOLDER}).decode(),
        ["b68a35a7-17ad-35b3-af2a-ae46edb4545a"],
    ],
)
def test_every_form_of_the_placeholder_is_unavailable(value):
    rules = processor(
        "- {name: a, field: s, test: len(s) == 0, fix: null, on_null: fail}\n- {name: b, field: n, set: 2}"
    )
    output, outcome, _ = rules.process(compact(envelope({"s": value, "n": 1}, "u")))
    assert (loads(output)["after"]["s"], outcome.entries[0].reason) == (value, "unavailable")


@pytest.mark.parametrize(
    ("of", "value"),
    [
        ("bytes", base64.b64encode(BYTES).decode()),
        ({"type": "array", "items": {"type": "int32", "name": "io.debezium.time.Date"}}, list(BYTES)),
        (
            {"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}},
            base64.b64encode(BYTES).decode(),
        ),
    ],
)
def test_the_placeholder_is_found_beneath_a_type(of, value):
    outcome = processor("- {name: a, test: s == null}").process(connect(struct({"s": of}), {"s": value}))[1]
    assert outcome.entries[0].reason == "unavailable"


@pytest.mark.parametrize("setting", ["n/a", "hex:6e2f61"])
def test_the_placeholder_can_be_set(setting):
    rules = processor("- {name: a, field: loud, set: upper(s)}", unavailable_placeholder=setting)
    assert loads(rules.process(b'{"s":"n/a"}')[0])["loud"] == "n/a"
    assert statuses(rules.process(compact({"s": PLACEHOLDER}))[1]) == ["PASS"]
