"""Long decision tables, against trying each row and comparing each pair."""

import json
from collections import Counter
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import combinations
from random import Random

import pytest

from rulestream.expr.context import Context
from rulestream.expr.values import KINDS, UNAVAILABLE, from_float
from rulestream.rules import table_index
from rulestream.rules.cells import AnyBut, OneOf
from rulestream.rules.program import Program
from rulestream.rules.regions import representatives
from rulestream.rules.table_loader import find_overlaps
from tests.rules.support import ruleset_of, run_capped, run_program

NUMBERS = [*range(12), 2.5, 7.25]
TEXTS = ["a", "b", "c", "d", "2024-01-01", "2024-02-01", "2024-02-01T00:00:00Z", "2024-02-01T12:00+14:00", "2024-03-01"]
VALUES = [
    *(Decimal(str(number)) for number in NUMBERS),
    *range(-1, 13),
    *TEXTS * 2,
    *(date(2024, month, 1) for month in range(1, 5)),
    datetime(2024, 1, 31, 22, tzinfo=UTC),
    *(None, None, True, False, [1], {}, b"a", UNAVAILABLE, from_float(float("nan"))),
]


def cell(random, values):
    low, high = sorted(random.sample(values, 2))
    return random.choice(
        [
            low,
            high,
            [low, high, random.choice([None, True, "a", 1])],
            f"{random.choice('[(')}{low!r}..{high!r}{random.choice('])')}",
            f"{random.choice(['<', '<=', '>', '>=', '!='])} {random.choice([low, high])!r}",
            random.choice([None, "!= null", True, low]),
        ]
    )


def random_rows(random, count, keys):
    kinds = {key: random.choice([NUMBERS, TEXTS]) for key in keys}
    return [
        {
            "if": {
                key: cell(random, kinds[key] if random.random() < 0.98 else TEXTS)
                for key in random.sample(keys, random.choice([len(keys), len(keys), len(keys) - 1]))
            },
            "then": dict.fromkeys(
                random.sample(["x", "y.z", "a"], random.randint(0, 2)), random.choice([1, "t", None])
            ),
            "status": random.choice(["PASS", "WARN", "FAIL"]),
        }
        for _ in range(count)
    ]


def matches(cell, value):
    def equals(constant):
        return value == constant and KINDS[type(value)] is KINDS[type(constant)]

    if isinstance(cell, OneOf):
        return any(map(equals, cell.values))
    if isinstance(cell, AnyBut):
        return value is not None and not equals(cell.value)
    if KINDS[type(value)] is not KINDS[type(cell.constants[0])]:
        return False
    above = cell.low is None or value > cell.low or (cell.includes_low and value == cell.low)
    return above and (cell.high is None or value < cell.high or (cell.includes_high and value == cell.high))


def table_rule(rows, hit="first", **keys):
    return f"- {json.dumps({'name': 't', 'table': {'hit': hit, 'rows': rows}, **keys})}"


@pytest.mark.parametrize("seed", range(4))
def test_the_index_gives_what_trying_each_row_gives(seed, monkeypatch):
    monkeypatch.setattr(table_index, "BLOCK_ROWS", [16, 1000][seed % 2])
    random, seen = Random(seed), Counter()
    for _ in range(10):
        keys = random.sample(["a", "b", "c", "12 / c", "(a)"], random.randint(2, 3))
        rules = table_rule(random_rows(random, random.randint(33, 50), keys), each="items[*]", message="{b}")
        ruleset = ruleset_of(rules)
        compiled, interpreted = Program(ruleset), Program(ruleset, interpreted=True)
        assert "first_match" in compiled.source
        for _ in range(15):
            record = {"items": [{name: random.choice(VALUES) for name in "abcx"} for _ in range(10)]}
            got, wanted = (
                run_program(program, record, Context(has_unreadable=True)) for program in (compiled, interpreted)
            )
            assert repr(got) == repr(wanted), f"{rules}\n{record}"
            seen.update(key for entry in got[1] for key in (entry.get("reason"), *entry))
    assert min(seen[key] for key in ("row", "error", "was", "message", "unavailable")) > 10


@pytest.mark.parametrize("seed", range(4))
def test_overlaps_are_those_that_comparing_each_pair_finds(seed):
    rows = ruleset_of(table_rule(random_rows(Random(seed), 60, ["a", "b", "c"]))).rules[0].rows

    def cells(key, *rows):
        return [each.cell for row in rows for each in row.conditions if each.key.text == key]

    values = {key: [*representatives([v for c in cells(key, *rows) for v in c.constants]), None] for key in "abc"}
    wanted = {}
    for one, other in combinations(rows, 2):
        if all(any(all(matches(c, value) for c in cells(key, one, other)) for value in values[key]) for key in values):
            wanted.setdefault(other.number, one.number)
    assert {later.number: earlier.number for earlier, later, _ in find_overlaps(rows, {})} == wanted != {}


def test_a_table_of_ten_thousand_rows_loads_in_little_memory(tmp_path):
    rows = "".join(f"Z{n % 7},[{n}..{n + 1}),r{n}\n" for n in range(10_000))
    (tmp_path / "t.csv").write_text(f"if:zone,if:kg,then:out\n{rows}")
    rules = "- {name: t, table: {hit: unique, file: t.csv}}"
    assert run_capped(rules, "", {"zone": "Z3", "kg": 9999}, tmp_path, 250) == ["dbb7eae48497", "r9999"]
