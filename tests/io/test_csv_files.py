import gzip
import os
import threading
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from rulestream.errors import SetupError
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import Kind
from rulestream.io.items import ExpectedColumns, ReadOptions, Unreadable
from rulestream.io.records import read_records

COLUMNS = ExpectedColumns({"name": Kind.TEXT, "zip": Kind.TEXT, "price": Kind.NUMBER, "paid": Kind.BOOLEAN})
CLEAN = 'name,zip,price,paid\nZoë Müller,01234,1234.50,true\n"Smith, ""J""",,0.5,false\nBo,99999,,true\n'
GERMAN = 'name;zip;price;paid\nZoë Müller;01234;1234,50;true\n"Smith, ""J""";;0,5;false\nBo;99999;;true\n'
ROWS = [
    {"name": "Zoë Müller", "zip": "01234", "price": Decimal("1234.50"), "paid": True},
    {"name": 'Smith, "J"', "zip": None, "price": Decimal("0.5"), "paid": False},
    {"name": "Bo", "zip": "99999", "price": None, "paid": True},
]
VARIANTS = {
    "clean": CLEAN,
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")},
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\nBo", "\n\n  \n,,,\nBo") + ",,,\n\n",
    "title": "Customers\n\n" + CLEAN,
    "padded title": "Customers,,,\n,,,\n" + CLEAN,
    "export details": "Exported:,2024-01-31\nBy:,admin\n" + CLEAN,
    "group names": "Who,,What,\n" + CLEAN,
    "header case": CLEAN.replace("name,zip,price,paid", "NAME,Zip,Price,PAID"),
    "header spaces": CLEAN.replace("name,zip,price,paid", " name ,zip\u00a0,price , paid"),
    "number spaces": CLEAN.replace("0.5,false", " 0.5 , FALSE"),
    "thousands": CLEAN.replace("1234.50", '"1,234.50"'),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter below the header": CLEAN.replace("e\n", "e,\n"),
    "space after each delimiter": GERMAN.replace(";", "; "),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234,50", "1.234,50"),
    "quoted decimal commas": CLEAN.replace("1234.50", '"1234,50"').replace("0.5", '"0,5"'),
    "sep line": "sep=;\n" + GERMAN,
    "pipes": GERMAN.replace(";", "|"),
    "unicode text from excel": GERMAN.replace(";", "\t").replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "all at once": gzip.compress(("Kunden, März;;;\n\n" + GERMAN).replace("\n", "\r\n").encode("cp1252"), mtime=0),
}


@pytest.fixture
def rows(read):
    return lambda data, expected=COLUMNS, **options: [
        row for _, row in read("in.csv", data, expected=expected, **options)
    ]


@pytest.mark.parametrize("name", ["in.csv", "IN.TSV.gz", "in.txt"])
@pytest.mark.parametrize("data", VARIANTS.values(), ids=VARIANTS)
def test_every_way_of_saving_gives_the_clean_rows(read, name, data):
    assert repr([row for _, row in read(name, data, expected=COLUMNS)]) == repr(ROWS)


def test_text_keeps_its_spaces_for_rules_to_see(rows):
    assert rows("name,zip\n a , \n") == [{"name": " a ", "zip": " "}]


def test_a_cell_that_does_not_parse_stays_text_and_is_noted(rows, notes):
    columns = ExpectedColumns({"price": Kind.NUMBER, "day": Kind.DATE})
    assert rows("price,day\n1.5,2024-01-31\nn/a,01/02/2024\n$3,\n", columns) == [
        {"price": Decimal("1.5"), "day": date(2024, 1, 31)},
        {"price": "n/a", "day": "01/02/2024"},
        {"price": "$3", "day": None},
    ]
    assert [note.partition(": ")[2] for note in notes] == [
        "line 3: 'price' is not a number, and stays text",
        "line 3: 'day' is not a date like 2024-01-31, and stays text",
        "line 4: 'price' is not a number, and stays text",
    ]


@pytest.mark.parametrize("text", ["name;price\na;1.234\n", "name;price\na;1,234\n", 'name,price\na,"1,234"\n'])
def test_a_number_with_two_readings_needs_the_option(rows, text):
    with pytest.raises(SetupError, match=r"in\.csv:2: .*'price'.*--decimal-mark"):
        rows(text)
    assert {rows(text, decimal_mark=mark)[0]["price"] for mark in ".,"} == {1234, Decimal("1.234")}


