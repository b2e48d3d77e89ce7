from datetime import date
from decimal import Decimal

import pytest

from rulestream.errors import SetupError
from rulestream.expr.values import Kind
from rulestream.io.items import ExpectedColumns, ReadOptions
from rulestream.io.records import CsvTable
from rulestream.io.tables import matching_name


def opened(path, kinds):
    return CsvTable(path, ReadOptions(expected=ExpectedColumns(kinds), has_flags=False))


@pytest.fixture
def read(tmp_path):
    def read(text, names=()):
        path = tmp_path / "rates.csv"
        path.write_text(text, encoding="utf-8", newline="")
        list(opened(path, dict.fromkeys(names, Kind.TEXT)).rows())  # raises if a row is unreadable
        return opened(path, dict.fromkeys(names, Kind.TEXT))

    return read


def test_rows_come_with_their_lines_and_empty_cells_as_none(read):
    table = read('code,name\n\nNO," two\r\nlines "\nSE,\n')
    assert list(table.rows()) == [(3, {"code": "NO", "name": "two\r\nlines"}), (5, {"code": "SE", "name": None})]


def test_a_column_is_found_whatever_its_case_and_spaces(read):
    table = read(" Country  CODE ,rate,Rate\nNO,1,2\n")
    assert [matching_name(name, table.columns) for name in ("country code", "Rate", "RATE", "other")] == [
        "Country  CODE",
        "Rate",
        None,
        None,
    ]


def test_numbers_follow_the_files_decimal_mark(read):
    assert read("code;rate\nNO;1,250\nSE;0,5\n").value("rate", "1,250", Kind.NUMBER) == Decimal("1.250")
    assert read("code,rate\nNO,1.250\n").value("rate", "1.250", Kind.NUMBER) == Decimal("1.250")


def test_a_number_with_two_readings_is_rejected(read):
    with pytest.raises(ValueError, match=r"decimals or thousands; add `decimal_mark: '\.'`"):
        read("code;rate\nNO;1.250\n").value("rate", "1.250", Kind.NUMBER)


@pytest.mark.parametrize(
    ("text", "columns", "count"),
    [
        ("code\nNO\nSE\n", ["code"], 2),
        ('name\n"Smith, J"\n', ["name"], 1),
        ("code,name\n", ["code", "name"], 0),
        (",code\n0,NO\n1,SE\n", ["column_1", "code"], 2),
        ("id,,name\n1,x,Ann\n2,y,Bo\n", ["id", "column_2", "name"], 2),
        ("land,2023,2024\nNO,1,2\n", ["land", "2023", "2024"], 1),
        ("Rates\n\nland,2023,2024\nNO,1,2\n", ["land", "2023", "2024"], 1),
        ("Rates\nland,2023,2024\nNO,1,2\n", ["land", "2023", "2024"], 1),
        ("Exported:,2024-01-31\nBy:,admin\n\ncode,rate\nNO,1\n", ["code", "rate"], 1),
        ("Rates by land\ncode;rate, EUR\nNO;1,5\nSE;2,5\n", ["code", "rate, EUR"], 2),
        ("if:qty,then:volume,status\n< 0,,FAIL\n[0..10),Low,\n", ["if:qty", "then:volume", "status"], 2),
        ("a,b,c,d\n1,,,\n,2,,\n3,,,\n", ["a", "b", "c", "d"], 3),
    ],
)
def test_the_header_is_found_without_hints(read, text, columns, count):
    table = read(text)
    assert (table.columns, len(list(table.rows()))) == (columns, count)


def test_a_header_that_could_be_either_row_needs_a_known_name(read):
    text = "code,,name\nNO,x,Norway\nSE,y,Sweden\n"
    with pytest.raises(SetupError, match="cannot tell which row holds the column names"):
        read(text)
    assert len(list(read(text, ["code"]).rows())) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "the file is empty"),
        ("code,code\nNO,SE\n", ":1: two columns are named 'code'"),
        ("code,name\nNO,Norway\nKR,Korea, South\nSE,Sweden\n", ":3: the row has 3 cells and the header 2; put quotes"),
        ("code,name\nNO,Norway\nSE\n", ":3: the row has 1 cell and the header 2"),
        ('code,name\nNO,"Norway\nSE,Sweden\n', ":2: a quote is left open"),
    ],
)
def test_a_broken_table_is_rejected_with_its_line(read, text, message):
    with pytest.raises(SetupError, match=message):
        read(text)


def test_a_typed_column_takes_its_decimal_mark_from_the_whole_file(tmp_path):
    (tmp_path / "l.csv").write_text("code;rate\n" + "a;1,250\n" * 300 + "b;0,5\n")
    assert next(opened(tmp_path / "l.csv", {"rate": Kind.NUMBER}).rows()) == (
        2,
        {"code": "a", "rate": Decimal("1.250")},
    )


def test_cells_are_typed_as_in_a_file_of_records(tmp_path):
    (tmp_path / "l.csv").write_text("Day,open\n31.01.2024,yes\n")
    rows = opened(tmp_path / "l.csv", {"day": Kind.DATE, "open": Kind.BOOLEAN}).rows()
    assert list(rows) == [(2, {"day": date(2024, 1, 31), "open": True})]
