"""Both engines give the same bytes on seeded rule sets and records. RULESTREAM_TEST_SEEDS=100 makes it a long run."""

import json
import os
import sys
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from random import Random

import pytest

from rulestream.codecs.messages import FileRecord, PlainMessage
from rulestream.codecs.options import RecordOptions
from rulestream.engine.engine import Engine
from rulestream.errors import SetupError
from tests.engine.native import random_records
from tests.engine.support import client_of, ruleset
from tests.rules import random_rules
from tests.rules.support import from_text
from tests.support.engine import in_both_engines
from tests.support.registry import Registry

pytestmark = pytest.mark.usefixtures("native")
seeded = pytest.mark.parametrize("seed", range(int(os.environ.get("RULESTREAM_TEST_SEEDS", 1))))

NOW = datetime(2024, 3, 1, tzinfo=UTC)
PROTECTED = ["s", "t", "n", "o", "o.s", "items[*].t", "$..t", "xs[*]", "o.*"]
DECLARED = ["int", "double", "date", "timestamp", "string", {"type": "decimal", "scale": 2, "encoding": "string"}]


@pytest.fixture(scope="module")
def registry():
    with Registry() as without_compatibility_checks:
        yield without_compatibility_checks


def random_ruleset(random):
    content = json.loads(random_rules.ruleset_text(random))
    content["stages"] = content["stages"][: random.choice([1, 1, 2])]
    content["types"] |= {"new": random.choice(DECLARED), "o.p.q": random.choice(["string", "long"])}
    content["types"] |= {"items[*].new": "string"} | ({"d": "timestamp"} if random.random() < 0.3 else {})
    for rule in (rule for stage in content["stages"] for rule in stage["rules"] if random.random() < 0.15):
        rule["mode"] = "shadow"
    if random.random() < 0.3:
        methods = ["remove", "remove", {"last": 1}, {"hmac": "PSEUDONYM_KEY"}]
        content["protect"] = {path: random.choice(methods) for path in random.sample(PROTECTED, 2)}
    return json.dumps(content)


@pytest.fixture(autouse=True)
def without_backoff(monkeypatch):
    monkeypatch.setattr("rulestream.engine.native.accelerator._FREE_DECLINES", sys.maxsize)
    monkeypatch.setenv("PSEUDONYM_KEY", "Jefe")


@seeded
@pytest.mark.parametrize("form", random_records.FORMATS)
def test_rule_sets(form, seed, registry):
    random, taken, declined = Random(f"{form} {seed}"), 0, Counter()
    while taken + declined.total() < 1600:
        text, make_message = random_ruleset(random), random_records.FORMATS[form](random, registry)
        messages = [make_message() for _ in range(36)]
        messages += [] if form == "typed_rows" else [random_records.damaged(random, each) for each in messages[:4]]
        layout, results = random.choice(["nested", "flat"]), random.choice(["all", "all", "violations", "none"])
        with suppress(SetupError):  # the rules do not load, or do not fit the schema
            options = RecordOptions(layout=layout, results=results)
            engine = Engine(from_text(text), options, client_of(registry) if form == "avro" else None, now=NOW)
            print(text)
            in_both_engines(engine, messages, "out")
            taken, declined = taken + engine.native.taken, declined + engine.native.declined
    assert "panic" not in declined
    assert taken > 0.2 * 1440, declined  # a tenth of the records are damaged on purpose


