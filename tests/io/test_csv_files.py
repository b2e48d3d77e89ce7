import gzip
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from rulestream.errors import SetupError
from rulestream.expr.values import Kind
from rulestream.io.cells import ExpectedColumns
from rulestream.io.items import Unreadable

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
    return lambda data, columns=COLUMNS, **options: [row for _, row in read("in.csv", data, columns=columns, **options)]


@pytest.mark.parametrize("name", ["in.csv", "IN.TSV.gz", "in.txt"])
@pytest.mark.parametrize("data", VARIANTS.values(), ids=VARIANTS)
def test_every_way_of_saving_gives_the_clean_rows(read, name, data):
    assert repr([row for _, row in read(name, data, columns=COLUMNS)]) == repr(ROWS)


def test_text_keeps_its_spaces_for_rules_to_see(rows):
    assert rows("name,zip\n a , \n") == [{"name": " a ", "zip": " "}]


def test_a_cell_that_does_not_parse_stays_text_and_is_noted_once(rows, notes):
    columns = ExpectedColumns({"price": Kind.NUMBER, "day": Kind.DATE})
    assert rows("price,day\n1.5,2024-01-31\nn/a,01/02/2024\n$3,\n", columns) == [
        {"price": Decimal("1.5"), "day": date(2024, 1, 31)},
        {"price": "n/a", "day": "01/02/2024"},
        {"price": "$3", "day": None},
    ]
    assert [note.partition(": ")[2] for note in notes] == [
        "line 3: 'price' is not a number; such cells stay text",
        "line 3: 'day' is not a date like 2024-01-31, or its day cannot be told from its month; such cells stay text",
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


def test_another_code_page_needs_the_option(rows):
    data = "name,zip\nМосква,1\nBern,2\n".encode("cp1251")
    foreign, plain = rows(data)
    assert "--encoding" in foreign.reason
    assert foreign.data == "Москва,1".encode("cp1251")
    assert plain == {"name": "Bern", "zip": "2"}
    assert rows(data, encoding="cp1251")[0]["name"] == "Москва"


def test_an_unclear_header_needs_the_option(rows):
    text = "who,,what\nfirst,last,thing\nAnn,Lee,hat\n"
    with pytest.raises(SetupError, match="--header-line"):
        rows(text)
    assert rows(text, header_line=2) == [{"first": "Ann", "last": "Lee", "thing": "hat"}]


def test_the_delimiter_can_be_named(rows):
    assert rows("name:zip\na,b:1\n", delimiter=":") == [{"name": "a,b", "zip": "1"}]


@pytest.mark.parametrize("broken", ['"Ann,1', "Ann", "Ann,Lee,1", '"An"n,1'])
def test_a_broken_row_spoils_no_other(read, broken):
    items = read("in.csv", f'name,zip\n{broken}\nBo,2\n"Cy\nJr",3\nDi,4\n', columns=COLUMNS)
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
