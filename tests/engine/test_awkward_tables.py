"""Real events from tables with unusual types, values and column names."""

import json
import subprocess
from decimal import Decimal
from pathlib import Path

import pytest

from tests.engine.support import compact, connect, envelope, loads, processor, statuses, struct
from tests.support.java import KAFKA_VERSION, LOGGING, classpath, java_command

CAPTURE = Path(__file__).parents[1] / "captures" / "debezium" / "awkward.tsv"
EVENTS = dict(line.split(b"\t") for line in CAPTURE.read_bytes().splitlines())
MARK = "- {name: mark, field: mark, set: {value: seen}}"
MENDS = """
    - {name: a, field: neg, set: neg + 100}
    - {name: b, field: an52, set: "an52 + [3]"}
"""
NEW_FIELDS = """
    - {name: c, field: geo.cost, set: 1.5}
    - {name: d, field: due, set: "date('2024-03-07')"}
    - {name: e, field: never, when: "false", set: {value: x}}
    - {name: f, test: "false", message: "100% größer"}
"""


def event(name):
    return EVENTS[name.encode()]


def run(name, types=None, **rule):
    """The row as it went out, and the rule's entry."""
    document = loads(processor(f"- {json.dumps({'name': 'a', **rule})}", types).process(event(name))[0])
    row = document.get("payload", document)
    return row, row.pop("_quality")["results"][0]


@pytest.mark.parametrize(
    ("name", "test"),
    [
        ("numbers", "text(neg) == '12300' and tiny == 0.00099 and m == 1234.56 and r == 0.1"),
        ("numbers", "an == [1.5, null, -0.001, 100] and an52 == [1.1, null, -2]"),
        ("times", "t3 == time('12:34:56.789') and ttz == time('23:30:00.5')"),
        ("times", "ts1 == timestamp('2024-02-29T12:00:01.1') and ts4 == timestamp('2024-02-29T12:00:01.1234')"),
        ("times", "ad == [date('2024-01-01'), null, date('1969-12-31')]"),
        ("others", "b1 and b10 == 513 and vb == 5 and p.y == -2 and parse_json(h).a == '1'"),
        ("others-empty", "b10 == 0 and vbu == 0"),
    ],
)
def test_rules_see_what_the_database_holds(name, test):
    row, entry = run(name, test=test)
    assert (entry["status"], row) == ("PASS", loads(event(name))["payload"])


@pytest.mark.parametrize(
    ("name", "field", "shown"),
    [
        ("times-infinite", "d", "-infinity"),
        ("times-infinite-arrays", "ad[0]", "infinity"),
        ("times-far", "i", "9223372036854775807"),
    ],
)
def test_a_stand_in_for_an_extreme_value_is_not_taken_for_the_value(name, field, shown):
    assert run(name, test=f"{field} > {field}")[1]["error"].startswith(f"{shown} is not a")


@pytest.mark.parametrize(
    ("name", "field", "value", "fits"),
    [
        ("numbers", "neg", -9999900, True),
        ("numbers", "neg", 12301, False),
        ("numbers", "neg", 10000000, False),
        ("others-empty", "e", "very, happy", True),
        ("others-empty", "e", "very", False),
    ],
)
def test_a_write_fits_if_the_column_takes_it(name, field, value, fits):
    row, entry = run(name, field=field, set={"value": value})
    assert ("error" not in entry, row != loads(event(name))["payload"]) == (fits, fits)


def test_a_zoned_time_without_a_schema_keeps_its_zone():
    assert run("times-no-schema", {"ttz": "time"}, field="ttz", set="time('01:02:03')")[0]["ttz"] == "01:02:03Z"


@pytest.mark.parametrize("column", ["t", "jb", "by", "at", "ai", "ab", "au", "h", "aj", "aby", "x"])
def test_no_toasted_column_is_overwritten(column):
    row, entry = run("toasted", field=column, test="_value == null", fix=None)
    assert (entry["reason"], row) == ("unavailable", loads(event("toasted"))["payload"])


