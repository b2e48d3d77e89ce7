"""Loaded checks: their expressions, bounds, templates, groups and schedules."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from rulestream.checks.model import CheckTemplateModel, QueryModel, SlotModel, ValueType
from rulestream.checks.results import CheckError, Invocation, Limit, digest_of, parse_typed
from rulestream.config.diagnostics import Diagnostic
from rulestream.config.yaml import LoadContext
from rulestream.config.yaml_nodes import Node
from rulestream.databases.database import Database
from rulestream.expr.context import NO_CONTEXT, Context
from rulestream.expr.expression import Expression
from rulestream.expr.parser import parse
from rulestream.expr.values import EvaluationError, Number, Row, Value, to_json
from rulestream.formatting import did_you_mean
from rulestream.results.result import RANK, Status

FORMAT = 1
DAY = timedelta(days=1)
DAY_PARAMETERS = ("day", "next_day")
"""A query that uses either is daily."""
_NICKNAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}


@dataclass(frozen=True)
class CheckExpression:
    expression: Expression
    node: Node

    @classmethod
    def at(cls, node: Node) -> "CheckExpression":
        """Raises ExpressionError."""
        return cls(parse(str(node.value)), node)

    def value(self, row: Row, now: datetime, context: Context = NO_CONTEXT) -> Value:
        try:
            return self.expression.evaluate(row, replace(context, now=now))
        except EvaluationError as error:
            raise self.error(error) from None

    def holds(self, row: Row, now: datetime, context: Context = NO_CONTEXT) -> bool:
        try:
            return self.expression.holds(row, replace(context, now=now))
        except EvaluationError as error:
            raise self.error(error) from None

    def unknown_names(self, known: Collection[str]) -> Iterator[Diagnostic]:
        """A misspelled name would be null, and silently disable its bound."""
        for read in self.expression.reads():
            if read.location.path and (name := str(read.location.path[0])) not in known:
                hint = did_you_mean(name, known) or f"; there is {', '.join(known) or 'nothing to read here'}"
                yield self.node.diagnostic(f"there is no {name}{hint}", read.node.col_offset)

    def error(self, reason: object) -> CheckError:
        return CheckError(f"{self.node.source.file}:{self.node.line}: in `{self.expression.text}`: {reason}")


@dataclass(frozen=True)
class Bound:
    severity: Status
    min: Number | CheckExpression | None
    max: Number | CheckExpression | None
    when: CheckExpression | None
    is_otherwise: bool

    @property
    def expressions(self) -> list[CheckExpression]:
        return [part for part in (self.min, self.max, self.when) if isinstance(part, CheckExpression)]

    def limit(self, row: Row, now: datetime) -> Limit:
        """A null value or limit breaks the bound, since nothing shows that the value is within it."""
        value, low, high = row["value"], _number(self.min, row, now), _number(self.max, row, now)
        is_within = (
            value is not None
            and (self.min is None or (low is not None and value >= low))
            and (self.max is None or (high is not None and value <= high))
        )
        return Limit(self.severity, as_float(low), as_float(high), not is_within)


def read_bound(node: Node, context: LoadContext) -> Bound:
    def part(key: str) -> Number | CheckExpression | None:
        child = node.child(key)
        if child and isinstance(child.value, str):
            return context.attempt(child, lambda: CheckExpression.at(child))
        return child.value if child else None

    given = node.plain()
    is_otherwise = given.get("when") == "otherwise"
    low, high, when = part("min"), part("max"), None if is_otherwise else part("when")
    if given.get("min") is None and given.get("max") is None:
        context.report(node, "a bound needs min, max or both")
    if isinstance(low, int | Decimal) and isinstance(high, int | Decimal) and low > high:
        context.report(node, "min is above max, so no value could pass")
    if isinstance(when, int | Decimal):
        context.report(node["when"], "when needs a condition, such as country == 'DE'")
    severity = Status(given.get("severity", "FAIL").upper())
    return Bound(severity, low, high, when if isinstance(when, CheckExpression) else None, is_otherwise)


def apply_bounds(bounds: Sequence[Bound], row: Row, now: datetime) -> tuple[Status, tuple[Limit, ...]]:
    """Returns the row's status, and the limits of the bounds that apply to it."""
    applying = [bound for bound in bounds if bound.when is None or bound.when.holds(row, now)]
    chosen = {bound.severity for bound in applying if bound.when}
    limits = tuple(bound.limit(row, now) for bound in applying if not (bound.is_otherwise and bound.severity in chosen))
    statuses = (limit.severity if limit.is_broken else Status.PASS for limit in limits)
    return max(statuses, key=RANK.__getitem__, default=Status.SKIP), limits


def as_float(number: Number | None) -> float | None:
    return None if number is None else float(number)


def _number(limit: Number | CheckExpression | None, row: Row, now: datetime) -> Number | None:
    if not isinstance(limit, CheckExpression):
        return limit
    number = limit.value(row, now)
    if number is None or type(number) in (int, Decimal):
        return number  # type: ignore[no-any-return]
    raise limit.error(f"a limit has to be a number, not {to_json(number)}")


@dataclass(frozen=True)
class CheckParameter:
    type: ValueType
    default: CheckExpression | Value = None


