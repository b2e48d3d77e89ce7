"""Renders a template's SQL. Only quoted names from the catalogue and parameter markers ever reach it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import jinja2
from jinja2 import meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from rulestream.checks.check import Check, CheckTemplate, SlotValue
from rulestream.checks.model import SlotModel
from rulestream.checks.results import CheckError
from rulestream.config.diagnostics import Diagnostic, InvalidFileError
from rulestream.databases.catalogue import DatabaseColumn, DatabaseTable
from rulestream.errors import SetupError
from rulestream.formatting import did_you_mean

_RESULT_COLUMNS = ("value", "total", "bad", "base1", "base2")


@dataclass(frozen=True)
class _Quoted:
    sql: str
    label: str
    """What a result calls this column: its own name, unless that means something in a result."""

    def __str__(self) -> str:
        return self.sql


class _Columns(list[_Quoted]):
    def __str__(self) -> str:
        return ", ".join(map(str, self))


def render_sql(check: Check) -> str:
    """Asks the catalogue. Raises InvalidFileError for names that do not fit, and what the database raises."""
    if not check.template:
        return check.model.sql or ""
    return _render(check, _Catalogue(check, check.template).names())


def render_draft_sql(check: Check) -> str:
    """Renders with a placeholder for each name, which shows the parameters that the query uses. It is never run."""
    if not check.template:
        return check.model.sql or ""
    placeholder = _Quoted("name", "name")
    names: dict[str, object] = {}
    for name, filled in check.filling.items():
        if check.template.model.takes[name].is_name:
            names[name] = _Columns(placeholder for _ in filled.value) if isinstance(filled.value, list) else placeholder
    return _render(check, names)


def syntax_errors(template: CheckTemplate) -> Iterator[Diagnostic]:
    sql, node = template.model.sql, template.node["sql"]
    try:
        used = meta.find_undeclared_variables(_environment().parse(sql))
    except jinja2.TemplateSyntaxError as error:
        line_start = sum(map(len, sql.splitlines(keepends=True)[: error.lineno - 1]))
        yield node.diagnostic(f"this is not valid Jinja: {error.message}", len(sql) - len(sql[line_start:].lstrip()))
        return
    for name in used - {*template.model.takes, "dialect"}:
        hint = did_you_mean(name, template.model.takes) or "; add it under takes"
        yield node.diagnostic(f"the template takes no {name}{hint}", max(sql.find(f" {name} ") + 1, 0))


def fitting_columns(table: DatabaseTable, slot: SlotModel, dialect: str) -> list[DatabaseColumn]:
    """SQLite keeps times as text, and does not always know a column's type."""
    kinds = {*slot.type, "unknown", *(["text"] if dialect == "sqlite" and "time" in slot.type else [])}
    return [column for column in table.columns if not slot.type or column.kind in kinds]


def _render(check: Check, names: dict[str, object]) -> str:
    assert check.template
    absent = {name: _Columns() if slot.kind == "columns" else "" for name, slot in check.template.model.takes.items()}
    markers = {name: f":{name}" for name, value in check.constants.items() if value is not None}
    try:
        return _compiled(check.template.model.sql).render(absent | markers | names, dialect=check.database.dialect)
    except Exception as error:  # a template can go wrong in any way that Python can
        raise CheckError(f"the template {check.template.name} cannot be filled in: {error}") from None


@lru_cache(maxsize=256)
def _compiled(sql: str) -> jinja2.Template:
    return _environment().from_string(sql)


@cache
def _environment() -> jinja2.Environment:
    environment = ImmutableSandboxedEnvironment(undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"dimensions": _dimensions, "on_the_day": _on_the_day}
    return environment


def _dimensions(columns: Any) -> str:
    """The start of a select list."""
    listed = columns if isinstance(columns, list) else [columns] if columns else []
    return "".join(f"{column} AS {column.label}, " for column in listed)


@jinja2.pass_context
def _on_the_day(context: jinja2.runtime.Context, column: object) -> str:
    if not column:
        return "1 = 1"
    if context["dialect"] != "sqlite":
        return f"{column} >= :day AND {column} < :next_day"
    # Text with any offset is within two days of its local time, and an index can find that range.
    near = f"{column} >= date(:day, '-2 days') AND {column} < date(:next_day, '+2 days')"
    return f"{near} AND instant({column}) >= instant(:day) AND instant({column}) < instant(:next_day)"


class _Catalogue:
    def __init__(self, check: Check, template: CheckTemplate) -> None:
        self._database = check.database
        self._template = template
        self._filling = check.filling
        self._tables: dict[str | None, DatabaseTable] = {}
        self._columns: dict[str | None, list[DatabaseColumn]] = {}
        self._diagnostics: list[Diagnostic] = []

    def names(self) -> dict[str, object]:
        slots = {name: slot for name, slot in self._template.model.takes.items() if name in self._filling}
        names: dict[str, object] = {}
        for name in (name for name, slot in slots.items() if slot.kind == "table"):
            try:
                self._tables[name] = self._database.table(self._filling[name].value)
                names[name] = self._database.quoted(self._tables[name].name)
            except SetupError as error:
                self._diagnostics.append(self._filling[name].node.diagnostic(str(error)))
        for name, slot in slots.items():
            if slot.kind in ("column", "columns") and (table := self._tables.get(self._template.table_slot(slot))):
                self._columns[name] = list(self._find(table, slot, self._filling[name]))
                quoted = _Columns(map(self._quoted, self._columns[name]))
                names[name] = quoted if slot.kind == "columns" else next(iter(quoted), None)
        if self._diagnostics or self._compare(slots):
            raise InvalidFileError(self._diagnostics)
        return names

    def _find(self, table: DatabaseTable, slot: SlotModel, filled: SlotValue) -> Iterator[DatabaseColumn]:
        for number, name in enumerate(filled.value if isinstance(filled.value, list) else [filled.value]):
            try:
                column = table.column(name)
                if column not in fitting_columns(table, slot, self._database.dialect):
                    raise SetupError(f"{column.name} is {column.type}; a {' or '.join(slot.type)} column is needed")
                yield column
            except SetupError as error:
                self._diagnostics.append((filled.node.child(number) or filled.node).diagnostic(str(error)))

    def _compare(self, slots: dict[str, SlotModel]) -> list[Diagnostic]:
        for name, slot in slots.items():
            for one, other in zip(self._columns.get(name, ()), self._columns.get(slot.like, ()), strict=False):
                if one.kind != other.kind and "unknown" not in (one.kind, other.kind):
                    message = f"{one.name} is {one.type}, and cannot be compared with {other.name}, {other.type}"
                    self._diagnostics.append(self._filling[name].node.diagnostic(message))
        return self._diagnostics

    def _quoted(self, column: DatabaseColumn) -> _Quoted:
        is_taken = column.name.lower() in (*_RESULT_COLUMNS, *(self._template.model.bases or ()))
        label = f"{column.name}_" if is_taken else column.name
        return _Quoted(self._database.quoted(column.name), self._database.quoted(label))
