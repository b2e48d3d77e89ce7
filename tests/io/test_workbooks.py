import io
import json
import sys
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from rulestream.errors import SetupError
from rulestream.expr.values import Kind, UnreadableValue
from rulestream.io.items import ExpectedColumns, ReadOptions
from rulestream.io.records import read_records
from rulestream.rules.loader import load_ruleset
from tests.support.command import rulestream


def workbook(*rows, merged=(), **other_sheets):
    book = openpyxl.Workbook()
    for sheet, content in [(book.active, rows), *((book.create_sheet(k), v) for k, v in other_sheets.items())]:
        for row in content:
            sheet.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    return book


@pytest.fixture
def save(tmp_path):
    def save(book, *replacements):
        """The replacements make XML that only other programs write."""
        book.save(plain := io.BytesIO())
        with zipfile.ZipFile(plain) as source, zipfile.ZipFile(tmp_path / "in.xlsx", "w") as target:
            parts = {name: source.read(name).decode().replace("<v />", "<v></v>") for name in source.namelist()}
            for old, new in replacements:
                assert any(old in part for part in parts.values())
                parts = {name: part.replace(old, new) for name, part in parts.items()}
            for name, part in parts.items():
                target.writestr(name, part)
        return tmp_path / "in.xlsx"

    return save


def read(path, sheet=None, **kinds):
    return list(read_records(path, ReadOptions(expected=ExpectedColumns(kinds), sheet=sheet)))


def test_a_sheet_gives_the_records_of_its_csv_export(save, tmp_path):
    rows = [["Orders"], [], ["Zip", "Total ", "paid"], ["01234", 12.5, True], [], [" a", None, False], [7, 3, None]]
    (tmp_path / "in.csv").write_text("Orders,,\n,,\nZip,Total ,paid\n01234,12.5,true\n,,\n a,,false\n7,3,\n")
    kinds = {"zip": Kind.TEXT, "total": Kind.NUMBER, "paid": Kind.BOOLEAN}
    records = read(save(workbook(*rows), ("<v>7</v>", "<v>7.0</v>")), **kinds)
    assert records == read(tmp_path / "in.csv", **kinds)
    assert records[0] == (4, {"zip": "01234", "total": Decimal("12.5"), "paid": True})
    assert type(records[2][1]["zip"]) is str


@pytest.mark.parametrize("is_1904", [False, True])
def test_dates_and_times_are_exact(save, is_1904):
    book = workbook(list("abcd"))
    book.active.append([date(2024, 2, 29), datetime(2024, 1, 31, 23, 59, 59), time(17, 30), timedelta(hours=36)])
    if is_1904:
        book.epoch = CALENDAR_MAC_1904
    [(_, row)] = read(save(book), a=Kind.DATE)
    assert row == {"a": date(2024, 2, 29), "b": "2024-01-31T23:59:59", "c": "17:30:00", "d": "PT129600S"}


def test_a_stored_number_is_never_taken_for_thousands(save):
    rows = read(save(workbook(["n"], [1.234], ["2,5"], ["1.234"], [1e-7])), n=Kind.NUMBER)
    assert [row["n"] for _, row in rows] == [Decimal("1.234"), Decimal("2.5"), 1234, Decimal("1e-7")]
    with pytest.raises(SetupError, match=r"in\.xlsx:3: cannot tell"):
        read(save(workbook(["n"], [1.5], ["1.234"])), n=Kind.NUMBER)


def test_zeros_of_a_format_and_line_ends_are_kept(save):
    book = workbook(["zip", "note"], [1234, "a_x000D_\nb"], [5, "c"])
    book.active["A2"].number_format = "00000"
    assert read(save(book)) == [(2, {"zip": "01234", "note": "a\r\nb"}), (3, {"zip": "5", "note": "c"})]


def test_a_formula_needs_a_stored_result(save):
    book = workbook(["id", "n"], [1, "=0.1+0.2"], [2, "=A3"], [3, "=A4"], [4, "=T(1)"], [5, "#N/A"])
    results = [
        ("<f>0.1+0.2</f><v>", "<f>0.1+0.2</f><v>0.30000000000000004"),
        ("<f>A4</f><v>", "<f>A4</f><v>0"),
        ('r="B5"', 'r="B5" t="str"'),
    ]
    summed, without, placeholder, empty, error = (row for _, row in read(save(book, *results), n=Kind.NUMBER))
    assert (summed["n"], empty["n"]) == (Decimal("0.3"), None)
    assert "the formula in B3 has no stored result" in without.reason
    assert "B4" in placeholder.reason
    assert error["n"] == UnreadableValue("#N/A", "is an error in the workbook")
    assert read(save(book, *results, ('fullCalcOnLoad="1"', "")), n=Kind.NUMBER)[2][1]["n"] == 0


