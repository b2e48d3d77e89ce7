import pytest

from rulestream.expr.lookups import LookupType
from rulestream.expr.parser import parse, parse_written
from rulestream.expr.syntax import ExpressionError, Scope

SCOPE = Scope(lookups={"rates": LookupType()})


@pytest.mark.parametrize(
    ("text", "offset", "words"),
    [
        ("n = 1", 2, "compare with =="),
        ("a && b", 2, "write `and`"),
        ("a AND b", 2, "write `and`"),
        ("a <> b", 2, "write !="),
        ("a; b", 1, "not an expression"),
        ("a > 1 # or 2", 6, "no comments"),
        ("  n > 0 and uper(s)", 12, "did you mean upper(s)?"),
        ("größe > 0 and length(s)", 14, "did you mean len(x)?"),
        ("s.upper()", 0, "there are no methods; did you mean upper(s)?"),
        ("substr(s)", 0, "do not fit substr(s, start[, length])"),
        ("round(x, digits=2)", 0, "do not fit round(x[, places])"),
        ("x in ('a', 'b')", 5, "square brackets"),
        ("x in ['a' 'b']", 6, "put a comma"),
        ("s[1:3]", 2, "substr"),
        ("x ** 2", 0, "no powers"),
        ("f'{x}'", 0, "f-strings"),
        ("b'a'", 0, "neither a number nor text"),
        ("(lambda: 1)()", 0, "no function"),
        ("__import__('os')", 0, "no function"),
        ("x is 5", 5, "`is` goes only with null"),
        ("x == NULL", 5, "write null"),
        ("x == ‘a’", 5, "straight quote"),
        ("x == 'a", 5, "never closed"),
        ("day > 2024-10-10", 6, "date('2024-10-10')"),
        ("items[*].qty > 0", 5, "each"),
        ("o.from > 0", 2, "reserved"),
        ("matches(s, '\\bx')", 11, "write r'...'"),
        ("regex_replace(s, '(a)', '\\1')", 24, "write r'...'"),
        ("regex_replace(s, '(a)', r'\\2')", 24, "names group 2"),
        ("matches(s, '(?=a)')", 11, "not an RE2 pattern"),
        ("zip == 01234", 7, "no leading zero"),
        ("n > 1e-05 and Net Weight > 0", 14, "_item['Unit Price']"),
        ("is_date(s, 'dd.MM.yyyy')", 11, "'%d.%m.%Y %H:%M:%S'"),
        ("timestamp(s, '%Y-%m-%d %T')", 13, "not a strptime format"),
        ("date(s, '%d.%d.%Y')", 8, "not a strptime format"),
        ("today('Berlin')", 6, "names no time zone"),
        ("hmac(s, 'RULESTREAM_NO_SUCH_KEY')", 8, "RULESTREAM_NO_SUCH_KEY is not set"),
        ("date(s, zone='Berlin')", 13, "names no time zone"),
        ("date(zone='UTC')", 0, "do not fit date(x[, format][, zone])"),
        ("date(s, zones='UTC')", 0, "do not fit date("),
        ("origin(s)", 0, "do not fit origin()"),
        ("format_time(t, 'yyyy')", 15, "not a strftime format"),
        ("from_epoch(n, 'sec')", 14, "'s', 'ms' or 'us'"),
        ("business_days(a, b, 'Germany')", 20, "like 'DE'"),
        ("is_phone(s, 'de')", 12, "like 'DE'"),
        ("regex_extract(s, '(a)', 2)", 24, "groups go from 0 to 1"),
        ("hmac(s, name)", 8, "named in quotes"),
        ("lookup('rate', c)", 7, "did you mean rates?"),
        ("changed('status')", 8, "without quotes"),
        ("[1 for a, b in xs]", 7, "one plain name"),
        ("not " * 70 + "x", 0, "nested over 60 deep"),
        ("(" * 300 + "x" + ")" * 300, 200, "too many nested parentheses"),
        ("x" * 100_001, 0, "at most 100,000 characters"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_an_error_points_at_its_place_and_has_a_hint(text, offset, words):
    with pytest.raises(ExpressionError) as raised:
        parse(text, SCOPE)
    [(found_at, message)] = raised.value.diagnostics
    assert words in message
    assert found_at == offset


def test_every_error_in_an_expression_is_named():
    with pytest.raises(ExpressionError) as raised:
        parse("uper(s) == lowr(s)")
    assert [offset for offset, _ in raised.value.diagnostics] == [0, 11]


@pytest.mark.parametrize("text", ["UNKNOWN", "(none)", "Low Volume", "?", "N/A"])
def test_text_that_lost_its_quotes_is_not_written(text):
    with pytest.raises(ExpressionError, match=r"\{value: "):
        parse_written(text, SCOPE)


@pytest.mark.parametrize("text", ["now()", "_item.code", "_value", "(null)"])
def test_what_is_plainly_an_expression_is_written(text):
    assert parse_written(text, SCOPE).text == text


def test_layout_leaves_the_canonical_text_alone():
    assert parse('n>0 and s=="a b"').canonical == parse("n > 0\n  and s == 'a b'").canonical
    assert parse("s == 'a b'").canonical != parse("s == 'a  b'").canonical
