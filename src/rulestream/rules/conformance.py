"""Runs a `conforms` rule on one value, for compiled and interpreted rules alike."""

from dataclasses import replace
from functools import lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING, Protocol

from rulestream.expr.context import Context
from rulestream.expr.paths import Index, Place, format_path, with_indexes
from rulestream.expr.values import UNAVAILABLE, Value
from rulestream.results.redactor import Redactor
from rulestream.results.result import Status
from rulestream.rules.effects import join_message
from rulestream.rules.outcome import EntryTemplate, OutcomeEntry
from rulestream.rules.plan import Plan
from rulestream.rules.tree import SchemaRule

if TYPE_CHECKING:
    from rulestream.rules.json_schema.schema import JsonSchema, Violation

Finding = tuple[OutcomeEntry, str]
"""A violation's entry, and what the schema says."""

_KEPT_ENTRIES = 1000


class JsonView(Protocol):
    """What only the engine knows about a record."""

    def as_carried(self, value: Value, place: Place) -> Value:
        """The value at a place of the row, in the form in which it travels, and without an earlier result."""

    def registered_schema(self) -> "JsonSchema | None":
        """The schema that it was framed with. Raises EvaluationError if that cannot be used."""

    def check_row(self, schema: "JsonSchema", row: Value) -> "list[Violation]":
        """Against a schema of the whole record, of which the row may be a part."""


class SchemaCheck:
    def __init__(self, rule: SchemaRule, plan: Plan) -> None:
        self._rule, self._redactor = rule, Redactor(plan.sensitive)
        # Outcomes are cached by the identity of their entries.
        self._violation, self._skip = map(lru_cache(_KEPT_ENTRIES), (self._new_violation, self._new_skip))

    def findings(self, value: Value, context: Context, indexes: tuple[Index, ...]) -> list[Finding] | None:
        """None if there is nothing to check."""
        rule, place = self._rule, with_indexes(self._rule.path, indexes)
        view: JsonView | None = context.json_view
        schema = rule.schema or (view.registered_schema() if view else None)
        if value is None or schema is None:
            problem = "is missing or null" if value is None else "was not framed with a JSON Schema"
            return [(self._entry(place, frozenset()), problem)] if rule.null_fails else None
        value = view.as_carried(value, place) if view else value
        violations = view.check_row(schema, value) if view and not rule.schema else schema.check(value)
        return [(self._entry(place + each.place, schema.names), each.message) for each in violations]

    def unchecked(self, value: Value) -> list[OutcomeEntry]:
        """A skip for each unavailable column, so that the mart keeps its earlier verdict on that column alone."""
        names = [name for name, member in value.items() if member is UNAVAILABLE] if not self._rule.path else []
        return [self._skip(name) for name in names]

    def _new_skip(self, name: str) -> OutcomeEntry:
        return EntryTemplate.of(self._rule, Status.SKIP, path=(name,), reason="unavailable").at(())

    def _new_violation(self, path: str) -> OutcomeEntry:
        return replace(EntryTemplate.of(self._rule, self._rule.severity, details=self._rule.details).at(()), path=path)

    def _entry(self, place: Place, names: frozenset[str]) -> OutcomeEntry:
        """The keys of a sensitive object are hidden, unless the schema or the rule names them."""
        known = takewhile(lambda step: type(step) is int or step in names or step in self._rule.path, reversed(place))
        path = format_path(self._redactor.shown(place, len(list(known))) if self._redactor else place)
        return self._violation(path)


def report(
    findings: list[Finding], entries: list[OutcomeEntry], details: list[str], message: str | None = None
) -> None:
    """`message` is the rule's own, which comes before what the schema says."""
    texts = [join_message([message, " (", said, ")"]) if message else said for entry, said in findings if entry.details]
    entries += [entry for entry, _ in findings]
    details += texts
