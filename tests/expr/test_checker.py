from datetime import UTC, date, datetime, time, timedelta
from itertools import product

import pytest

from rulestream.expr.checker import ALL_KINDS, Type
from rulestream.expr.operators import can_order
from rulestream.expr.parser import parse
from rulestream.expr.values import KINDS, EvaluationError, Kind

SAMPLES = [
    *(True, 2, "2024-01-01", b"a", [1], {}, time(12), timedelta(days=1), timedelta(hours=1)),
    *(date(2024, 1, 1), datetime(2024, 1, 1, tzinfo=UTC)),
]


def type_of(text, **kinds):
    expression = parse(text)
    typing = expression.check(lambda path: Type.of(kinds.get(path[0]) if path else None))
    return typing.types[expression.tree], [message for _, message in typing.errors]


@pytest.mark.parametrize(
    ("text", "certain", "likely", "nullable"),
    [
        ("a + 1", Kind.NUMBER, Kind.NUMBER, True),
        ("a * 2", None, Kind.NUMBER, True),
        ("coalesce(a, 'x')", None, Kind.TEXT, False),
        ("date(a) + hours(1)", None, Kind.DATE, True),
        ("a == null", Kind.BOOLEAN, Kind.BOOLEAN, False),
        ("_topic", None, Kind.TEXT, True),
        ("null + 1", Kind.NULL, Kind.NUMBER, True),
    ],
)
def test_without_field_types_only_what_holds_for_any_record_is_certain(text, certain, likely, nullable):
    expression = parse(text)
    found = expression.typing.types[expression.tree]
    assert (found.certain, found.likely, found.nullable) == (certain, likely, nullable)


@pytest.mark.parametrize("symbol", ["+", "-", "*", "/", "//", "%"])
def test_arithmetic_returns_the_kinds_that_the_checker_infers(symbol):
    seen = {pair: set() for pair in product(ALL_KINDS, repeat=2)}
    for a, b in product(SAMPLES, repeat=2):
        try:
            value = parse(f"a {symbol} b").evaluate({"a": a, "b": b})
        except EvaluationError:
            continue
        seen[KINDS[type(a)], KINDS[type(b)]].add(KINDS[type(value)])
    for (a, b), kinds in seen.items():
        inferred, errors = type_of(f"a {symbol} b", a=a, b=b)
        assert kinds == (set() if errors else set(inferred.kinds)), (a, b)


def test_the_checker_knows_which_kinds_can_be_put_in_order():
    for a, b in product(SAMPLES, repeat=2):
        try:
            is_ordered = parse("a < b").evaluate({"a": a, "b": b}) is not None
        except EvaluationError:
            is_ordered = False
        assert can_order(KINDS[type(a)], KINDS[type(b)]) == is_ordered, (a, b)


def test_constant_text_compares_with_a_date_only_if_it_is_one():
    assert type_of("d > ('2024-01-01' if c else 'soon')", d=Kind.DATE)[1] == []
    assert len(type_of("d > ('later' if c else 'soon')", d=Kind.DATE)[1]) == 1
