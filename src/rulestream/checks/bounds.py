"""Holds a measurement against the bounds that apply to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from rulestream.checks.formulas import Formula
from rulestream.checks.results import Limit
from rulestream.config.yaml import LoadContext
from rulestream.config.yaml_nodes import Node
from rulestream.expr.values import Number, Row, to_json
from rulestream.results.result import RANK, Status


@dataclass(frozen=True)
class Bound:
    severity: Status
    min: Number | Formula | None
    max: Number | Formula | None
    when: Formula | None
    is_otherwise: bool

    @property
    def formulas(self) -> list[Formula]:
        return [part for part in (self.min, self.max, self.when) if isinstance(part, Formula)]

    def limit(self, row: Row, now: datetime) -> Limit:
        """A value or a limit that is null breaks the bound: nothing shows that it was kept."""
        value, low, high = row["value"], _number(self.min, row, now), _number(self.max, row, now)
        is_kept = (
            value is not None
            and (self.min is None or (low is not None and value >= low))
            and (self.max is None or (high is not None and value <= high))
        )
        return Limit(self.severity, as_float(low), as_float(high), not is_kept)


def read_bound(node: Node, reading: LoadContext) -> Bound:
    def part(key: str) -> Number | Formula | None:
        child = node.child(key)
        if child and isinstance(child.value, str):
            return reading.attempt(child, lambda: Formula.at(child))
        return child.value if child else None

    given = node.plain()
    is_otherwise = given.get("when") == "otherwise"
    low, high, when = part("min"), part("max"), None if is_otherwise else part("when")
    if given.get("min") is None and given.get("max") is None:
        reading.report(node, "a bound needs min, max or both")
    if isinstance(low, int | Decimal) and isinstance(high, int | Decimal) and low > high:
        reading.report(node, "min is above max, so no value could pass")
    if isinstance(when, int | Decimal):
        reading.report(node["when"], "when needs a condition, such as country == 'DE'")
    severity = Status(given.get("severity", "FAIL").upper())
    return Bound(severity, low, high, when if isinstance(when, Formula) else None, is_otherwise)


def judge(bounds: Sequence[Bound], row: Row, now: datetime) -> tuple[Status, tuple[Limit, ...]]:
    applying = [bound for bound in bounds if bound.when is None or bound.when.holds(row, now)]
    chosen = {bound.severity for bound in applying if bound.when}
    limits = tuple(bound.limit(row, now) for bound in applying if not (bound.is_otherwise and bound.severity in chosen))
    statuses = (limit.severity if limit.is_broken else Status.PASS for limit in limits)
    return max(statuses, key=RANK.__getitem__, default=Status.SKIP), limits


def as_float(number: Number | None) -> float | None:
    return None if number is None else float(number)


def _number(limit: Number | Formula | None, row: Row, now: datetime) -> Number | None:
    if not isinstance(limit, Formula):
        return limit
    number = limit.value(row, now)
    if number is None or type(number) in (int, Decimal):
        return number  # type: ignore[no-any-return]
    raise limit.refusal(f"a limit has to be a number, not {to_json(number)}")