@pytest.mark.parametrize(
    "days",
    [
        "01.02.2024|2024-03-31",
        "01/02/2024|31/03/2024",
        "2/1/2024|3/31/2024",
        "2024/02/01|2024/03/31",
        "1 Feb 2024|31 Mar 2024",
    ],
)
def test_dates_are_read_in_the_one_order_that_their_column_allows(rows, days):
    cells = days.split("|")
    found = rows(
        "day,at\n" + "".join(f"{day},{day} 17:30\n" for day in cells),
        ExpectedColumns({"day": Kind.DATE, "at": Kind.TIMESTAMP}),
    )
    assert [row["day"] for row in found] == [date(2024, 2, 1), date(2024, 3, 31)]
    assert found[0]["at"] == datetime(2024, 2, 1, 17, 30, tzinfo=UTC)


def test_other_numbers_settle_the_decimal_mark(rows):
    assert rows("name;price\na;1.234\nb;2,5\n")[0]["price"] == 1234
    assert rows("name,price\na,1.234\n")[0]["price"] == Decimal("1.234")


def test_a_guessed_encoding_is_named_and_the_option_overrides_it(rows, notes):
    data = "name,zip\nGenève,1\n".encode("cp850")
    assert rows(data)[0]["name"] != "Genève"
    assert "guessed the encoding" in notes[0]
    assert notes.pop().endswith("if that is wrong, give --encoding")
    assert (rows(data, encoding="cp850")[0]["name"], notes) == ("Genève", [])


def test_a_row_in_another_encoding_than_the_others_is_unreadable_alone(rows):
    good, bad = rows("name,zip\nZoë,1\n".encode() + b"caf\xe9,2\n")
    assert (good["name"], bad.data) == ("Zoë", b"caf\xe9,2")
    assert "--encoding" in bad.reason


def test_an_unclear_header_needs_the_option(rows):
    text = "who,,what\nfirst,last,thing\nAnn,Lee,hat\n"
    with pytest.raises(SetupError, match="--header-line"):
        rows(text)
    assert rows(text, header_line=2) == [{"first": "Ann", "last": "Lee", "thing": "hat"}]


def test_the_delimiter_can_be_named(rows):
    assert rows("name:zip\na,b:1\n", delimiter=":") == [{"name": "a,b", "zip": "1"}]


@pytest.mark.parametrize("broken", ['"Ann,1', "Ann", "Ann,Lee,1", '"An"n,1'])
def test_a_broken_row_spoils_no_other(read, broken):
    items = read("in.csv", f'name,zip\n{broken}\nBo,2\n"Cy\nJr",3\nDi,4\n', expected=COLUMNS)
    assert isinstance(items[0][1], Unreadable)
    assert (items[0][0], items[0][1].data) == (2, broken.encode())
    assert [(line, row["name"]) for line, row in items[1:]] == [(3, "Bo"), (4, "Cy\nJr"), (6, "Di")]


def test_rows_past_the_first_lines_are_read_alike(rows):
    assert rows("name,price\n" + '"a\nb",1.5\n' * 500) == [{"name": "a\nb", "price": Decimal("1.5")}] * 500


def test_a_late_value_in_a_nameless_column_is_not_dropped(rows):
    assert isinstance(rows("name,zip,\n" + "a,1,\n" * 300 + "b,2,late\n")[-1], Unreadable)


def test_skipped_titles_and_a_totals_row_are_noted(rows, notes):
    assert len(rows("Customers\n" + CLEAN + "Total,,1235.00,\n")) == 4
    assert "took line 2 for the column names" in notes[0]
    assert "line 6 looks like a row of totals" in notes[1]


def test_a_cell_that_equals_a_fields_name_does_not_become_the_header(rows):
    assert len(rows("key,value\nsize,1\n\nname,2\nzip,3\n")) == 3


DAYS = ExpectedColumns({"day": Kind.DATE})


@pytest.mark.parametrize(("last", "first"), [("13/01/2024", date(2024, 1, 2)), ("01/13/2024", date(2024, 2, 1))])
def test_the_date_order_is_settled_by_a_row_far_below(rows, last, first):
    found = rows("n,day\n" + "1,02/01/2024\n" * 900 + f"2,{last}\n", DAYS)
    assert {row["day"] for row in found} == {first, date(2024, 1, 13)}


def test_the_decimal_mark_is_settled_by_a_row_far_below(rows):
    assert rows("name;price\n" + "a;1.250\n" * 900 + "b;0,5\n")[0]["price"] == 1250


def test_a_date_order_that_nothing_settles_is_asked_for(rows):
    with pytest.raises(SetupError, match=r"in\.csv:2: .*'day'; give --date-order dmy or --date-order mdy"):
        rows("n,day\n1,02/01/2024\n", DAYS)
    assert rows("n,day\n1,02/01/2024\n", DAYS, date_order="mdy")[0]["day"] == date(2024, 2, 1)


