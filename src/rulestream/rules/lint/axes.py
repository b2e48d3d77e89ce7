"""One thing that conditions ask about, and a value for each case that they can tell apart."""

import ast
from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from functools import cached_property

from rulestream.expr.analysis import Location
from rulestream.expr.numbers import EXACT, rounded
from rulestream.expr.paths import Path
from rulestream.expr.shapes import Column
from rulestream.expr.times import parse_date, parse_timestamp
from rulestream.expr.values import KINDS, EvaluationError, Kind, Number, Value
from rulestream.rules.cells import OneOf, representatives

_OPS = ["insert", "update", "snapshot"]


@dataclass(eq=False)
class Axis:
    text: str
    node: ast.expr
    location: Location | None
    """None if it is worked out."""
    paths: frozenset[Path]
    """The fields that it is made from."""
    column: Column | None = None
    is_plain: bool = True
    """False for what is worked out or was written, since that may never reach the values beyond those named."""
    landmarks: list[Value] = field(default_factory=list)
    is_ordered: bool = False

    @cached_property
    def values(self) -> list[Value]:
        """Whatever a record may hold behaves as one of these does. Null comes last."""
        if isinstance(self.node, ast.Name) and self.node.id == "_op":
            return [*_OPS, None]
        named = [value for value in self.landmarks if value is not None]
        if self._moments:
            steps = (timedelta(0), timedelta(days=1), -timedelta(days=1), timedelta.resolution, -timedelta.resolution)
            near = dict.fromkeys(moment + step for step in steps for moment in self._moments)
            return [*(self._as_day(moment) for moment in near), None]
        *found, _ = representatives([OneOf(tuple(named))])
        if self._places:
            step = Decimal(1).scaleb(-self._places)
            found += [EXACT.add(number, near) for number in self._numbers for near in (step, -step)]
        # Text can be ordered, or be of another kind, in more ways than the rows name.
        strangers = [] if named and not any(type(value) in (bool, str) for value in named) else ["other\x00"]
        found = [*(value for value in found if self.is_ordered or not _is_artificial(value)), *strangers, None]
        return list({(KINDS[type(value)], value): value for value in found}.values())

    def bits_of(self, values: list[Value]) -> int:
        return sum({self._bits.get((KINDS[type(value)], value), 0) for value in values})

    @cached_property
    def _bits(self) -> dict[tuple[Kind, Value], int]:
        return {(KINDS[type(value)], value): 1 << position for position, value in enumerate(self.values)}

    def is_likely(self, value: Value) -> bool:
        """Whether an author would expect the rules to have a place for this value."""
        if value is None or _is_artificial(value) or not self._fits(value):
            return False
        if type(value) is bool or not self._named:
            return True
        if not self.is_ordered or KINDS[type(value)] is Kind.TEXT:
            return (KINDS[type(value)], value) in self._named
        if self._moments:
            return type(value) is date or value in self._moments
        # Where nothing says what it holds, values are taken to be no finer than the bounds: 9 and 10 are neighbours.
        if not (self.column and self.column.kind is Kind.NUMBER) and rounded(value, self._places) != value:
            return False
        return bool(self.is_plain or self._numbers[0] <= value <= self._numbers[-1])

    @cached_property
    def _named(self) -> set[tuple[Kind, Value]]:
        return {(KINDS[type(value)], value) for value in self.landmarks if value is not None}

    @cached_property
    def _numbers(self) -> list[Number]:
        return sorted(value for kind, value in self._named if kind is Kind.NUMBER)

    @cached_property
    def _places(self) -> int:
        return max(map(places_of, self.landmarks), default=0)

    @cached_property
    def _moments(self) -> list[Value]:
        """The landmarks, if they are dates or timestamps that are put in order."""
        found = [
            parse_timestamp(value) if type(value) is str else None for value in self.landmarks if value is not None
        ]
        is_calendar = self.is_ordered and all(moment and 1 < moment.year < 9999 for moment in found)
        return sorted(filter(None, found)) if is_calendar else []

    def _as_day(self, moment: Value) -> Value:
        in_days = all(value is None or parse_date(value) for value in self.landmarks)
        return moment.date() if in_days and moment == moment.replace(hour=0, minute=0, microsecond=0) else moment

    def _fits(self, value: Value) -> bool:
        try:
            return self.column is None or bool(self._moments) or self.column.fit(value) is not None
        except EvaluationError:
            return False


def places_of(value: Value) -> int:
    """How many decimals a number is written with."""
    return max(0, -int(value.as_tuple().exponent)) if type(value) is Decimal else 0


def _is_artificial(value: Value) -> bool:
    return type(value) is str and value.endswith("\x00")
