"""Seeded rule sets and records that meet each other in every way, mostly well typed and often not."""

import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

from rulestream.expr.context import Context
from rulestream.expr.values import UNAVAILABLE, from_float

# In a form, a capital letter after % stands for an expression: Boolean, Number, Text, List, Moment, Duration, Any.
FORMS = {
    "B": [
        *(f"%{kind} {symbol} %{kind}" for kind in "NTMA" for symbol in ("==", "!=", "<", "<=", ">", ">=")),
        *("%B and %B", "%B or %B", "%B and %B and %B", "not %B", "%N < %N <= %N", "%B == %B", "%D > %D", "%T < %M"),
        *("%A == null", "%A is not null", "null != %A", "%A in %L", "%T not in %T", "%T in ['a', 'B', null]"),
        *(
            "%N not in [1, 2.5]",
            "%A in [1, 'a', true]",
            "is_blank(%A)",
            "is_number(%A)",
            "is_date(%A)",
            "is_unique(%L)",
        ),
        *("matches(%T, '[a-z]+\\d?')", "matches(%T, %T)", "starts_with(%T, %T)", "is_email(%T)", "any(%L)"),
        *("all(x > %N for x in %L)", "any(x == %A for x in %L if %B)", "changed(s)", "changed(o.n)", "changed(_value)"),
        *("all(y.n > 0 for x in items for y in x.items)", "any([y > x.n for x in _root.items for y in x.xs])"),
    ],
    "N": [
        *(f"%N {symbol} %N" for symbol in ("+", "-", "*", "/", "//", "%")),
        *("-%N", "abs(%N)", "round(%N)", "round(%N, 1)", "floor(%N)", "ceil(%N)", "len(%T)", "len(%L)", "number(%T)"),
        *("sum(%L)", "sum(x.n * 2 for x in items)", "avg(%L)", "min(%L)", "max(%N, %N)", "year(%M)", "%D / %D"),
    ],
    "T": [
        *("%T + %T", "upper(%T)", "lower(trim(%T))", "text(%A)", "substr(%T, %N, 2)", "replace(%T, 'a', %T)"),
        *("lookup('names', %A)", "lookup('names', %N, %T)", "regex_replace(%T, '(a)|b', r'<\\1>')", "join(%L, '-')"),
    ],
    "L": ["[%A, %A]", "%L + %L", "[x for x in %L if x != %A]", "split(%T, ' ')", "[y for x in items for y in x.xs]"],
    "M": ["date(%T)", "timestamp(%A)", "%M + %D", "%M - %D", "date(%M)"],
    "D": ["days(%N)", "hours(%N)", "%M - %M", "%D * %N", "-%D"],
    "A": ["%B", "%N", "%T", "%L", "%M", "%L[%N]", "%A.n", "o[%T]", "lookup('rows', %A)", "parse_json(%T)"],
}
LEAVES = {
    "B": ["b", "true", "false", "o.b"],
    "N": ["n", "n", "m", "o.n", "0", "1", "2.5", "-3", "_index", "_parent.n", "_root.m", "_before.n"],
    "T": ["s", "s", "t", "'a'", "''", "'2024-02-29'", "_op", "_before.s"],
    "L": ["xs", "items", "[]", "[1, null]"],
    "M": ["d", "now()", "today()"],
    "D": ["minutes(90)"],
    "A": ["_value", "_item", "null", "absent", "new", "s", "n", "o", "_key"],
}
FIELDS = ["s", "n", "t", "new", "o.n", "o.p.q", "typed", "xs"]
EACHES = ["items[*]", "items[*]", "xs[*]", "items[*].items[*]", "$.items[*]", "o.xs[*]", "xs[*][*]"]
CELLS = [None, 1, "a", [1, 2, None], "< 2", ">= 2.5", "[0..3)", "!= a", "!= null", True, "> 2024-01-01"]
HEAD = {
    "ruleset": "random",
    "lookups": {"names": {"values": {"1": "one", "a": "A"}}, "rows": {"values": {"1": {"n": 2}, "a": [1]}}},
    "types": {"typed": "decimal(4,1)", "items[*].typed": "string"},
}
SCALARS = {
    "b": [True, False],
    "n": [0, 1, 2, -7, Decimal("2.50"), Decimal("0.1"), 10**30],
    "s": ["a", "B", " a b ", "", "12", "ab1", "[1]", "2024-02-29", "2024-03-01T00:30:00+02:00"],
    "d": [date(2024, 2, 29), datetime(2024, 3, 1, 12, tzinfo=UTC), date.max],
}
ODDITIES = [None, None, b"a", time(12), timedelta(hours=1), [], {}, *(values[0] for values in SCALARS.values())]


