"""Every semantic and logical type, read by a rule and written by one."""

import base64
import struct as binary
import uuid
from decimal import Decimal

import pytest

from tests.engine.support import connect, encode, loads, processor, publish, record, statuses, struct

TIME, DATA, KAFKA = "io.debezium.time.", "io.debezium.data.", "org.apache.kafka.connect.data."
UUID = "b8c37e33-defd-e51c-f91e-1e03e51657da"
LONG = 123456789012345678901234567890123456789
MOMENT, AVRO_NAMES = "timestamp('2024-03-01T09:15:30.123Z')", {"int32": "int", "int64": "long"}
SEMANTIC = [
    (TIME + "Date", "int32", {}, -1, "date('1969-12-31')"),
    (TIME + "Time", "int32", {}, 45045500, "time('12:30:45.5')"),
    (TIME + "MicroTime", "int64", {}, 86399999999, "time('23:59:59.999999')"),
    (TIME + "Time", "int32", {}, 86_400_000, "hours(24)"),
    (TIME + "MicroTime", "int64", {}, 129_600_000_000, "hours(36)"),
    (TIME + "MicroTime", "int64", {}, -3_020_399_000_000, "minutes(1) / 60 - hours(839)"),
    (TIME + "NanoTime", "int64", {}, -500_000_000, "minutes(-0.5) / 60"),
    (DATA + "EnumSet", "string", {"allowed": "x,y, z"}, "y, z", "'y, z'"),
    (TIME + "NanoTime", "int64", {}, 1000001000, "time('00:00:01.000001')"),
    (TIME + "Timestamp", "int64", {}, 1709284530123, MOMENT),
    (TIME + "MicroTimestamp", "int64", {}, 1709284530123000, MOMENT),
    (TIME + "NanoTimestamp", "int64", {}, 1709284530123000000, MOMENT),
    (TIME + "ZonedTimestamp", "string", {}, "2024-03-01T09:15:30.123Z", MOMENT),
    (TIME + "ZonedTime", "string", {}, "10:15:30Z", "time('10:15:30')"),
    (TIME + "IsoDate", "string", {}, "2005-05-12Z", "date('2005-05-12')"),
    (TIME + "IsoTime", "string", {}, "10:15:30Z", "time('10:15:30')"),
    (TIME + "IsoTimestamp", "string", {}, "2024-03-01T09:15:30.123Z", MOMENT),
    (TIME + "Year", "int32", {}, 2024, "2024"),
    (TIME + "MicroDuration", "int64", {}, -5_400_000_000, "minutes(-90)"),
    (TIME + "Interval", "string", {}, "P0Y0M3DT4H5M30S", "days(3) + hours(4) + minutes(5.5)"),
    (KAFKA + "Date", "int32", {}, 19789, "date('2024-03-07')"),
    (KAFKA + "Time", "int32", {}, 1, "time('00:00:00.001')"),
    (KAFKA + "Timestamp", "int64", {}, 1709284530123, MOMENT),
    (KAFKA + "Decimal", "bytes", {"scale": "2"}, b"\x80", "-1.28"),
    (KAFKA + "Decimal", "bytes", {"scale": "2"}, b"\x00\x80", "1.28"),
    (KAFKA + "Decimal", "bytes", {"scale": "-2"}, b"\x05", "500"),
    (KAFKA + "Decimal", "bytes", {"scale": "9"}, LONG.to_bytes(16), str(Decimal(f"{LONG}e-9"))),
    (DATA + "Bits", "bytes", {"length": "10"}, b"\x01\x02", "513"),
    (DATA + "Json", "string", {}, "[1]", "'[1]'"),
    (DATA + "Xml", "string", {}, "<a/>", "'<a/>'"),
    (DATA + "Ltree", "string", {}, "a.b", "'a.b'"),
    (DATA + "Uuid", "string", {}, UUID, f"'{UUID}'"),
    (DATA + "Enum", "string", {"allowed": "a,b\\,c"}, "b,c", "'b,c'"),
    (DATA + "EnumSet", "string", {"allowed": "a,b,c"}, "a,c", "'a,c'"),
]


