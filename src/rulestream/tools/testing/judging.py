"""How what became of a record differs from what its test expects."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from rulestream.expr.operators import same
from rulestream.expr.paths import Place, parse_place, spell_field, value_at
from rulestream.expr.suggest import did_you_mean
from rulestream.expr.values import EvaluationError, Row, UnavailableError, Value, to_json
from rulestream.results.result import RANK, Status
from rulestream.tools.places import shown
from rulestream.tools.testing.model import CaseModel, ExpectedEntry

Result: TypeAlias = dict[str, Any]
"""An entry of `results`."""


def differences(case: CaseModel, row: Row, status: Status, results: Sequence[Result]) -> Iterator[str]:
    if case.status and case.status != status:
        yield f"status: expected {case.status}, got {status}"
        culprits = [result for result in results if result["status"] == status and result.get("counted", True)]
        yield from (f"  from {result['rule']}: {_spelt(result)}" for result in culprits if status is not Status.PASS)
    errors = [result for result in results if "error" in result and result.get("counted", True)]
    for name, expected in case.results.items():
        own = [result for result in results if f"{result['rule']}/".startswith(f"{name}/")]
        own = [result for result in own if result["rule"] == name] or own
        if any(one.error for one in (expected if isinstance(expected, list) else [expected])):
            errors = [
                result for result in errors if not f"{name}/".startswith(f"{result['rule']}/") and result not in own
            ]
        yield from _entry_differences(name, expected, own)
    # A rule that breaks fails too, and a test that expects FAIL would pass for the wrong reason.
    yield from (f"{result['rule']}: unexpected error at {result['path']}: {result['error']}" for result in errors)
    for text, wanted in case.fields.items():
        place = parse_place(text)
        yield from _value_differences(place, wanted, row)


def _entry_differences(name: str, expected: ExpectedEntry | list[ExpectedEntry], own: list[Result]) -> Iterator[str]:
    if not isinstance(expected, list):
        candidates = [result for result in own if expected.path in (None, result["path"])] or own
        worst = max(candidates, key=lambda result: RANK[result["status"]])
        if not _agrees(expected, worst):
            yield f"{name}: expected {_spelt(expected.model_dump(exclude_none=True))}, got {_spelt(worst)}"
    elif len(expected) != len(own):
        yield f"{name}: expected {len(expected)} entries, got {len(own)}: {'; '.join(map(_spelt, own))}"
    else:
        for one, result in zip(expected, own, strict=True):
            yield from _entry_differences(name, one, [result])


def _agrees(expected: ExpectedEntry, result: Result) -> bool:
    return all(
        wanted in result.get("error", "") if key == "error" else wanted == result.get(key)
        for key, wanted in expected.model_dump(exclude_none=True).items()
    )


def _spelt(result: Result) -> str:
    extras = [f"{key} {to_json(result[key])}" for key in ("row", "reason", "message", "error") if key in result]
    place = f"at {result['path']}" if "path" in result else None
    return " ".join(filter(None, [result.get("status"), place, f"with {', '.join(extras)}" if extras else None]))


def _value_differences(place: Place, wanted: Value, row: Row) -> Iterator[str]:
    """Goes into objects and lists, so as to name the very member that differs."""
    found, holder = value_at(row, place), value_at(row, place[:-1])
    if type(wanted) is dict and type(found) is dict:
        for name in wanted | found:
            yield from _value_differences((*place, name), wanted.get(name), row)
    elif type(wanted) is list and type(found) is list and len(wanted) == len(found):
        for index, member in enumerate(wanted):
            yield from _value_differences((*place, index), member, row)
    elif not _is_same(wanted, found):
        is_missing = place and type(holder) is dict and place[-1] not in holder
        got = f"no such field{did_you_mean(str(place[-1]), holder)}" if is_missing else shown(found)
        yield f"{spell_field(place)}: expected {shown(wanted)}, got {got}"


def _is_same(wanted: Value, found: Value) -> bool:
    try:
        return to_json(wanted) == to_json(found) or same(wanted, found)
    except (EvaluationError, UnavailableError):
        return False