def test_merged_cells_share_their_value_but_for_a_title(save):
    rows = [["Rates"], ["land", "a", "b"], ["DE", 1, 2], [None, 3], ["AT", 4]]
    records = read(save(workbook(*rows, merged=["A1:C1", "A3:A4", "B4:C4"])))
    assert [list(row.values()) for _, row in records] == [["DE", "1", "2"], ["DE", "3", "3"], ["AT", "4", None]]


def test_no_cell_is_lost_to_a_wrong_size_or_a_missing_name(save):
    records = read(save(workbook(["a"], *[[1]] * 250, [1, 2]), ('ref="A1:B252"', 'ref="A1"')))
    assert len(records) == 251
    assert records[-1][1].reason == "cell B252 has a value, and its column has no name"


def test_one_of_several_sheets_has_to_be_named(save):
    book = workbook(["a"], [1], Empty=[], Other=[["b"], [2]])
    assert read(save(book), "other") == read(save(book), b=Kind.TEXT) == [(2, {"b": "2"})]
    with pytest.raises(SetupError, match="it has the sheets 'Sheet', 'Other'; give --sheet"):
        read(save(book))
    with pytest.raises(SetupError, match="there is no sheet 'x'; it has 'Sheet', 'Empty', 'Other'"):
        read(save(book), "x")
    book["Other"].sheet_state = "hidden"
    assert read(save(book)) == [(2, {"a": "1"})]


def test_what_cannot_be_read_is_named(save, monkeypatch):
    with pytest.raises(SetupError, match="damaged"):
        read(path := save(workbook(["a"], [1]), ("</sheetData>", "")))
    path.write_bytes(b"")
    with pytest.raises(SetupError, match="the file is empty"):
        read(path)
    path.write_bytes(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1")
    with pytest.raises(SetupError, match=r"\.xls workbook, or an encrypted one"):
        read(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("orders.csv", "a")
    with pytest.raises(SetupError, match="a zip archive; unpack it"):
        read(path)
    monkeypatch.delitem(sys.modules, "rulestream.io.workbooks")
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(SetupError, match=r"needs the package openpyxl; install rulestream with its extra \[xlsx\]"):
        read(path)


RULES = """\
ruleset: r
lookups:
  vat: {file: in.xlsx, sheet: Vat, key: code, value: rate, types: {rate: "decimal(4,3)"}}
stages:
  - rules:
      - {name: vat, field: vat, set: "lookup('vat', code)"}
      - {name: fee, table: {file: in.xlsx, sheet: Fees}}
      - {name: weight, field: weight, test: weight > 0}
"""
FEES = [["if:weight", "then:fee"], ["< 2", 1.234], [">= 2", "2,5"]]


def test_records_a_lookup_and_a_table_come_from_sheets(save, tmp_path):
    path = save(workbook(["code", "weight"], [3, 1.5], ["3", 2], Vat=[["code", "rate"], [3, 0.125]], Fees=FEES))
    (tmp_path / "r.yaml").write_text(RULES)
    done = rulestream("validate", tmp_path / "r.yaml", path, "--sheet", "Sheet")
    assert done.returncode == 0, done.stderr
    rows = map(json.loads, done.stdout.splitlines())
    assert [(row["vat"], row["fee"]) for row in rows] == [(0.125, 1.234), (0.125, 2.5)]


def test_a_bad_cell_keeps_a_rule_set_from_loading(save, tmp_path):
    save(workbook(Vat=[["code", "rate"], [3, "#REF!"]], Fees=[["if:weight", "status"], [], [1, "BAD"]]))
    (tmp_path / "r.yaml").write_text(RULES)
    with pytest.raises(SetupError) as raised:
        load_ruleset(tmp_path / "r.yaml")
    assert "in.xlsx:2: column rate: #REF! is an error in the workbook" in str(raised.value)
    assert "in.xlsx:3:1: column status: write PASS, WARN or FAIL, not BAD" in str(raised.value)
