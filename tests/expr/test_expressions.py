"""Cases that the files in tests/cases leave out, on both evaluators."""

import decimal
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from rulestream.expr.context import Context
from rulestream.expr.parser import parse
from rulestream.expr.values import UNAVAILABLE, EvaluationError, from_float
from tests.rules.support import ruleset_of, run

RECORD = {
    "n": 5,
    "s": "abc",
    "none": None,
    "xs": [1, 2],
    "mixed": [1, "a"],
    "rows": [{"xs": [1]}, {}],
    "o": {"class": 1},
    "µ": 1,
    "_id": 7,
    "d": date(2024, 2, 29),
    "huge": Decimal("1e999999"),
    "nan": from_float(float("nan")),
}
CONTEXT = Context(
    key={"id": 1}, headers={"a": "b"}, topic="t", now=datetime(2024, 3, 1, 23, tzinfo=UTC), has_unreadable=True
)


def entry_for(test):
    return run(ruleset_of(f"- {{name: e, test: {json.dumps(test)}}}"), RECORD, CONTEXT)[1][0]


@pytest.mark.parametrize(
    "test",
    [
        "text(1 / 3) == '0.' + '33333333333333333333333333333333333333'",
        "hours(36) > time('23:59') and time('08:00') <= hours(8) and hours(-1) < time('00:00')",
        "time('08:00') != hours(8)",
        "text(100 / 0.1) == '1000' and text(1.10 * 2) == '2.20'",
        "12345678901234567890123456789012345678 + 0.1 - 0.1 == 12345678901234567890123456789012345678",
        "-7.5 // 2 == -4 and -7.5 % 2 == 0.5 and 7 % -2 == -1",
        "text(round(-0.4)) == '0' and round(n, places=1) == 5",
        "[1, [null]] == [1.0, [null]] and [true] != [1]",
        "2 not in [1, null] and null in [null]",
        "any(x > 0 for x in mixed) and not all(x < 0 for x in mixed)",
        "[y for row in rows for y in row.xs] is null",
        "coalesce(n, 1 / 0) == 5",
        "µ == 1 and _id == 7 and o['class'] == 1",
        "o.__class__ is null",
        "len('\\d') == 2 and len('\\n') == 1 and '\\u00e9' == 'é' and r'\\n' != '\\n'",
        "n > 0\nand n < 9",
        "d == '2024-02-29' and d in ['2024-02-29'] and d != 'soon' and d < '2024-02-29T00:00:01'",
        "d + hours(36) == timestamp('2024-03-01 12:00') and text(d + days(1)) == '2024-03-01'",
        "(now() - d) / hours(1) == 47 and today('Asia/Tokyo') == date('2024-03-02')",
        "regex_replace('abc', 'b*', '-') == '-a-c-'",
        "not matches('٣', '\\d') and matches('é', '\\pL')",
        "_key.id == 1 and _headers.a == 'b' and _topic == 't' and _timestamp is null",
        "_parent is null and _index is null and _value.n == _root.n",
    ],
)
def test_holds(test):
    assert entry_for(test) == {"rule": "e", "path": "$", "status": "PASS"}


@pytest.mark.parametrize("test", ["none + 1 > 0", "null", "n in none", "none in []", "xs[none] > 0", "changed(n)"])
def test_is_null(test):
    assert entry_for(test) == {"rule": "e", "path": "$", "status": "SKIP", "reason": "null"}


@pytest.mark.parametrize(
    ("test", "error"),
    [
        ("n / 0 > 1", "division by zero"),
        ("s > n", 'cannot put the text "abc" and the number 5 in order'),
        ("s.x == 1", 'cannot look in the text "abc" for the text "x"'),
        ("s[0] == 'a'", 'cannot look in the text "abc" for the number 0'),
        ("xs[0.5] == 1", "the number 0.5 is not a whole number"),
        ("upper(o) == ''", "upper() needs text, not an object"),
        (
            "year(s) > 0",
            'year() needs a date or a timestamp, not the text "abc"; convert it with date() or timestamp()',
        ),
        ("all(x for x in s)", 'a list is needed, not the text "abc"'),
        ("1 if n else 2", "true or false is needed, not the number 5"),
        ("nan == null", "NaN is not a finite number"),
        ("huge * huge > 0", "a result is out of range"),
        ("d + days(1e7) > d", "a result is out of range"),
        ("date('2023-02-29') < d", 'the text "2023-02-29" is not a date'),
        ("matches(s, s + '(')", 'the text "abc(" is not an RE2 pattern: missing )'),
    ],
)
def test_cannot_be_evaluated(test, error):
    assert entry_for(test) == {"rule": "e", "path": "$", "status": "FAIL", "error": error}


def test_the_callers_decimal_context_changes_nothing():
    with decimal.localcontext(prec=2):
        assert entry_for("abs(-1.234) * n + round(1.2345, 3) - -sum([0.001]) == 7.406")["status"] == "PASS"


def test_an_expression_on_its_own_sees_the_whole_context():
    context = Context(key=1, op="update", before={"n": 4}, now=datetime(2024, 3, 1, tzinfo=UTC))
    assert parse("changed(n) and _before.n + _key == n and year(now()) == 2024").holds({"n": 5}, context)
    assert parse("missing > 0").holds({}) is False


@pytest.mark.parametrize(("text", "words"), [("gone > 0", "did not send"), ("1 / 0 > 0", "zero"), ("1", "true or")])
def test_an_expression_on_its_own_raises_one_type_of_error(text, words):
    with pytest.raises(EvaluationError, match=words):
        parse(text).holds({"gone": UNAVAILABLE})
