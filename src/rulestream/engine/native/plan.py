"""Writes a binding as the JSON that the native engine reads: its rules here, the rest in the modules beside this."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import msgspec

from rulestream.codecs.base import Binding, WireFormat
from rulestream.codecs.debezium import SIDES, RecordForm
from rulestream.codecs.result_schemas import flat_names
from rulestream.engine.binding import RuleBinder
from rulestream.engine.executor import Executor
from rulestream.engine.native.expressions import ExpressionWriter, steps_of
from rulestream.engine.native.types import TypeTable
from rulestream.expr.functions.text import secret_named
from rulestream.expr.path_sets import PathSet, path_set
from rulestream.expr.paths import format_field, is_open, overlap
from rulestream.expr.syntax import value_of
from rulestream.expr.values import MASK, Value, to_json
from rulestream.results.result import Status
from rulestream.rules.effects import element_steps
from rulestream.rules.outcome import Detail, EntryTemplate, Outcome, OutcomeEntry
from rulestream.rules.protection import Protection
from rulestream.rules.table_index import index_of
from rulestream.rules.tree import DecisionTable, Rule, RuleGroup, SimpleRule, TableRow, Write

_OPS = (None, "insert", "update", "snapshot")
_STATUSES = tuple(Status)
_MOST_STEPS = 5_000_000
_STEP_MARGIN = 20
"""The native engine counts steps less exactly, so it declines long before Python would stop."""
_MOST_ROWS_TRIED = 100
"""Python's index of a longer table is quicker than trying its rows natively."""
_MOST_WRITES = 32