@dataclass(frozen=True)
class CheckTemplate:
    name: str
    model: CheckTemplateModel
    bounds: tuple[Bound, ...]
    parameters: dict[str, CheckParameter]
    node: Node

    def table_slot(self, slot: SlotModel) -> str | None:
        """The name of the slot that holds a column's table."""
        return slot.of or next((name for name, other in self.model.takes.items() if other.kind == "table"), None)


@dataclass(frozen=True)
class SlotValue:
    """What a check fills into one of its template's slots: a value, a name, or a list of names."""

    value: Value
    node: Node


@dataclass(frozen=True, kw_only=True)
class Check:
    name: str
    group: str
    zone: ZoneInfo
    database: Database
    model: QueryModel
    """The check's keys over its template's."""
    template: CheckTemplate | None
    filling: dict[str, SlotValue]
    bounds: tuple[Bound, ...]
    parameters: dict[str, CheckParameter]
    fitted: dict[str, Any] | None
    """Only where the file gives a model."""
    is_daily: bool = False
    node: Node

    @property
    def sql_node(self) -> Node:
        return (self.template or self).node["sql"]

    @property
    def constants(self) -> Row:
        """The template's slots that hold values. They are bound like parameters."""
        takes = self.template.model.takes if self.template else {}
        given = {name: filled.value for name, filled in self.filling.items()}
        return {name: given.get(name) for name, slot in takes.items() if not slot.is_name}

    @property
    def subject(self) -> str:
        """Changes with what is measured, and so tells whether a stored model still belongs to this check."""
        filling = {name: filled.value for name, filled in self.filling.items() if name != "confidence"}
        # A release may improve a shipped template's SQL, and that must not invalidate stored models.
        source = self.template.name if self.template else " ".join((self.model.sql or "").split())
        return digest_of([self.database.name, self.model.method, source, filling])

    def definition(self, fitted: dict[str, Any] | None) -> dict[str, Any]:
        """Returns everything that determines the results, as the mart stores it."""
        return {
            "format": FORMAT,
            "group": self.group,
            "database": self.database.name,
            "template": self.template and self.template.name,
            "with": {name: filled.value for name, filled in self.filling.items()},
            **self.model.model_dump(),
            "fitted": fitted,
        }

    def today(self, now: datetime) -> date:
        return now.astimezone(self.zone).date()

    def arguments(self, invocation: Invocation) -> Row:
        """Returns a value for each parameter except the day. Raises CheckError."""
        return {name: self._argument(name, each, invocation) for name, each in sorted(self.parameters.items())}

    def day(self, invocation: Invocation) -> date | None:
        if not self.is_daily:
            return None
        day: date = self._argument("day", CheckParameter("date", self.today(invocation.now) - DAY), invocation)
        if day > self.today(invocation.now):
            raise CheckError(f"{self.name} cannot check {day}, which has not begun")
        return day

    def _argument(self, name: str, parameter: CheckParameter, invocation: Invocation) -> Value:
        value = invocation.parameters.get(name, parameter.default)
        if value is None and name not in invocation.parameters:
            how = f"it as --param {name}=VALUE" if invocation.cause == "command" else "it a value on the check's page"
            raise CheckError(f"{self.name} needs the parameter {name}; give {how}, or a default")
        value = value.value({}, invocation.now) if isinstance(value, CheckExpression) else value
        try:
            return parse_typed(value, parameter.type)
        except ValueError as error:
            raise CheckError(f"the parameter {name} of {self.name}: {error}") from None


@dataclass(frozen=True)
class EventTrigger:
    topic: str
    when: CheckExpression | None
    parameters: dict[str, CheckExpression]


@dataclass(frozen=True, kw_only=True)
class CheckGroup:
    name: str
    description: str
    file: str
    """Within the checks folder."""
    schedule: str | None
    zone: ZoneInfo
    event: EventTrigger | None
    checks: tuple[Check, ...]

    @property
    def schedule_in_words(self) -> str | None:
        return self.schedule and f"{_ticks(self.schedule, datetime.now(UTC)).explain()} ({self.zone.key})"

    def next_due(self, after: datetime) -> datetime | None:
        due = next(_ticks(self.schedule, after.astimezone(self.zone)), None) if self.schedule else None
        return due and due.astimezone(UTC)

    def latest_due(self, after: datetime, until: datetime) -> datetime | None:
        """Returns the last due time in the interval, so that missed times cause only one run."""
        if not (self.schedule and (first := self.next_due(after))) or first > until:
            return None
        start = (until.replace(microsecond=0) + timedelta(seconds=1)).astimezone(self.zone)
        return max(first, next(_ticks(self.schedule, start, reverse=True), first).astimezone(UTC))


def validate_schedule(schedule: str) -> None:
    """Raises ValueError."""
    try:
        next(_ticks(schedule, datetime.now(UTC)))
    except (CronSimError, StopIteration) as error:
        reason = str(error).lower() or "it is never due"
        raise ValueError(f'this is not a cron schedule ({reason}); "30 6 * * 1-5" is 06:30 on weekdays') from None


def _ticks(schedule: str, start: datetime, reverse: bool = False) -> CronSim:
    return CronSim(_NICKNAMES.get(schedule, schedule), start, reverse)
