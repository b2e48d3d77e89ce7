"""Reads an entry of ODCS's `quality`. A metric that allows no bad row is a rule; any other threshold is a SQL check."""

import re
from dataclasses import dataclass, replace

from rulestream.config.yaml_nodes import Node
from rulestream.expr.paths import Path
from rulestream.expr.values import Value
from rulestream.tools.contracts import sql
from rulestream.tools.contracts.columns import add_required, add_unique, column_of
from rulestream.tools.contracts.expressions import all_of, literal, matches, reference
from rulestream.tools.contracts.model import (
    Contract,
    ImportedCheck,
    ImportedRule,
    ImportedTable,
    Subject,
    UntranslatableError,
)
from rulestream.tools.contracts.nodes import (
    Members,
    description_of,
    list_of,
    members_of,
    needed,
    number_of,
    text_of,
    value_of,
)
from rulestream.tools.contracts.patterns import from_ecma, search

_OPERATORS = {
    "mustBe": "==",
    "mustNotBe": "!=",
    "mustBeGreaterThan": ">",
    "mustBeGreaterOrEqualTo": ">=",
    "mustBeLessThan": "<",
    "mustBeLessOrEqualTo": "<=",
}
_KEYS = (
    *_OPERATORS,
    *("mustBeBetween", "mustNotBeBetween", "type", "metric", "rule", "arguments", "validValues", "unit", "query"),
    *("id", "name", "description", "severity", "schedule", "scheduler", "dimension", "method", "businessImpact"),
    *("tags", "customProperties", "authoritativeDefinitions"),
)
_OLDER_NAMES = {"duplicateCount": "duplicateValues", "validValues": "invalidValues", "nullCheck": "nullValues"}
_ARGUMENTS = {
    "rowCount": (),
    "nullValues": (),
    "missingValues": ("missingValues",),
    "invalidValues": ("validValues", "pattern"),
    "duplicateValues": ("properties",),
}
_WARNINGS = ("warn", "warning", "info", "low", "minor")
_PLACEHOLDER = re.compile(r"\$?\{(?:(?P<table>object|table|model)|property|column|field)\}")
_CRON = re.compile(r"@(hourly|daily|weekly|monthly)|([\w*,/-]+ +){4}[\w*,/#-]+")


def physical_name(element: Node) -> str:
    """Records and databases have the physical name."""
    members = members_of(element)
    return text_of(members.get("physicalName") or needed(members, "name", element))


def add_quality(contract: Contract, table: ImportedTable, entry: Node, holder: Node, path: Path) -> None:
    members = members_of(entry)
    type_ = text_of(members.get("type")) or ("sql" if "query" in members else "library")
    if type_ == "text":
        raise UntranslatableError(entry, "a rule in words has to be written by hand")
    if type_ not in ("library", "sql"):
        raise UntranslatableError(entry, f"only {text_of(members.get('engine')) or 'its own engine'} can run this rule")
    if unknown := [key for key in members if key not in _KEYS]:
        contract.omit_unknown({key: members[key] for key in unknown}, _KEYS)
        raise UntranslatableError(entry, f"without {unknown[0]}, this rule might mean something else")
    severity = "WARN" if text_of(members.get("severity")).lower() in _WARNINGS else "FAIL"
    subject = Subject(entry, path, description_of(entry), severity, text_of(members.get("id") or members.get("name")))
    if schedule := members.get("schedule"):
        if text_of(members.get("scheduler")) in ("", "cron") and _CRON.fullmatch(text_of(schedule)):
            subject = replace(subject, schedule=text_of(schedule))
        else:
            contract.omit(schedule, "only a cron schedule of five fields is taken over")
    quality = _Quality(table, subject, members, holder)
    if type_ == "sql":
        quality.add_query()
    else:
        quality.add_metric()


