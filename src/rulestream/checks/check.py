"""Checks, their groups and their templates, as loaded."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from rulestream.checks.bounds import Bound
from rulestream.checks.failure import CheckError
from rulestream.checks.formulas import Formula
from rulestream.checks.model import QueryModel, SlotModel, TemplateModel, ValueType
from rulestream.checks.results import Call
from rulestream.checks.values import digest_of, exact, typed
from rulestream.config.yaml_nodes import Node
from rulestream.databases.database import Database
from rulestream.expr.values import Row, Value

FORMAT = 1
DAY = timedelta(days=1)
DAY_PARAMETERS = ("day", "next_day")
"""A query that uses either is daily."""


@dataclass(frozen=True)
class Parameter:
    type: ValueType
    default: Formula | Value = None


@dataclass(frozen=True)
class Template:
    name: str
    model: TemplateModel
    bounds: tuple[Bound, ...]
    parameters: dict[str, Parameter]
    node: Node

    def table_slot(self, slot: SlotModel) -> str | None:
        """The name of the slot that holds a column's table."""
        return slot.of or next((name for name, other in self.model.takes.items() if other.kind == "table"), None)


@dataclass(frozen=True)
class Filled:
    """What a check gives for one of its template's slots: a value, a name, or a list of names."""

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
    template: Template | None
    filling: dict[str, Filled]
    bounds: tuple[Bound, ...]
    parameters: dict[str, Parameter]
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
        # A shipped template's SQL may be improved by a release, which must not cost anyone their models.
        source = self.template.name if self.template else " ".join((self.model.sql or "").split())
        return digest_of(exact([self.database.name, self.model.method, source, filling]))

    def definition(self, fitted: dict[str, Any] | None) -> dict[str, Any]:
        """All that decides the results, for the mart."""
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

    def arguments(self, call: Call) -> Row:
        """A value for each parameter but the day. Raises CheckError."""
        return {name: self._argument(name, parameter, call) for name, parameter in sorted(self.parameters.items())}

    def day(self, call: Call) -> date | None:
        if not self.is_daily:
            return None
        day: date = self._argument("day", Parameter("date", self.today(call.now) - DAY), call)
        if day > self.today(call.now):
            raise CheckError(f"{self.name} cannot check {day}, which has not begun")
        return day

    def _argument(self, name: str, parameter: Parameter, call: Call) -> Value:
        value = call.parameters.get(name, parameter.default)
        if value is None and name not in call.parameters:
            raise CheckError(f"{self.name} needs the parameter {name}; give it as --param {name}=VALUE, or a default")
        try:
            return typed(value.value({}, call.now) if isinstance(value, Formula) else value, parameter.type)
        except ValueError as error:
            raise CheckError(f"the parameter {name} of {self.name}: {error}") from None


@dataclass(frozen=True)
class Event:
    topic: str
    when: Formula | None
    parameters: dict[str, Formula]


@dataclass(frozen=True, kw_only=True)
class Group:
    name: str
    description: str
    file: str
    """Within the checks folder."""
    schedule: str | None
    zone: ZoneInfo
    event: Event | None
    checks: tuple[Check, ...]