def logical(of, name, **more):
    return {"type": of, "logicalType": name, **more} | ({"name": "Fixed"} if of == "fixed" else {})


VARIABLE = record({"scale": "int", "value": "bytes"}, DATA + "VariableScaleDecimal")
LOGICAL = [
    (logical("int", "date"), encode("int", 19789), "date('2024-03-07')"),
    (logical("int", "time-millis"), encode("int", 1500), "time('00:00:01.5')"),
    (logical("long", "time-micros"), encode("long", 1), "time('00:00:00.000001')"),
    (logical("long", "timestamp-millis"), encode("long", 1709284530123), MOMENT),
    (logical("long", "local-timestamp-micros"), encode("long", 1709284530123000), MOMENT),
    (logical("long", "timestamp-nanos"), encode("long", 1709284530123000000), MOMENT),
    (logical("bytes", "decimal", precision=4, scale=2), encode("bytes", b"\xef\x66"), "-42.5"),
    (logical("fixed", "decimal", precision=6, scale=2, size=4), b"\xff\xff\xef\x66", "-42.5"),
    (logical("bytes", "big-decimal"), encode("bytes", b"\4\xef\x66\4"), "-42.50"),
    (logical("fixed", "uuid", size=16), uuid.UUID(UUID).bytes, f"'{UUID}'"),
    (logical("fixed", "duration", size=12), binary.pack("<3I", 0, 2, 60_000), "days(2) + minutes(1)"),
    (logical("string", "date"), encode("string", "not a date"), "'not a date'"),
    (VARIABLE, encode(VARIABLE, {"scale": 4, "value": b"\x2a\x5a"}), "1.0842"),
]


def copying_rules(expression):
    return f'- {{name: read, test: "a == {expression}"}}\n- {{name: write, field: b, set: "{expression}"}}'


def run_on_avro(registry, rules, of, data):
    """On a record whose field `a` holds the data, and whose `b` is a null of the same type."""
    schema = record({"a": of, "b": ["null", of.get("name", of)]})
    return processor(rules, registry=registry).process(publish(registry, schema, data + b"\0"), output="out")


def in_avro(name, carrier, parameters):
    return {"type": AVRO_NAMES.get(carrier, carrier), "connect.name": name, "connect.parameters": parameters}


@pytest.mark.parametrize(("name", "carrier", "parameters", "wire", "expression"), SEMANTIC)
def test_a_semantic_type_in_connect_json(name, carrier, parameters, wire, expression):
    of = {"type": carrier, "name": name, "parameters": parameters}
    wire = base64.b64encode(wire).decode() if carrier == "bytes" else wire
    data = connect(struct({"a": of, "b": of}), {"a": wire, "b": None})
    output, outcome, _ = processor(copying_rules(expression)).process(data)
    assert (statuses(outcome), loads(output)["payload"]["b"]) == (["PASS", "PASS"], wire)
    assert loads(output)["schema"]["fields"][:2] == loads(data)["schema"]["fields"]


@pytest.mark.parametrize(
    ("of", "data", "expression"),
    LOGICAL + [(in_avro(*row[:3]), encode(AVRO_NAMES.get(row[1], row[1]), row[3]), row[4]) for row in SEMANTIC],
)
def test_a_logical_or_semantic_type_in_avro(registry, of, data, expression):
    output, outcome, _ = run_on_avro(registry, copying_rules(expression), of, data)
    assert statuses(outcome) == ["PASS", "PASS"]
    assert output[5:].startswith(data + b"\2" + data + b"\2")


@pytest.mark.parametrize(
    ("of", "data", "expression"),
    [
        (in_avro(TIME + "Interval", "string", {}), encode("string", "P1Y2M0DT0H0M0S"), "days(14 * 30.4375)"),
        (in_avro(TIME + "ZonedTime", "string", {}), encode("string", "01:00:00+02:00"), "time('23:00:00')"),
        (logical("long", "timestamp-nanos"), encode("long", 1709284530123000999), MOMENT),
        (logical("bytes", "decimal", precision=4, scale=2), encode("bytes", (123456).to_bytes(3)), "1234.56"),
        (logical("string", "uuid"), encode("string", "no uuid"), "'no uuid'"),
    ],
)
def test_an_unusual_value_is_read_for_what_it_is(registry, of, data, expression):
    assert statuses(run_on_avro(registry, f'- {{name: a, test: "a == {expression}"}}', of, data)[1]) == ["PASS"]