@dataclass(frozen=True)
class _Quality:
    table: ImportedTable
    subject: Subject
    members: Members
    holder: Node
    """The object or property that has the entry."""

    def add_query(self) -> None:
        node = needed(self.members, "query", self.subject.origin)
        query = re.sub(r";\s*(--[^\n]*)?\s*$", "", text_of(node)).strip()
        if re.search(r"\$\{|\{\{|\{[a-z]+\}", re.sub(r"'[^']*'", "", _PLACEHOLDER.sub("", query))):
            raise UntranslatableError(node, "this query has a placeholder other than {object} and {property}")
        if not re.match(r"(\s|--[^\n]*\n|/\*.*?\*/|\()*+(select|with)\b", query, re.IGNORECASE | re.DOTALL):
            raise UntranslatableError(node, "a check is one query, which starts with SELECT or WITH")
        table = sql.table_name(self.table.full_name)
        value = sql.enclosed(_PLACEHOLDER.sub(lambda found: table if found["table"] else self._column, query))
        if any(isinstance(self.members[key].value, bool) for key in self.members.keys() & _OPERATORS):
            value = f"CASE {value} WHEN TRUE THEN 1 WHEN FALSE THEN 0 END"
        self._check("sql", {"sql": f"SELECT {value} AS value"}, is_count=False)

    def add_metric(self) -> None:
        node = self.members.get("rule") or needed(self.members, "metric", self.subject.origin)
        metric = _OLDER_NAMES.get(text_of(node), text_of(node))
        if metric not in _ARGUMENTS:
            raise UntranslatableError(node, f"{metric} is not one of the standard's metrics, {', '.join(_ARGUMENTS)}")
        arguments = members_of(self.members.get("arguments"))
        arguments |= {key: self.members[key] for key in ["validValues"] if key in self.members}
        for key in arguments.keys() - _ARGUMENTS[metric]:
            raise UntranslatableError(arguments[key], f"{metric} has no argument {key}")
        if text_of(self.members.get("unit")) not in ("", "rows", *([] if metric == "rowCount" else ["percent"])):
            raise UntranslatableError(self.members["unit"], f"{metric} cannot be counted in this unit")
        if metric == "rowCount":
            self._check("row-count", sql.measure("count(*)", self.table.full_name), is_count=True)
        elif metric == "duplicateValues":
            self._add_duplicates(arguments)
        elif not self.subject.path:
            raise UntranslatableError(node, f"{metric} belongs under a property")
        elif metric == "invalidValues":
            self._add_invalid(arguments)
        elif metric == "nullValues":
            self._add_missing("nulls", [None])
        else:
            self._add_missing("missing", _values(arguments["missingValues"]) if arguments else [None, ""])

    def _add_missing(self, aspect: str, missing: list[Value]) -> None:
        others = [value for value in missing if value is not None]
        if not self._allows_no_row():
            conditions = [f"{self._column} IS NULL"] if None in missing else []
            conditions += [f"{self._column} IN ({sql.constants(others)})"] if others else []
            self._count(aspect, " OR ".join(conditions))
            return
        if None in missing:
            add_required(self.table, self.subject)
        if others:
            test = f"{reference(self.subject.path)} not in {literal(others)}"
            self.table.rules.append(ImportedRule(self.subject, aspect, test))

    def _add_invalid(self, arguments: Members) -> None:
        """A null is missing, not invalid."""
        if not arguments:
            raise UntranslatableError(self.subject.origin, "invalidValues needs the argument validValues or pattern")
        listed = _values(arguments["validValues"]) if "validValues" in arguments else []
        valid = [value for value in listed if value is not None]
        node = arguments.get("pattern")
        pattern = search(from_ecma(node), node) if node else None
        if self._allows_no_row():
            x = reference(self.subject.path)
            tests = [f"{x} in {literal(valid)}" if listed else "", "" if pattern is None else matches(x, pattern)]
            self.table.rules.append(ImportedRule(self.subject, "valid", all_of(tests)))
        elif pattern is None:
            self._count(
                "invalid", f"{self._column} " + (f"NOT IN ({sql.constants(valid)})" if valid else "IS NOT NULL")
            )
        elif listed or self._is_percent or re.search(r"\(\?s|\\[bpPx]", pattern):
            reason = "a check can count the rows that break a pattern only in rows, and if it means the same to all"
            raise UntranslatableError(self.subject.origin, f"{reason} databases: ^...$, without . or \\s or \\b")
        else:
            column = column_of(self.subject.path, self.subject)
            query = sql.template("pattern", table=self.table.full_name, column=column, pattern=pattern)
            self._check("invalid", query, is_count=True)

    def _add_duplicates(self, arguments: Members) -> None:
        paths = [self.subject.path]
        if arguments or not self.subject.path:
            names = list(map(text_of, list_of(needed(arguments, "properties", self.subject.origin))))
            siblings = list_of(self.holder.child("properties"))
            physical = {text_of(each.child("name")): physical_name(each) for each in siblings}
            paths = [(*self.subject.path, physical.get(name, name)) for name in names]
        if not paths:
            raise UntranslatableError(arguments["properties"], "this list is empty")
        if self._allows_no_row():
            add_unique(self.table, self.subject, paths)
            return
        key = [sql.name(column_of(path, self.subject)) for path in paths]
        given = [f"{column} IS NOT NULL" for column in key]
        query = sql.duplicates(self.table.full_name, key, *given, as_percent=self._is_percent)
        self._check("duplicates", query, is_count=not self._is_percent)

    @property
    def _column(self) -> str:
        return sql.name(column_of(self.subject.path, self.subject))

    @property
    def _is_percent(self) -> bool:
        return text_of(self.members.get("unit")) == "percent"

    def _allows_no_row(self) -> bool:
        """As in version 3.0's `validValues`, so does a metric without an operator."""
        return self._bounds(is_count=not self._is_percent) in ([], [{"max": 0}], [{"min": 0, "max": 0}])

    def _count(self, aspect: str, condition: str) -> None:
        count = f"count(CASE WHEN {condition} THEN 1 END)"
        value = f"coalesce(100.0 * {count} / nullif(count(*), 0), 0)" if self._is_percent else count
        self._check(aspect, sql.measure(value, self.table.full_name), is_count=not self._is_percent)

    def _check(self, aspect: str, query: sql.Query, *, is_count: bool) -> None:
        if not (bounds := self._bounds(is_count=is_count)):
            raise UntranslatableError(self.subject.origin, "this has no operator, such as mustBe, to compare with")
        self.table.checks.append(ImportedCheck(self.subject, aspect, query, bounds))

    def _bounds(self, *, is_count: bool) -> sql.Bounds:
        bounds: sql.Bounds = []
        for key, node in self.members.items():
            if key in _OPERATORS:
                limit = int(node.value) if isinstance(node.value, bool) else number_of(node)
                bounds += sql.bounds(_OPERATORS[key], limit, is_count=is_count)
            elif key.endswith("Between"):
                ends = list(map(number_of, list_of(node)))
                if len(ends) != 2 or ends[0] >= ends[1]:
                    raise UntranslatableError(node, f"{key} takes two numbers, the lower first")
                # The standard defines between as greater than and less than.
                within = sql.bounds(">", ends[0], is_count=is_count) + sql.bounds("<", ends[1], is_count=is_count)
                bounds += within if key == "mustBeBetween" else sql.outside(*ends)
        return bounds


def _values(node: Node) -> list[Value]:
    values = list(map(value_of, list_of(node)))
    if not values or any(isinstance(value, list | dict) for value in values):
        raise UntranslatableError(node, "this should be a list of plain values")
    return values