def test_a_pipe_is_not_read_twice_to_settle_a_cell(tmp_path):
    os.mkfifo(pipe := tmp_path / "in.csv")
    threading.Thread(target=pipe.write_text, args=["n,day\n" + "1,02/01/2024\n" * 900 + "2,13/01/2024\n"]).start()
    with pytest.raises(SetupError, match="--date-order"):
        list(read_records(pipe, ReadOptions(expected=DAYS)))


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_line_end_within_a_cell_is_kept(read, end):
    assert read("in.csv", f'a,b\r\n"x{end}y",1\r\nz,2\r\n') == [
        (2, {"a": f"x{end}y", "b": "1"}),
        (4, {"a": "z", "b": "2"}),
    ]


def test_a_lone_pair_of_quotes_is_a_null_and_a_skipped_row_is_noted(rows, notes):
    assert [row["name"] for row in rows('name\na\n""\n\nb\n\n')] == ["a", None, "b"]
    assert len(notes) == 1
    assert "line 4: the row is empty" in notes[0]


EXPORT = 'name,price\n\\N,3\nC:\\temp,NULL\n"tube 2\\" long",4\na\\,b\\\\,5\n'


def test_a_databases_export_is_read_with_its_nulls_and_escapes(rows, notes):
    found = [tuple(row.values()) for row in rows(EXPORT, nulls=["\\N", "NULL"], escape="\\")]
    assert (found, notes) == ([(None, 3), ("C:\\temp", None), ('tube 2" long', 4), ("a,b\\", 5)], [])


def test_without_the_options_a_databases_export_gets_messages_that_name_them(rows, notes):
    assert rows(EXPORT)[2].reason.endswith("or give --escape '\\'")
    assert "line 2: \\N is text; if it means null, give --null '\\N'" in notes[0]


@pytest.mark.parametrize("text", ["I,101,Stone\nU,102,Marsh\n", "I,Stone\nU,Marsh\nI,Field\n"])
def test_a_first_row_that_looks_like_data_is_noted(rows, notes, text):
    rows(text)
    assert "line 1 looks like data" in notes[0]
    assert len(rows(text, no_header=True)) == text.count("\n")
    assert len(notes) == 1


def test_a_file_without_a_header_takes_given_names(rows):
    assert rows("Ann,1.5\n", no_header=True) == [{"column_1": "Ann", "column_2": "1.5"}]
    assert rows("Ann,1.5\n", columns=["name", "price"]) == [{"name": "Ann", "price": Decimal("1.5")}]
    with pytest.raises(SetupError, match="its rows have 2 cells; name that many columns"):
        rows("Ann,1.5\n", columns=["name"])


def test_a_header_stays_one_though_every_row_is_wider(rows):
    found = rows("part,cost,qty\nP1,$0,06,9\nP2,$0,07,9\n", ExpectedColumns())
    assert [row.reason.partition(";")[0] for row in found] == ["the row has 4 cells and the header 3"] * 2


def test_a_stray_quote_that_swallows_rows_is_noted(rows, notes):
    rows('name,zip\n"two\nlines",0\n"pipe 3 inch,5\nnut,1\ntube 2",7\n')
    assert [note.partition(": ")[2][:34] for note in notes] == ["line 4: a quoted cell spans lines "]


@pytest.mark.parametrize(
    ("kind", "cell", "note"),
    [
        (Kind.NUMBER, "04842", "loses a leading 0 or +"),
        (Kind.NUMBER, "+4930123456", "loses a leading 0 or +"),
        (Kind.DATE, "14-Nov-06", "is taken to end in a year from 1969 to 2068"),
        (Kind.TIMESTAMP, "2024-03-01 10:00:00.1234567", "is cut to whole microseconds"),
        *((Kind.NUMBER, cell, None) for cell in ("0", "0.5", "-0.25")),
        *((Kind.TIMESTAMP, cell, None) for cell in ("2024-03-01 10:00:00.1234560", "31.01.2024 10:00", "2024-1-31")),
        (Kind.TIME, "10:11:12", None),
    ],
)
def test_what_a_conversion_loses_or_assumes_is_noted_once(rows, notes, kind, cell, note):
    rows(f"n,v\n1,{cell}\n2,{cell}\n", ExpectedColumns({"v": kind}))
    assert [note in each for each in notes] == ([True] if note else [])


def test_cells_that_do_not_fit_their_declared_type_are_reported_and_counted(rows, notes):
    expected = ExpectedColumns({"qty": Kind.NUMBER}, types={"qty": DeclaredType("int")})
    rows("id,qty\n1,4\n2,1.5\n3,abc\n" + "4,99999999999\n" * 9, expected)
    assert [note.partition(": ")[2] for note in notes[:3] + notes[-1:]] == [
        "line 3: 'qty' is not within its type int",
        "line 4: 'qty' is not a number, and stays text",
        "line 5: 'qty' is not within its type int",
        "in 10 rows, 'qty' is not within its type int",
    ]
