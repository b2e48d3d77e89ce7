"""The types of fields: what a schema tells rules, and what a rule set can declare."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any, Literal, Protocol, TypeAlias

from rulestream.expr.numbers import EXACT, rounded, whole
from rulestream.expr.paths import Path
from rulestream.expr.times import parse_date, parse_time, parse_timestamp
from rulestream.expr.values import EvaluationError, Kind, Number, Value, as_timestamp, from_float, kind_of, readable
from rulestream.formatting import did_you_mean


class FieldType(Protocol):
    """The type of one field, at any depth."""

    @property
    def kind(self) -> Kind | None:
        """The kind of its values other than null; None if there are several."""

    @property
    def nullable(self) -> bool: ...

    def fit(self, value: Value) -> Value:
        """The value as the field would hold it. Raises EvaluationError unless it can be encoded without loss."""


class Shape(Protocol):
    """A record's schema as rules see it. Codecs implement it."""

    def column(self, path: Path) -> FieldType | None:
        """None if the schema has no such field, so that a write there creates one."""

    def names(self, path: Path) -> Sequence[str]:
        """The fields of the object at this path; none if it is not an object."""


Unit: TypeAlias = Literal["days", "ms", "us", "ns"]
Encoding: TypeAlias = Literal["base64", "string"]

TYPE_KINDS = {
    "string": Kind.TEXT,
    "int": Kind.NUMBER,
    "long": Kind.NUMBER,
    "double": Kind.NUMBER,
    "boolean": Kind.BOOLEAN,
    "decimal": Kind.NUMBER,
    "date": Kind.DATE,
    "time": Kind.TIME,
    "timestamp": Kind.TIMESTAMP,
}
_ALWAYS_FITTING = {"string": str, "boolean": bool, "date": date}
_INTEGER_LIMITS = {"int": 2**31, "long": 2**63}
_UNITS = {"date": ("days",), "time": ("ms", "us", "ns"), "timestamp": ("ms", "us", "ns")}
_ISO_PARSERS = {"date": parse_date, "time": parse_time, "timestamp": parse_timestamp}
_DECIMAL = re.compile(r"decimal\(\s*([0-9]{1,9})\s*,\s*([0-9]{1,9})\s*\)")


@dataclass(frozen=True, slots=True)
class DeclaredType:
    """Raises ValueError, for parts that do not go together."""

    name: str
    precision: int | None = None
    scale: int | None = None
    unit: Unit | None = None
    encoding: Encoding | None = None

    def __post_init__(self) -> None:
        if self.name not in TYPE_KINDS:
            hint = did_you_mean(self.name, TYPE_KINDS) or f"; use one of {', '.join(TYPE_KINDS)}"
            raise ValueError(f"there is no type {self.name}{hint}")
        if self.name != "decimal":
            if (self.precision, self.scale, self.encoding) != (None, None, None):
                raise ValueError("only a decimal has a precision, a scale or an encoding")
        elif self.scale is None:
            if self.encoding is None or self.precision is not None:
                raise ValueError("a decimal needs its scale: write decimal(12,2), or add `scale: 2`")
        elif not 0 <= self.scale <= (self.precision or EXACT.prec) <= EXACT.prec or self.precision == 0:
            raise ValueError(f"a decimal's precision is from 1 to {EXACT.prec}, and its scale is no larger")
        if self.unit not in (None, *_UNITS.get(self.name, ())):
            units = " or ".join(_UNITS.get(self.name, ()))
            raise ValueError(f"the unit of a {self.name} is {units}" if units else f"a {self.name} has no unit")

    @classmethod
    def parse(cls, text: str, **details: Any) -> "DeclaredType":
        if digits := _DECIMAL.fullmatch(text):
            return cls("decimal", **{**details, "precision": int(digits[1]), "scale": int(digits[2])})
        return cls(text, **details)

    def __str__(self) -> str:
        if self.scale is None:
            return self.name
        return f"decimal({self.precision},{self.scale})" if self.precision else f"decimal with scale {self.scale}"

    @property
    def kind(self) -> Kind:
        return TYPE_KINDS[self.name]

    @property
    def nullable(self) -> bool:
        return True

    def fit(self, value: Value) -> Value:
        if value is None or _ALWAYS_FITTING.get(self.name) is type(value):
            return value
        fitted = self._as_own_kind(value)
        if kind_of(fitted) is Kind.NUMBER is self.kind:
            fitted = self._fit_number(fitted)
        elif self.unit == "ms" and isinstance(fitted, time | datetime) and fitted.microsecond % 1000:
            raise EvaluationError("{} is finer than the field's milliseconds", value)
        if kind_of(fitted) is not self.kind:
            raise EvaluationError(f"{{}} does not fit the type {self}", value)
        return fitted

    def _as_own_kind(self, value: Value) -> Value:
        """Makes only the conversions that lose nothing."""
        if type(value) is str and self.name in _ISO_PARSERS:
            return _ISO_PARSERS[self.name](value)
        if type(value) is date and self.name == "timestamp":
            return as_timestamp(value)
        if type(value) is datetime and self.name == "date" and value.time() == time.min:
            return value.date()
        return value

    def _fit_number(self, number: Number) -> Value:
        if self.name == "double":
            return readable(from_float(float(Decimal(number))))
        if limit := _INTEGER_LIMITS.get(self.name):
            return whole(number) if -limit <= number < limit else None
        if self.scale is None:
            return number
        if number and Decimal(number).adjusted() >= (self.precision or EXACT.prec) - self.scale:
            return None
        if (fitted := rounded(number, self.scale)) != number:
            raise EvaluationError(f"{{}} has more places than {self}; write round(..., {self.scale})", number)
        return fitted