@pytest.mark.parametrize("mode", ["auto", "debezium"])
@pytest.mark.parametrize("name", ["audit-no-schema", "ddl-no-schema", "ddl", "only-ts_ms"])
def test_a_row_is_not_taken_for_a_truncate_or_a_notice_by_its_column_names(name, mode):
    assert statuses(processor(MARK, envelope=mode, truncates="drop").process(event(name))[1]) == ["PASS"]


def test_a_flattened_row_is_no_envelope_whatever_its_columns_hold():
    row = {"op": "d", "before": {"scale": 0, "value": "AQ=="}, "after": None, "__op": "c"}
    assert processor(MARK).process(compact(row))[2].op == "insert"


@pytest.mark.parametrize(
    ("data", "mode", "reason"),
    [
        (b'{"id":1,"__deleted":"false"}', "auto", "unavailable"),
        (event("ddl"), "auto", "unavailable"),
        (b'{"id":1}', "debezium", "unavailable"),
        (b'{"id":1}', "auto", "null"),
    ],
    ids=["marked", "named", "declared", "plain"],
)
def test_a_flattened_row_without_an_op_may_have_changed(data, mode, reason):
    assert processor("- {name: a, test: changed(id)}", envelope=mode).process(data)[1].entries[0].reason == reason


def with_a_column_named_as_the_result():
    row, old = struct({"s": "string", "_quality": "string"}, "shop.t.Value", True), {"s": "a", "_quality": "good"}
    change = struct({"before": row, "after": row, "source": struct({}), "op": "string"}, "shop.t.Envelope")
    flattened = struct({"s": "string", "_quality": "string", "__deleted": "string"})
    return [
        connect(change, envelope(old, "u", old)),
        connect(change, envelope(None, "d", old)),
        connect(flattened, old | {"__deleted": "true"}),
    ]


def test_an_earlier_result_leaves_every_row_whose_schema_no_longer_has_it():
    rules = processor(MARK)
    update, delete, flattened = (
        loads(rules.process(data)[0])["payload"] for data in with_a_column_named_as_the_result()
    )
    assert update["before"] == delete["before"] == {"s": "a"}
    assert (update["after"]["_quality"]["status"], flattened) == ("PASS", {"s": "a", "__deleted": "true"})


def read_in_java(values):
    jars = classpath(f"org.apache.kafka:connect-runtime:{KAFKA_VERSION}", LOGGING)
    call = java_command(jars, Path(__file__).with_name("ReadConnect.java"), heap="128m")
    done = subprocess.run(call, input=b"\n".join(values), capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return list(map(loads, done.stdout.splitlines()))


def as_mended(row, is_checked):
    """What the rules make of a row, as Java shows it."""
    row = {name: value for name, value in row.items() if name != "_quality"} | {"geo": None, "due": None, "never": None}
    if is_checked and "neg" in row:
        row |= {"neg": 12400, "an52": [*row["an52"], 3]}
    return row | {"geo": {"cost": Decimal("1.5")}, "due": 19789} if is_checked else row


def test_kafka_connects_own_converter_reads_the_output(java):
    inputs = [
        value for value in EVENTS.values() if value.startswith(b'{"schema"')
    ] + with_a_column_named_as_the_result()
    types = {"geo.cost": "decimal(6,2)"}
    nested, flat = (processor(NEW_FIELDS, types, layout=layout) for layout in ("nested", "flat"))
    mending = processor(MENDS + NEW_FIELDS, types)
    outputs = [(mending if value == event("numbers") else nested).process(value) for value in inputs]
    chained = [flat.process(output)[0] for output, *_ in outputs]
    read, count = read_in_java([*inputs, *(output for output, *_ in outputs), *chained]), len(inputs)

    for came, went, again, (_, outcome, _) in zip(read, read[count:], read[2 * count :], outputs, strict=False):
        for side in ("before", "after") if "after" in came else (None,):
            old, new, newer = (document[side] if side else document for document in (came, went, again))
            if old is None:
                assert new is newer is None
                continue
            is_checked, result = outcome is not None and side != "before", new.pop("_quality")
            assert new == as_mended(old, is_checked)
            assert (result and result["results"][-1]["message"]) == ("100% größer" if is_checked else None)
            assert newer["_quality_status"] == ("FAIL" if is_checked else None)
    assert len(read) == 3 * count
