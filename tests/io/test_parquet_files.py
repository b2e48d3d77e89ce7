import gzip
import json
import os
import uuid
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from rulestream.errors import SetupError
from rulestream.expr.values import UnreadableValue
from rulestream.io.items import Unreadable
from rulestream.io.records import read_records
from tests.support.command import rulestream

MOMENT = datetime(2024, 1, 31, 17, 30, tzinfo=UTC)
NANOSECONDS = int(MOMENT.timestamp()) * 10**9 + 123456789
LARGE = Decimal("12345678901234567890123456789.012345670")


@pytest.fixture
def save(tmp_path):
    def save(columns, **options):
        pq.write_table(pa.table(columns), tmp_path / "in.parquet", **options)
        return tmp_path / "in.parquet"

    return save


@pytest.mark.parametrize(
    ("type_", "stored", "read"),
    [
        (pa.decimal128(38, 9), LARGE, LARGE),
        (pa.uint64(), 2**64 - 1, 2**64 - 1),
        (pa.float32(), 0.1, Decimal("0.1")),
        (pa.float64(), float("nan"), UnreadableValue("NaN", "is not a finite number")),
        (pa.date32(), date(1, 1, 1), date(1, 1, 1)),
        (pa.date32(), 2**31 - 1, UnreadableValue("2147483647", "is not a date that rules can work with")),
        (pa.timestamp("ms", "Asia/Tokyo"), MOMENT, MOMENT),
        (pa.timestamp("ns"), NANOSECONDS, MOMENT.replace(microsecond=123456)),
        (pa.time32("ms"), time(17, 30), time(17, 30)),
        (pa.duration("s"), -90, timedelta(seconds=-90)),
        (pa.dictionary(pa.int8(), pa.string()), "007", "007"),
        (pa.binary(), b"\xff", b"\xff"),
        (pa.uuid(), uuid.UUID(int=1).bytes, str(uuid.UUID(int=1))),
        (pa.large_list(pa.list_(pa.float32())), [[0.1], None, []], [[Decimal("0.1")], None, []]),
        (pa.list_(pa.struct({"at": pa.timestamp("us")})), [None, {"at": MOMENT}], [None, {"at": MOMENT}]),
        (pa.map_(pa.int32(), pa.float64()), [(1, 2.5), (2, None)], {"1": Decimal("2.5"), "2": None}),
        (pa.map_(pa.int8(), pa.int8()), [(1, 2)] * 2, UnreadableValue("[[1,2],[1,2]]", "is a map with a repeated key")),
    ],
    ids=str,
)
def test_values_are_exact(save, type_, stored, read):
    records = list(read_records(save({"v": pa.array([stored, None, stored], type_)})))
    assert records == [(1, {"v": read}), (2, {"v": None}), (3, {"v": read})]


def test_sparks_last_day_does_not_wrap_around(save):
    last = datetime(9999, 12, 31, tzinfo=UTC)
    path = save({"v": [last]}, use_deprecated_int96_timestamps=True, store_schema=False)
    assert list(read_records(path)) == [(1, {"v": last})]


def test_an_interval_is_a_duration_unless_it_has_months(tmp_path):
    path = tmp_path / "in.parquet"
    duckdb.sql("SELECT unnest([INTERVAL '3 days 1 second', NULL, INTERVAL '14 months']) v").write_parquet(str(path))
    days, null, months = (row["v"] for _, row in read_records(path))
    assert (days, null, months.text) == (timedelta(3, 1), None, "P14M0DT0S")


def test_validate_applies_types_and_keeps_what_no_rule_wrote(save, tmp_path):
    times = pa.array([NANOSECONDS], pa.timestamp("ns", "Europe/Berlin"))
    path = save({"at": times, "later": times, "born": ["2000-01-31"], "total": [Decimal("1.10")], "x": [float("inf")]})
    (tmp_path / "r.yaml").write_text("""
ruleset: r
types: {born: date}
stages:
  - rules:
      - {name: born, field: born, test: "born < date('2001-01-01') and year(at) == 2024"}
      - {name: later, field: later, set: later + hours(1)}
      - {name: x, field: x, test: x > 0}
""")
    (packed := tmp_path / "in.gz").write_bytes(gzip.compress(path.read_bytes()))
    done = rulestream("validate", tmp_path / "r.yaml", path, packed)
    plain, unpacked = done.stdout.splitlines()
    assert plain == unpacked
    assert plain.startswith(
        '{"at":"2024-01-31T17:30:00.123456789Z","later":"2024-01-31T18:30:00.123456Z","born":"2000-01-31",'
        '"total":1.10,"x":"Infinity",'
    )
    assert json.dumps(json.loads(plain)).count('"error"') == 1
    assert "Infinity is not a finite number" in plain


def test_a_large_row_group_is_not_held_in_memory(save):
    path = save({"v": [os.urandom(1000) for _ in range(40_000)]})
    before = pa.total_allocated_bytes()
    assert max(pa.total_allocated_bytes() for _ in read_records(path)) - before < path.stat().st_size / 3


def test_damage_spoils_only_its_row_group(save):
    path = save({"v": ["first", "second", "broken", "fourth", "fifth"]}, row_group_size=2, write_page_checksum=True)
    path.write_bytes(path.read_bytes().replace(b"broken", b"brokeN", 1))
    *_, damaged, last = read_records(path)
    assert damaged == (3, Unreadable("row group 2 is damaged or encrypted; 2 of its records were not read", count=2))
    assert last == (5, {"v": "fifth"})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:-20], "damaged or cut short"),
        (lambda data: b"PARE\x30\0\0\0" + data, "is encrypted"),
        (lambda data: b"", "not a Parquet file"),
        (lambda data: data.replace(b"other", b"first"), "two columns are named 'first'"),
    ],
)
def test_what_cannot_be_read_is_named(save, change, message):
    path = save({"first": [1], "other": [2]}, store_schema=False)
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(SetupError, match=message):
        list(read_records(path))