class Link:
    """Makes a route's plan, and holds the Python objects that it refers to. The native engine calls its methods."""

    outcome = Outcome

    def __init__(
        self, binding: Binding, wire: WireFormat, binder: RuleBinder, is_native: Callable[[bytes], bool]
    ) -> None:
        executor: Executor = binding.executor
        assert wire.results
        self._binding, self._wire, self._binder, self._results = binding, wire, binder, wire.results
        self._ruleset, self._linked = executor.ruleset, executor.program.linked
        self._expressions = ExpressionWriter(self._ruleset.lookups, binder.parts, is_native)
        self._numbers = {rule: number for number, rule in enumerate(self._ruleset.rules)}
        self._writers = {path: number for number, path in enumerate(self._linked.writers)}
        self.objects = self._expressions.objects
        self.labels = [[executor.labels[op][status] for status in _STATUSES] for op in _OPS]

    def plan(self) -> bytes:
        """Raises ValueError for what has no native form."""
        binding, options, placeholder = self._binding, self._binder.options, self._binder.placeholder
        if any(lookup.wait is not None for lookup in self._ruleset.lookups.values()):
            raise ValueError("a lookup has `wait`")
        if binding.row_type.dropped:
            raise ValueError("their schema has an earlier result")
        of_row = binding.projection
        if binding.form is RecordForm.ENVELOPE:
            of_row = binding.projection.field(SIDES[0]) | binding.projection.field(SIDES[1])
        types = TypeTable({self._wire.root: binding.projection.names(), binding.row_type: of_row.names()})
        spellings = {"texts": placeholder.texts, "data": list(placeholder.data)}
        plan = {
            "syntax": self._wire.syntax,
            "form": binding.form.name,
            "head": list(self._wire.head),
            "root": types.number_of(self._wire.root),
            "row": types.number_of(binding.row_type),
            "program": self._program(types),
            "types": types.entries,
            "protections": [_protection(each) for each in self._ruleset.protections if not each.is_bare_key],
            "placeholder": None if options.envelope == "none" else spellings,
            "columns": of_row.names(),
            "result_names": [options.result_field, *flat_names(options.result_field)],
            "steps": min(options.limits.steps // _STEP_MARGIN, _MOST_STEPS),
        }
        heads = [list(self._results.head(status)) for status in _STATUSES]
        results = {"layout": self._results.layout, "heads": heads, "most_entries": options.limits.results}
        return msgspec.json.encode({"plan": plan, "results": results})

    def entry(
        self,
        number: int,
        indexes: list[int],
        status: int,
        is_null: bool,
        row: int,
        has_message: bool,
        has_was: bool,
        changed: int,
    ) -> tuple[OutcomeEntry, list[bytes] | None]:
        """Takes the fields of the crate's `Entry`, and returns the entry with its encoded parts."""
        rule = self._ruleset.rules[number]
        writes = rule.rows[row - 1].then if row and isinstance(rule, DecisionTable) else rule.stated_writes[:1]
        details: dict[Detail, bool] = {"message": has_message, "was": has_was}
        entry = EntryTemplate.of(
            rule,
            _STATUSES[status],
            reason="null" if is_null else None,
            row=row or None,
            details=tuple(name for name, is_there in details.items() if is_there),
            changes=tuple(write.path for position, write in enumerate(writes) if changed >> position & 1),
        ).at(tuple(indexes))
        return entry, self._results.parts(entry)

    def _program(self, types: TypeTable) -> dict[str, Any]:
        stages = [
            {"stop_on": stage.stop_on, "rules": [self._rule(rule) for rule in stage.rules]}
            for stage in self._linked.plan.stages
        ]
        writers = [
            {
                "path": steps_of(writer.path),
                "types": [list(map(types.number_of, of_step)) for of_step in writer.types],
                "is_sensitive": writer.is_sensitive,
                "may_hold_sensitive": writer.may_hold_sensitive,
            }
            for writer in self._linked.writers.values()
        ]
        return {"stages": stages, "writers": writers, "calls_changed": "changed" in self._ruleset.names}

    def _rule(self, rule: Rule) -> dict[str, Any]:
        if is_open(rule.element):
            raise ValueError(f"{rule.name} has `.*` or `..` in its `each`")
        each = rule.each and {
            "depth": len(rule.element) - len(rule.each.steps),
            "is_from_root": rule.each.from_root,
            "filters": [(depth, self._expressions.write(test)) for depth, test in rule.each.filters.items()],
            "steps": element_steps(rule),
        }
        return {
            "number": self._numbers[rule],
            "element": steps_of(rule.element),
            "each": each,
            "when": rule.when and self._expressions.write(rule.when),
            "severity": rule.severity,
            "is_counted": rule.counted,
            "is_outermost_shadow": rule.is_outermost_shadow,
            "message": None if rule.message is None else list(map(self._message_part, rule.message)),
            "body": self._body(rule),
        }

    def _message_part(self, part: Any) -> dict[str, Any]:
        plan = self._linked.plan
        if isinstance(part, str) or part in plan.masked_parts:
            return {"text": part if isinstance(part, str) else MASK}
        return {"scalar" if part in plan.masked_containers else "value": self._expressions.write(part)}

    def _body(self, rule: Rule) -> dict[str, Any]:
        match rule:
            case SimpleRule():
                simple = {
                    "test": rule.test and self._expressions.write(rule.test),
                    "null_fails": rule.null_fails,
                    "set": self._write(rule, rule.set),
                    "fix": self._write(rule, rule.fix),
                    "is_alternative": rule.is_alternative,
                }
                return {"simple": simple}
            case RuleGroup():
                members = [self._rule(member) for member in rule.members]
                return {rule.mode: (members, self._write(rule, rule.fix)) if rule.mode == "until_pass" else members}
            case DecisionTable():
                return {"table": self._table(rule)}
        raise ValueError(f"{rule.name} has `conforms`")

    def _write(self, rule: Rule, write: Write | None) -> tuple[Any, int | None] | None:
        if write is None:
            return None
        return (self._expressions.write(write.value), None if rule.is_shadow else self._writers[write.path])

    def _table(self, table: DecisionTable) -> dict[str, Any]:
        if len(table.rows) <= _MOST_ROWS_TRIED:
            rows = [self._row(table, row, [each.test for each in row.conditions]) for row in table.rows]
            return {"rows": rows, "index": None}
        index = index_of(table)

        def position_of_match(*values: Value) -> int | None:
            row = index.first_match(*values)
            return row.number - 1 if row else None

        keys = list(map(self._expressions.write, index.keys))
        rows = [self._row(table, row, ()) for row in table.rows]
        return {"rows": rows, "index": (self._expressions.keep(position_of_match), keys)}

    def _row(self, table: DecisionTable, row: TableRow, tests: Sequence[Any]) -> dict[str, Any]:
        writes = () if table.is_shadow else row.then
        if len(writes) > _MOST_WRITES or any(overlap(one.path, other.path) for one, other in combinations(writes, 2)):
            raise ValueError(f"a row of {table.name} writes over {_MOST_WRITES} fields, or one within another")
        then = [
            (
                self._writers[write.path],
                to_json(format_field(write.path[len(table.element) :])),
                self._expressions.constant(value_of(write.value.tree)),
            )
            for write in writes
        ]
        return {"conditions": list(map(self._expressions.write, tests)), "then": then, "status": row.status}


def _protection(protection: Protection) -> dict[str, Any]:
    method: Any = "remove"
    if protection.method != "remove":
        argument = protection.argument
        method = {protection.method: list(secret_named(argument)) if isinstance(argument, str) else argument}
    found = [path_set([protection.path])]

    def number_of(paths: PathSet) -> int | None:
        if paths and paths not in found:
            found.append(paths)
        return found.index(paths) if paths else None

    states = [
        {
            "is_match": paths.is_match,
            "matches_scalar": paths.matches_scalar,
            "named": [(name, number_of(paths.member(name))) for name in paths.named],
            "unnamed": number_of(paths.member(None)) if paths.names is None else None,
            "element": number_of(paths.element),
        }
        for paths in found  # which grows meanwhile
    ]
    return {"method": method, "states": states}
