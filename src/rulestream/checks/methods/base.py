"""The interface of a method, and the two methods that need no model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, ClassVar, NamedTuple

from rulestream.checks.results import CheckError, as_number, from_database
from rulestream.config.yaml import StrictModel
from rulestream.expr.values import Number, Row

Rows = Callable[[date | None, date | None], Iterator[dict[str, Any]]]
"""Runs the query; a daily one for the days from the first to the last."""

_USUAL_BASES = ("total", "bad", "base1", "base2")


class Observation(NamedTuple):
    value: float
    residual: float


@dataclass(frozen=True)
class Measurement:
    dimensions: Row
    value: Number | None
    bases: dict[str, Number | None]
    extras: Row = field(default_factory=dict)
    """Further names for bounds to use."""


@dataclass(frozen=True, kw_only=True)
class MethodContext:
    """A method's inputs."""

    rows: Rows
    constants: Row
    bases: Sequence[str] | None
    now: datetime
    """In the group's time zone."""
    fitted: dict[str, Any] | None = None
    last_day: date | None = None
    past: dict[date, Observation] = field(default_factory=dict)
    """A forecast reads the days before from here, and adds each day that it measures."""

    def moment_of(self, value: object, column: str) -> datetime:
        """Converts a column's value to a timestamp in the group's time zone, which a naive value is taken to be in."""
        try:
            moment = datetime.fromisoformat(str(value) if isinstance(value, str | date) else "")
        except ValueError:
            raise CheckError(f"the column {column} has to hold dates or timestamps; as text, in ISO 8601") from None
        return moment.astimezone(self.now.tzinfo) if moment.tzinfo else moment.replace(tzinfo=self.now.tzinfo)


@dataclass(frozen=True)
class FitOptions:
    since: date | None = None
    until: date | None = None
    order: tuple[int, int, int] | None = None
    """Of an ARIMA model; it is searched for unless given."""


class Method:
    """Turns a query's rows into measurements. Every call may raise CheckError."""

    model_type: ClassVar[type[StrictModel] | None] = None

    def __init__(self, context: MethodContext) -> None:
        self.context = context

    def names(self, columns: list[str]) -> list[str]:
        """Returns the names that bounds can read, given the query's columns."""
        _, bases, dimensions = self.layout(columns)
        return ["value", *bases, *dimensions]

    def measure(self, day: date | None) -> Iterator[Measurement]:
        layout = None
        for row in self.context.rows(day, day):
            value, bases, dimensions = layout = layout or self.layout(list(row))
            yield Measurement(
                {name: from_database(row[name]) for name in dimensions},
                self.value_of(row[value]),
                {name: as_number(row[column], column) for name, column in bases.items()},
            )

    def fit(self, options: FitOptions) -> StrictModel:
        raise CheckError("it has no model to fit")

    def value_of(self, value: object) -> Number | None:
        return as_number(value, "value")

    def layout(self, columns: list[str]) -> tuple[str, dict[str, str], list[str]]:
        """Returns the value's column, the base values' columns by name, and the dimension columns."""
        usual = [name for name in _USUAL_BASES if name in map(str.lower, columns)]
        bases = {
            name: column_named(name, columns) for name in (usual if self.context.bases is None else self.context.bases)
        }
        if len(bases) > 2:
            raise CheckError(f"a result has two base values at most; choose among {', '.join(bases)} under bases")
        value = column_named("value", columns)
        return value, bases, [column for column in columns if column not in (value, *bases.values())]


class Age(Method):
    """The query's value is a time, which becomes its age in hours."""

    def value_of(self, value: object) -> Number | None:
        if value is None:
            return None
        seconds = self.context.now.timestamp() - self.context.moment_of(value, "value").timestamp()
        return as_number(seconds / 3600, "value")


def column_named(name: str, columns: list[str]) -> str:
    """Databases differ in what they do to the case of a name."""
    for column in columns:
        if column.lower() == name.lower():
            return column
    raise CheckError(f"the query gives no column {name}, only {', '.join(columns)}; name one with AS {name}")


def chi_square_limit(degrees: int, constants: Row) -> Number | None:
    from scipy.special import chdtri

    confidence = 0.95 if constants.get("confidence") is None else constants["confidence"]
    if not 0 < confidence < 1:
        raise CheckError(f"confidence is a share between 0 and 1, such as 0.95, not {confidence}")
    return as_number(float(chdtri(degrees, float(1 - confidence))), "limit") if degrees else 0
