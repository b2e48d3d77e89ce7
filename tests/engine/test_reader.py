import json
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from rulestream.codecs.messages import PlainMessage
from rulestream.engine.reader import RecordReader
from rulestream.errors import SetupError
from rulestream.expr.values import UNAVAILABLE
from rulestream.tools.lint import shape_of_file, shape_of_subject
from tests.engine.support import (
    PLACEHOLDER,
    avro_envelope,
    client_of,
    connect,
    envelope,
    processor,
    publish,
    record,
    statuses,
    struct,
)
from tests.support.engine import read
from tests.support.registry import framed


@pytest.mark.parametrize(
    ("data", "key"),
    [
        (None, None),
        (b"42", "42"),
        (b"{not json", "{not json"),
        (b'"quoted"', "quoted"),
        (b'{"id":1}', {"id": 1}),
        (connect({"type": "int64"}, 7), 7),
        (b"\xff\xfe", b"\xff\xfe"),
        ((42).to_bytes(8), (42).to_bytes(8)),
    ],
)
def test_a_key_is_decoded_as_far_as_is_plain(data, key):
    assert RecordReader().key(PlainMessage(None, data)) == key


def test_an_avro_key_has_its_id_before_it_or_in_a_header(registry):
    reader, key = RecordReader(None, client_of(registry)), publish(registry, record({"id": "long"}), {"id": 5})
    assert reader.key(PlainMessage(None, key)) == {"id": 5}
    assert reader.key(PlainMessage(None, key[5:], [("__key_schema_id", key[:5])])) == {"id": 5}


def test_the_registry_is_asked_once_about_a_key_that_only_looks_framed(registry):
    reader = RecordReader(None, client_of(registry))
    for ending in (b"abc", b"def"):
        assert reader.key(PlainMessage(None, framed(9, ending))) == framed(9, ending)
    assert registry.requests == [("GET", "/schemas/ids/9"), ("GET", "/subjects")]


def test_rules_see_the_message():
    message = PlainMessage(None, b"k", [("a", b"old"), ("a", b"new"), ("b", None)], "orders", 1000)
    test = "[_key, _headers.a, _headers.b, _topic] == ['k', 'new', null, 'orders'] and year(_timestamp) == 1970"
    assert statuses(processor(f'- {{name: a, test: "{test}"}}').process(b"{}", message)[1]) == ["PASS"]


def test_the_message_is_left_alone_unless_rules_ask_for_it():
    message = SimpleNamespace(value=lambda: b'{"n":1}', topic=lambda: "in")
    [processed] = processor("- {name: a, test: n > 0}").engine.process([message])
    assert processed.labels.status == "PASS"


def test_an_annotated_change_is_read_back(registry):
    at = {"type": "long", "connect.name": "io.debezium.time.Timestamp"}
    change = envelope({"at": 0, "notes": PLACEHOLDER}, "u", {"at": 1000, "notes": "n"})
    value = publish(registry, avro_envelope({"at": at, "notes": "string"}), change)
    output = processor("- {name: a, test: false}", None, registry, layout="flat").process(value, output="out")[0]
    reading = read(RecordReader(None, client_of(registry)), output)
    assert reading.row == {"at": datetime(1970, 1, 1, tzinfo=UTC), "notes": UNAVAILABLE}
    assert (reading.op, list(reading.before)) == ("update", ["at", "notes"])
    assert reading.result.as_dict()["results"] == [{"rule": "a", "path": "$", "status": "FAIL"}]
    assert reading.shape.column(("at",)).kind == "timestamp"


def test_a_record_without_a_result_has_none():
    reading = read(RecordReader(), b'{"_quality":"high"}')
    assert (reading.row, reading.result) == ({"_quality": "high"}, None)


@pytest.mark.parametrize(
    "schema", [avro_envelope({"n": "int"}), struct({"n": "int32"}), {"schema": struct({"n": "int8"}), "payload": {}}]
)
def test_a_schema_file_gives_the_rows_shape(tmp_path, schema):
    (path := tmp_path / "schema.json").write_text(json.dumps(schema))
    shape = shape_of_file(path)
    assert (shape.names(()), shape.column(("n",)).kind, shape.column(("m",))) == (["n"], "number", None)


def test_a_subject_gives_the_rows_shape(registry):
    registry.register("orders-value", record({"n": "int"}))
    assert shape_of_subject(client_of(registry), "orders-value").names(()) == ["n"]
    with pytest.raises(SetupError, match="has no subject other"):
        shape_of_subject(client_of(registry), "other")


def test_a_file_that_is_no_schema_is_named(tmp_path):
    (path := tmp_path / "schema.json").write_text('{"type": "recrod"}')
    with pytest.raises(SetupError, match=r"schema\.json: cannot be read"):
        shape_of_file(path)
