"""The default method on one value: what a rule with `profile` asks of it."""

from collections.abc import Iterator

from rulestream.expr.operators import same
from rulestream.expr.values import UnreadableValue, Value, to_json
from rulestream.profiles.judging.check import Check
from rulestream.profiles.measuring.columns import BASIC_TYPES, type_of
from rulestream.profiles.model import Profile
from rulestream.rules.profile_rule import FITTING_TYPES, Expectation

_LONGEST_SHOWN = 60
_PASSED = {statistic: Check(statistic, True) for statistic in ("nulls", "type", "range", "values")}


class SingleValues:
    def __init__(self, reference: Profile) -> None:
        self._expected = {name: Expectation.of(name, field) for name, field in reference.plain()["fields"].items()}

    def of_value(self, name: str, value: Value) -> list[Check]:
        expected = self._expected[name]
        return [
            _PASSED[statistic] if passed else Check(statistic, False, message=_message(expected, value))
            for statistic, passed in _verdicts(expected, value)
        ]


def _verdicts(expected: Expectation, value: Value) -> Iterator[tuple[str, bool]]:
    if expected.required:
        yield "nulls", value is not None
    if value is None:
        return
    data_type = type_of(value)
    if expected.type:
        yield "type", data_type in FITTING_TYPES[expected.type]
    if expected.values:
        yield "values", type(value) is not UnreadableValue and any(same(value, allowed) for allowed in expected.values)
    elif BASIC_TYPES[data_type] == "number" and (expected.low, expected.high) != (None, None):
        yield (
            "range",
            (expected.low is None or expected.low <= value) and (expected.high is None or value <= expected.high),
        )


def _message(expected: Expectation, value: Value) -> str:
    if value is None:
        return "it is null or missing, which it usually is not"
    # The members of a list or an object might be sensitive.
    shown = "the value" if expected.sensitive or type(value) in (list, dict) else to_json(value)[:_LONGEST_SHOWN]
    return f"{shown} is unusual: it is usually {expected.test[1] if expected.test else 'of another type'}"
