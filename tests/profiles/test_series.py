import json
import math
import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from rulestream.errors import SetupError
from rulestream.io.items import ReadOptions
from rulestream.profiles.series import SeriesScan
from rulestream.profiles.sources.opening import SourceOptions, open_source
from tests.support.cluster import Record
from tests.support.command import rulestream
from tests.support.shop import Shop

START = datetime(2024, 3, 1, tzinfo=UTC)
POINTS = [(START + timedelta(hours=row), 777.5 if row == 59 else 10.5 + row % 3) for row in range(400)]
SPIKE = (60, "2024-03-03T11:00:00Z", 777.5)


class Scan:
    def __init__(self, folder):
        self.folder, self.notes = folder, []

    def __call__(self, source, time="at", value="n", table=None, config=None, ruleset=None, **reading):
        how = ReadOptions(**reading)
        records = open_source(str(source), SourceOptions(self.notes.append, config, ruleset, how))
        return list(SeriesScan(records, time, value, self.notes.append).anomalies(table, how))

    def csv(self, rows, header="at;n"):
        (path := self.folder / "series.csv").write_text("\n".join([header, *(f"{at};{n}" for at, n in rows)]))
        return path

    def jsonl(self, records):
        (path := self.folder / "series.jsonl").write_text("\n".join(json.dumps(each) for each in records))
        return path


@pytest.fixture
def scan(tmp_path):
    return Scan(tmp_path)


def brief(anomalies):
    return [(each.row, each.time, each.value) for each in anomalies]


def test_the_command_prints_a_line_for_each_anomaly_and_exits_by_them(scan):
    options = "--time", "at", "--value", "n", "--json"
    done = rulestream("profile", "anomalies", scan.csv(POINTS), *options)
    assert (done.returncode, done.stderr) == (1, "1 anomaly in 400 rows\n")
    line = json.loads(done.stdout)
    assert (line["row"], line["time"], line["value"]) == SPIKE
    assert line["low"] < 10.5 < 12.5 < line["high"] < 15
    assert line["message"].startswith("the value is 777.5, where ")
    done = rulestream("profile", "anomalies", scan.csv(POINTS[:59]), *options)
    assert (done.returncode, done.stdout) == (0, "")


def test_cutting_a_file_short_changes_no_earlier_anomaly(scan):
    dice = random.Random(1)
    rows = [
        (START + timedelta(minutes=30 * row), round(50 * math.sin(row / 7.64) + dice.paretovariate(1) * row / 100, 4))
        for row in range(1500)
    ]
    whole = scan(scan.csv(rows))
    assert len(whole) > 3
    for length in (30, whole[1].row - 1, whole[1].row, whole[-1].row, 1100):
        assert scan(scan.csv(rows[:length])) == [each for each in whole if each.row <= length]


@pytest.mark.parametrize(
    "written",
    [
        lambda at: int(at.timestamp()),
        lambda at: f"{at.timestamp() * 1000:.0f}",
        lambda at: int(at.timestamp()) * 10**9,
        lambda at: f"{at:%d.%m.%Y %H:%M}",
        lambda at: f"{at:%m/%d/%Y %I:%M %p}",
        lambda at: f"{at + timedelta(hours=2):%Y-%m-%dT%H:%M}+02:00",
    ],
)
def test_times_and_numbers_are_read_as_people_write_them(scan, written):
    rows = [(written(at), str(n).replace(".", ",")) for at, n in POINTS]
    assert brief(scan(scan.csv(rows, "Order date;n"), time="Order date")) == [SPIKE]
    assert brief(scan(scan.jsonl({"at": at, "m": {"n": n}} for at, n in rows), value="m.n")) == [SPIKE]


def test_days_that_could_be_months_need_their_order(scan):
    path = scan.csv((f"{at:%d/%m/%Y %H:%M}", n) for at, n in POINTS[:100])
    with pytest.raises(SetupError, match="cannot be told from the months; give --date-order dmy or"):
        scan(path)
    assert brief(scan(path, date_order="dmy")) == [SPIKE]


def test_rows_are_sorted_and_keep_their_numbers(scan):
    assert brief(scan(scan.csv([*POINTS[:3], *POINTS[::-1]]))) == [(344, *SPIKE[1:])]
    assert "so they were sorted" in scan.notes[0]


def test_rows_without_a_time_or_a_number_are_counted_and_skipped(scan):
    odd = [{"at": str(START), "n": n} for n in (None, "n/a", True, [1], 10**400)] + [{"at": "soon", "n": 1}, [], {}]
    path = scan.jsonl([{"at": str(START), "n": 11}, *odd, *({"at": str(at), "n": n} for at, n in POINTS)])
    assert brief(scan(path)) == [(69, *SPIKE[1:])]
    assert "note: skipped 6 rows, from row 2 on, where n is empty or is not a number" in scan.notes


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (POINTS, {"value": "N"}, "no record has the field N of --value; did you mean n?"),
        (POINTS, {"time": "when"}, "no record has the field when of --time; there are at, n"),
        (POINTS, {"value": "n[*]"}, "name one field"),
        (POINTS, {"value": "at"}, "in no row is at a number; check --value"),
        (POINTS[:20], {}, "20 rows with a time and a value; the detector learns from the first 20"),
        ([], {}, "no rows with a time and a value"),
    ],
)
def test_what_cannot_be_scanned_is_said(scan, rows, options, message):
    with pytest.raises(SetupError) as raised:
        scan(scan.csv(rows), **options)
    assert message in str(raised.value)


def test_a_table_is_named_where_there_are_several(scan):
    with closing(sqlite3.connect(scan.folder / "shop.db")) as shop, shop:
        shop.executescript("CREATE TABLE loads (at text, n real); CREATE TABLE other (id integer)")
        shop.executemany("INSERT INTO loads VALUES (?, ?)", [(str(at), n) for at, n in POINTS])
    url = f"sqlite:///{scan.folder / 'shop.db'}"
    with pytest.raises(SetupError, match="has the tables loads, other; name one with --table"):
        scan(url)
    assert brief(scan(url, table="loads")) == [SPIKE]


def test_what_a_topics_rule_set_calls_sensitive_is_masked(scan, kafka):
    shop = Shop(kafka, scan.folder)
    shop.rules.write_text(shop.rules.read_text() + "sensitive: [at, n]\n")
    shop.publish([Record({"at": str(at), "n": n}) for at, n in POINTS])
    [anomaly] = scan(f"topic:{shop.raw}", config=shop.file)
    masked = dict.fromkeys(("time", "value", "observed", "low", "high"), "***")
    assert vars(anomaly) == masked | {"row": 60, "measure": "value", "message": "the value is higher than expected"}


def test_each_labelled_anomaly_in_the_taxi_rides_is_found(scan, test_data):
    folder = test_data / "nab-series"
    labels = [line.split(",") for line in (folder / "windows.csv").read_text().splitlines() if "nyc_taxi" in line]
    rows = [each.row for each in scan(folder / "nyc_taxi.csv.gz", "timestamp", "value") if each.row > 750]
    assert all(int(label[1]) <= row <= int(label[2]) for label, row in zip(labels, rows, strict=True))
