import json

import pytest

from tests.chaos import numbered, remembered
from tests.chaos.judge import Judge

FIRST, SECOND = 1, 1 + numbered.KEYS


def output(number, partition=0, **changes):
    quality = {"status": "PASS", "version": "v1"}
    row = numbered.row(number) | {"status": "OPEN", "edition": 1, "_quality": quality} | changes
    headers = {"n": b"%d" % number, "partition": b"0", "rulestream.version": b"v1", "rulestream.status": b"PASS"}
    return numbered.key(number), json.dumps(row).encode(), headers, partition


@pytest.mark.parametrize(
    ("heard", "expected"),
    [
        ([output(FIRST), output(SECOND)], {}),
        ([output(SECOND)], {"lost": [FIRST]}),
        ([output(FIRST), output(SECOND), output(FIRST)], {"doubled": [FIRST]}),
        ([output(SECOND), output(FIRST)], {"out_of_order": [FIRST]}),
        ([output(FIRST), output(SECOND, partition=1)], {"out_of_order": [SECOND]}),
        ([output(FIRST), output(SECOND, status=" open")], {"altered": [SECOND]}),
        ([output(FIRST), output(SECOND, edition=2)], {"altered": [SECOND]}),
        ([output(FIRST), (*output(SECOND), True)], {"altered": [SECOND]}),
        ([output(FIRST), output(SECOND), output(-1)], {"invented": [-1]}),
    ],
)
def test_each_kind_of_fault_is_found_and_named(heard, expected):
    judge = Judge(SECOND + 1, schema_of=None)
    for record in heard:
        judge.hear(*record)
    verdict = judge.verdict()
    verdict.lost = [number for number in verdict.lost if number in (FIRST, SECOND)]
    assert {name: numbers for name, numbers in vars(verdict).items() if numbers} == expected


@pytest.mark.parametrize(
    ("second", "is_right"),
    [
        ({}, True),
        ({"after_n": None}, False),
        ({"no-gap": "WARN"}, False),
        ({"rate": "WARN"}, False),
        ({"once": "WARN"}, False),
    ],
)
def test_the_model_of_state_finds_each_kind_of_wrong_result(second, is_right):
    model = remembered.Model()
    for number, row in ((0, {"no-gap": "SKIP"}), (remembered.CARDS, {"after_n": 0} | second)):
        results = [{"rule": rule, "status": row.get(rule, "PASS")} for rule in ("no-gap", "rate", "once")]
        model.hear({"n": number, "after_n": row.get("after_n"), "_quality": {"results": results}})
    assert (model.wrong() == []) == is_right