OPERATIONS = [
    *(f"a {operator} b" for operator in ("+", "-", "*", "/", "//", "%", "==", "<", "in")),
    *(f"{name}(a)" for name in ("abs", "ceil", "floor", "round", "is_integer", "is_number", "number", "text", "len")),
    *(f"{name}(a)" for name in ("upper", "lower", "trim", "is_blank", "is_email", "is_uuid", "date", "timestamp")),
    *(f"{name}(timestamp(a))" for name in ("year", "month", "day", "weekday", "date", "is_date")),
    *(f"{name}([a, b])" for name in ("sum", "avg", "min", "max", "is_unique")),
    *(f"{name}(a, b)" for name in ("round", "substr", "split", "starts_with", "ends_with", "min")),
    *(f"timestamp(a) + {name}(b)" for name in ("days", "hours", "minutes", "seconds")),
    *("-a", "a / b * 100 > 1", "round(a / b, 2)", "substr(a, b, 2)", "pad_left(a, b, 'é')", "replace(a, b, 'x')"),
    *("join([a, b], '-')", "date(a) - days(b)", "date(a) < b", "date(a) == b", "timestamp(a) - date(b) > hours(1)"),
]


def operand(random):
    digits = random.randint(-(10 ** random.choice([1, 1, 2, 6, 19, 38])), 10 ** random.choice([1, 1, 2, 6, 19]))
    clock = f"{random.randint(0, 24):02}:{random.randint(0, 60):02}:{random.randint(0, 60):02}"
    day = f"{random.choice([1, 1970, 2023, 2024, 9999]):04}-{random.choice([1, 2, 12]):02}-{random.randint(1, 31):02}"
    zone = random.choice(["", "Z", "+02:00", "-23:59", "+0200", "z"])
    pieces = [*"aZ0.-@_ +ßŉſµÿİΣ\x1c\x85", "ex.com", "1e2", "123e4567-e89b-12d3-a456-426614174000"]
    return random.choice(
        [
            digits,
            Decimal(f"{digits}e{random.choice([-45, -20, -3, -2, -1, 2, 30])}"),
            Decimal(f"{digits}e-2"),
            day,
            day + random.choice("T ") + clock + random.choice(["", ".5", ".123", ".1234567", ","]) + zone,
            "".join(random.choices(pieces, k=random.randint(0, 4))),
        ]
    )


@seeded
def test_operators_and_functions(seed):
    random = Random(seed)
    for operation in OPERATIONS:
        engine = Engine(ruleset(f'- {{name: r, field: r, set: "{operation}"}}'))
        in_both_engines(engine, [FileRecord({"a": operand(random), "b": operand(random)}) for _ in range(400)])
        assert engine.native.taken > 2, operation
        assert "panic" not in engine.native.declined


def test_every_character_has_the_same_case_and_is_trimmed_alike():
    engine = Engine(ruleset('- {name: r, field: r, set: "[upper(s), lower(s), trim(s)]"}'))
    characters = [chr(code) for code in (*range(0x600), *range(0x1600, 0x3100), 0xFEFF)]
    in_both_engines(engine, [FileRecord({"s": f"{each}a{each}"}) for each in characters])
    assert engine.native.taken == len(characters)


@seeded
def test_patterns(seed):
    random, taken = Random(seed), 0
    atoms = [
        *"ab.é-^$|# ",
        r"\d",
        r"\D",
        r"\w",
        r"\W",
        r"\s",
        r"\.",
        r"\<",
        "[a-c]",
        r"[^\d-]",
        r"[\w.]",
        "[a-]",
        "[&a]",
    ]

    def pattern(depth):
        parts = [f"({pattern(depth - 1)})" if depth and random.random() < 0.2 else random.choice(atoms) for _ in "abc"]
        return "".join(part + random.choice(["", "", "*", "+", "?", "{2}", "{0,2}", "*?"]) for part in parts)

    for _ in range(150):
        with suppress(SetupError):
            engine = Engine(ruleset("- " + json.dumps({"name": "r", "test": f"matches(s, r'{pattern(1)}')"})))
            texts = ["".join(random.choices("aab1é٣ \n\x0b.-<&", k=random.randint(0, 4))) for _ in range(60)]
            in_both_engines(engine, [PlainMessage(json.dumps({"s": text}).encode()) for text in texts])
            taken += engine.native.taken
    assert taken > 60 * 100