@pytest.mark.parametrize(
    ("of", "data"),
    [
        (logical("long", "timestamp-micros"), encode("long", 9223372036825200000)),
        (logical("long", "timestamp-nanos"), encode("long", -9223372036832400000)),
        (logical("int", "date"), encode("int", 2932897)),
        (logical("int", "date"), encode("int", -2147472692)),
        (logical("int", "time-millis"), encode("int", 25 * 3_600_000)),
        (logical("long", "time-micros"), encode("long", -1)),
        (logical("bytes", "decimal", precision=2, scale=5), encode("bytes", b"\1")),
        (logical("bytes", "decimal", precision=2, scale=1), encode("bytes", b"")),
        ({"type": "double"}, encode("double", float("inf"))),
        ({"type": "float"}, encode("float", float("nan"))),
    ],
)
def test_an_extreme_value_troubles_only_the_rule_that_reads_it(registry, of, data):
    output, outcome, _ = run_on_avro(registry, "- {name: a, test: a > a}\n- {name: b, test: b == null}", of, data)
    assert [(entry.status, entry.details) for entry in outcome.entries] == [("FAIL", ("error",)), ("PASS", ())]
    assert output[5:].startswith(data)


@pytest.mark.parametrize(
    ("of", "data", "expression"),
    [
        ({"type": "int"}, b"\0", "1.9"),
        ({"type": "int"}, b"\0", "1099511627776"),
        ({"type": "int", "connect.type": "int16"}, b"\0", "32768"),
        ({"type": "boolean"}, b"\0", "'false'"),
        ({"type": "boolean"}, b"\0", "null"),
        ({"type": "float"}, b"\0" * 4, "1e39"),
        ({"type": "string"}, b"\0", "1"),
        ({"type": "enum", "name": "E", "symbols": ["A"]}, b"\0", "'B'"),
        (record({"n": "int"}, "R"), b"\0", """parse_json('{\\"n\\": 1, \\"extra\\": 2}')"""),
        (record({"n": "int"}, "R"), b"\0", "parse_json('{}')"),
        (logical("bytes", "decimal", precision=4, scale=2), b"\2\0", "1.005"),
        (logical("bytes", "decimal", precision=4, scale=2), b"\2\0", "100"),
        (logical("fixed", "decimal", precision=4, scale=0, size=1), b"\0", "128"),
        (logical("long", "timestamp-millis"), b"\0", "timestamp('2024-03-01T00:00:00.000001Z')"),
        (logical("long", "timestamp-nanos"), b"\0", "timestamp('2300-01-01')"),
        (logical("int", "date"), b"\0", "19789"),
        (logical("long", "time-micros"), b"\0", "hours(36)"),
        (in_avro(TIME + "MicroTime", "int64", {}), b"\0", "hours(839)"),
        (in_avro(TIME + "Time", "int32", {}), b"\0", "hours(838)"),
        (logical("string", "uuid"), b"\0", "'n/a'"),
        (in_avro(DATA + "Enum", "string", {"allowed": "a,b"}), b"\2a", "'c'"),
        (in_avro(DATA + "Json", "string", {}), b"\x021", "'{'"),
        (in_avro(DATA + "Bits", "bytes", {"length": "2"}), b"\2\0", "4"),
    ],
)
def test_a_value_that_does_not_fit_is_an_error_on_the_rule(registry, of, data, expression):
    output, outcome, _ = run_on_avro(registry, f'- {{name: a, field: a, set: "{expression}"}}', of, data)
    assert (outcome.entries[0].details, output[5:].startswith(data + b"\0\2")) == (("error",), True)