def expression(random, kind, depth=3):
    if random.random() < 0.04:
        kind = random.choice("BNTLMDA")
    if depth == 0 or random.random() < 0.25:
        return random.choice(LEAVES[kind])
    form = random.choice([*FORMS[kind], f"%{kind} if %B else %{kind}", f"coalesce(%{kind}, %{kind})"])
    first, *rest = form.replace(" % ", " \0 ").split("%")
    filled = first + "".join(f"({expression(random, part[0], depth - 1)}){part[1:]}" for part in rest)
    return filled.replace("\0", "%")


def written(random):
    computed = f"coalesce({expression(random, random.choice('NTTBAM'), 2)})"
    return random.choice([computed, computed, None, 1, {"value": "a"}, f"null if b else {computed}"])


def rule(random, name, depth=0, *, is_alternative=False, within_each=False):
    def maybe(chance, key, make):
        if random.random() < chance:
            content[key] = make()

    content = {"name": name, "field": random.choice(FIELDS)}
    maybe(0.3, "each", lambda: random.choice(EACHES))
    within_each |= "each" in content
    if within_each and depth == 0 and random.random() < 0.2:
        del content["field"]
    maybe(0.2, "when", lambda: expression(random, "B", 1))
    maybe(0.4, "severity", lambda: random.choice(["PASS", "WARN", "FAIL"]))
    kind = random.choice(["rule"] * 5 + ["table"] + ["all", "until_fail", "until_pass", "until_pass"] * (depth < 3))
    if kind in ("rule", "table", "until_pass"):
        maybe(0.3, "message", lambda: f"{{{expression(random, 'A', 1)}}} and {{{{s}}}} {{s}}")
    if kind == "table":
        content["table"] = {"rows": [table_row(random) for _ in range(random.randint(1, 3))]}
        return content
    maybe(0.2, "on_null", lambda: "fail")
    if kind == "rule":
        maybe(0.85, "test", lambda: expression(random, "B", random.randint(1, 3)))
        maybe(0.4, "set", lambda: written(random))
    else:
        inner = {"is_alternative": kind == "until_pass", "within_each": within_each}
        content[kind] = [rule(random, f"m{n}", depth + 1, **inner) for n in range(random.randint(1, 3))]
    if not is_alternative and (kind == "until_pass" or "test" in content):
        maybe(0.4, "fix", lambda: written(random))
    return content


def table_row(random):
    return {
        "if": {key: random.choice(CELLS) for key in random.sample(["n", "s", "o.n", "n + m"], random.randint(0, 2))},
        "then": {key: random.choice(["a", 1, None]) for key in random.sample(FIELDS[:-1], random.randint(0, 3))},
        "status": random.choice(["PASS", "PASS", "WARN", "FAIL"]),
    }


def ruleset_text(random):
    stages = [
        {"name": f"s{s}", "stop_on": random.choice([None, None, None, "WARN", "FAIL"])}
        | {"rules": [rule(random, f"r{s}{n}") for n in range(random.randint(1, 3))]}
        for s in range(random.randint(1, 3))
    ]
    return json.dumps(HEAD | {"sensitive": random.sample(["s", "o.n"], random.randint(0, 1)), "stages": stages})


def value(random, name, depth, oddities):
    if random.random() < 0.12:
        return random.choice(oddities)
    if name == "o":
        return record(random, depth + 1, oddities)
    if name in ("items", "xs"):
        member = "o" if name == "items" else random.choice(["n", "n", "s", "b", "xs" if depth < 2 else "n"])
        return [value(random, member, depth + (name == "xs"), oddities) for _ in range(random.randint(0, 3))]
    return random.choice(SCALARS[{"m": "n", "t": "s"}.get(name, name)])


def record(random, depth=0, oddities=ODDITIES):
    names = ["b", "n", "m", "s", "t", "d", "xs", *["o", "items"] * (depth < 2)]
    return {name: value(random, name, depth, oddities) for name in names if random.random() < 0.9}


def record_and_context(random):
    has_unreadable = random.random() < 0.3
    oddities = ODDITIES + [UNAVAILABLE, UNAVAILABLE, from_float(float("nan"))] * 3 * has_unreadable
    op = random.choice([None, "insert", "update", "update"])
    before = (
        None
        if op != "update"
        else UNAVAILABLE
        if has_unreadable and random.random() < 0.3
        else record(random, 1, oddities)
    )
    context = Context(
        key="a", op=op, before=before, now=datetime(2024, 3, 1, tzinfo=UTC), has_unreadable=has_unreadable
    )
    return record(random, 0, oddities), context
