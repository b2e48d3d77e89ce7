from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest

from rulestream.codecs.options import RecordOptions
from rulestream.engine.reader import RecordReader
from rulestream.errors import SetupError
from rulestream.rules.loader import load_ruleset
from tests.engine.support import client_of, compact, loads, processor, publish, record, ruleset
from tests.support.engine import NO_MESSAGE, OneAtATime, read

LINES = (Path(__file__).parents[1] / "captures/debezium/cloudevents.tsv").read_bytes().splitlines()
TYPES = {"total": {"type": "decimal", "scale": 2, "encoding": "base64"}, "born": {"type": "date", "unit": "days"}}
RULES = """
- {name: status, field: status, set: upper(trim(status))}
- {name: total, field: total, test: total > 0}
- {name: seen, field: seen, set: "join([_op, origin().schema, origin().table], ' ')"}
- {name: grew, field: total, when: "_op == 'update'", test: total - _before.total == 7.5}
"""


def captured(name):
    return [line.partition(b"\t")[2] for line in LINES if line.startswith(name.encode() + b"\t")]


def rows_of(event):
    data = loads(event)["data"]
    return data.get("payload", data)


@pytest.fixture(params=["schemas", "noschemas"])
def events(request):
    return captured(request.param)


def test_rules_run_on_the_row_and_the_attributes_stay(events):
    engine = processor(RULES, None if b'"payload"' in events[0] else TYPES)
    outputs, _, labels = zip(*map(engine.process, events), strict=True)
    assert [(each.op, each.status) for each in labels] == [
        ("snapshot", "PASS"),
        ("insert", "FAIL"),
        ("update", "PASS"),
        ("delete", "SKIP"),
        ("truncate", "SKIP"),
    ]
    for event, output in zip(events, outputs, strict=True):
        assert output.partition(b'"data":')[0] == event.partition(b'"data":')[0]
        assert loads(output).keys() == loads(event).keys()
        assert rows_of(output).keys() == {"before", "after"}
        assert rows_of(output)["before"] == rows_of(event)["before"]
    after = rows_of(outputs[2])["after"]
    assert (after["status"], after["total"], after["seen"]) == ("PAID", "B9A=", "update public people")

    update, delete = (read(RecordReader(), output) for output in outputs[2:4])
    assert (update.op, update.before["status"], update.row["status"]) == ("update", "open", "PAID")
    assert update.result.status == "PASS"
    assert (delete.op, delete.row, delete.before["id"]) == ("delete", None, 2)
    assert RecordReader().context(update, NO_MESSAGE).origin["table"] == "people"


def test_the_schema_of_data_gives_types_and_gains_the_new_fields():
    engine = processor(RULES)
    outputs = [engine.process(event)[0] for event in captured("schemas")]
    schemas = [loads(output)["data"]["schema"] for output in outputs]
    assert all(schema == schemas[0] for schema in schemas)
    assert schemas[0]["name"] == "io.debezium.connector.postgresql.Data"
    assert [side["field"] for side in schemas[0]["fields"]] == ["before", "after"]
    assert [field["field"] for field in schemas[0]["fields"][1]["fields"]][-2:] == ["seen", "_quality"]
    row = read(RecordReader(), outputs[0]).row
    assert (row["total"], row["born"]) == (Decimal("12.50"), date(1990, 1, 31))
    assert loads(engine.process(outputs[2])[0])["data"]["schema"] == schemas[0]


def test_the_table_chooses_the_rule_set(events):
    people, other = (ruleset("- {name: r, field: id, test: id > 0}", name=name) for name in ("people", "other"))
    assert OneAtATime({"other": other, "public.people": people}).process(events[1])[2].ruleset == "people"
    assert OneAtATime({"other": other}).process(events[1])[0] == events[1]


@pytest.mark.parametrize("path", ["email", "$..email"])
def test_protect_reaches_every_row(events, tmp_path, path):
    rules = "stages: [{rules: [{name: r, field: id, test: id > 0}]}]"
    (tmp_path / "r.yaml").write_text(f"ruleset: r\nprotect: {{'{path}': remove}}\n{rules}")
    engine = OneAtATime(load_ruleset(tmp_path / "r.yaml"))
    assert [event for event in events if b"@example.com" in engine.process(event)[0]] == []


def test_a_rule_set_for_the_whole_event_keeps_its_meaning():
    event = captured("noschemas")[1]
    output, _, labels = processor("- {name: r, field: data.after.id, test: data.after.id > 5}").process(event)
    assert (labels.op, labels.status, loads(output)["_quality"]["status"]) == (None, "FAIL", "FAIL")
    assert read(RecordReader(), output).result.status == "FAIL"


def test_other_events_and_envelope_none_are_plain_rows():
    rules = "- {name: r, field: specversion, test: specversion == '1.0'}"
    foreign = compact({"specversion": "1.0", "type": "com.example.paid", "data": {"after": {}}})
    assert "_quality" in loads(processor(rules).process(foreign)[0])
    of_an_outbox = compact(loads(captured("noschemas")[0]) | {"data": {"total": 1}})
    assert (
        loads(processor("- {name: r, test: data.total == 1}").process(of_an_outbox)[0])["_quality"]["status"] == "PASS"
    )
    assert "_quality" in loads(processor(rules, envelope="none").process(captured("noattributes")[0])[0])


@pytest.mark.parametrize(
    ("name", "members", "message"),
    [
        ("noattributes", {}, "extension.attributes.enable"),
        ("noschemas", {"data": "AAAAAAEAAgICAg==", "datacontenttype": "application/avro"}, "data.serializer.type"),
    ],
)
def test_other_variants_say_what_to_change(name, members, message):
    with pytest.raises(SetupError, match=message):
        processor(RULES).process(compact(loads(captured(name)[0]) | members))


def test_an_event_in_avro_is_a_row_and_the_log_says_what_to_change(registry, caplog):
    event = {"specversion": "1.0", "iodebeziumop": "c", "data": "{}"}
    value = publish(registry, record(dict.fromkeys(event, "string")), event)
    assert read(RecordReader(RecordOptions(), client_of(registry)), value).row == event
    assert "`serializer.type`" in caplog.text
