"""Compiled code writes some values in line. The interpreter never does, and the two have to agree."""

from decimal import Decimal

import pytest

from rulestream.expr.context import NO_CONTEXT
from rulestream.rules.program import Program
from tests.rules.support import ruleset_of, run, run_program

VALUES = [
    *map(Decimal, ("12.5", "999.9", "1000.0", "-999.9", "0.0", "-0.0", "12.50", "12.55", "12", "1E+2")),
    *(12, True, "a", "", None, [1]),
]


@pytest.mark.parametrize("declared", [None, "decimal(4,1)", "decimal(3,0)", "string", "boolean"])
@pytest.mark.parametrize("written", ["_root.given", "_root.given == 12", "text(_root.given)"])
def test_a_write_in_line_does_what_any_write_does(declared, written):
    rules = f"""
    - {{name: top, field: out, set: "{written}"}}
    - {{name: nested, field: inner.out, set: "{written}"}}
    - {{name: element, each: "rows[*]", field: inner.out, set: "{written}"}}
    """
    types = "".join(f"  {path}: {declared}\n" for path in ("out", "inner.out", "rows[*].inner.out"))
    ruleset = ruleset_of(rules, f"types:\n{types}" if declared else "")
    compiled, interpreted = Program(ruleset), Program(ruleset, interpreted=True)
    for given in VALUES:
        for held in ({}, {"out": None}, {"out": given}, {"out": "a"}, {"out": 1}):
            rows = [{"inner": dict(held)}, {"inner": None}, {"inner": 5}, {}, None]
            record = {"given": given, **held, "inner": dict(held), "rows": rows}
            assert repr(run_program(compiled, record, NO_CONTEXT)) == repr(run_program(interpreted, record, NO_CONTEXT))


def test_a_new_decimal_is_checked_against_its_type():
    ruleset = ruleset_of("- {name: copy, field: out, set: _root.given}", "types: {out: 'decimal(4,1)'}\n")
    written = [run(ruleset, {"given": Decimal(text)})[0].get("out") for text in ("999.9", "1000.0", "-0.0", "2.50")]
    assert list(map(str, written)) == ["999.9", "None", "0.0", "2.5"]
