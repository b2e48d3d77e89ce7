"""A loaded rule set, and what is known about it without a schema or a record."""

import pathlib
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rulestream.expr.checker import ANY, Read
from rulestream.expr.context import ORIGIN
from rulestream.expr.expression import Expression
from rulestream.expr.lookups import Lookup
from rulestream.expr.paths import Path, is_open, is_written, path_of
from rulestream.expr.syntax import CHANGE, MESSAGE_NAMES
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import Kind
from rulestream.results.definition import content_hash
from rulestream.results.redactor import Redactor
from rulestream.rules import definition
from rulestream.rules.protection import Protection
from rulestream.rules.tree import Rule, SchemaRule, SimpleRule, Stage, StateSpec, Write, walk


@dataclass(frozen=True, kw_only=True, eq=False)
class RuleSet:
    name: str
    description: str | None
    stages: tuple[Stage, ...]
    types: dict[Path, DeclaredType]
    lookups: dict[str, Lookup]
    declared_sensitive: frozenset[Path]
    """With the protected paths."""
    protections: tuple[Protection, ...]
    files: tuple[pathlib.Path, ...]
    """Every file that it was read from, its own first."""

    @cached_property
    def rules(self) -> list[Rule]:
        """Groups and their members too, in running order."""
        return [rule for stage in self.stages for rule in walk(stage.rules)]

    @cached_property
    def state(self) -> list[StateSpec]:
        """The histories that rules use, and every `unique`."""
        return [spec for stage in self.stages for spec in stage.state]

    @property
    def state_inputs(self) -> list[Expression]:
        return [clause.expression for spec in self.state for clause in spec.clauses]

    @cached_property
    def has_shadow_rules(self) -> bool:
        return any(rule.is_shadow for rule in self.rules)

    @cached_property
    def schema_rules(self) -> list[SchemaRule]:
        return [rule for rule in self.rules if isinstance(rule, SchemaRule)]

    @cached_property
    def version(self) -> str:
        return content_hash(self._content)

    def definition(self) -> dict[str, Any]:
        """What the rule-sets topic holds. Lookups show as a digest, since their data may be large or private."""
        return {**self._content, "version": self.version, **definition.index(self.stages, self.sensitive)}

    @cached_property
    def _content(self) -> dict[str, Any]:
        return {
            "format": definition.FORMAT,
            "ruleset": self.name,
            "description": self.description,
            "declared_sensitive": definition.of_paths(self.declared_sensitive),
            **definition.of_protections(self.protections),
            "types": definition.of_types(self.types),
            "lookups": {name: definition.of_lookup(lookup) for name, lookup in self.lookups.items()},
            "stages": [definition.of_stage(stage) for stage in self.stages],
        }

    @cached_property
    def redactor(self) -> Redactor:
        return Redactor.for_rules(self.declared_sensitive, self.rules)

    @property
    def sensitive(self) -> frozenset[Path]:
        """The declared paths, and those that rules write from them."""
        return self.redactor.paths

    @cached_property
    def writes(self) -> frozenset[Path]:
        return frozenset(write.path for rule in self.rules for write in rule.writes)

    @cached_property
    def reads(self) -> frozenset[Path]:
        """Every path whose value, with all beneath it, rules may look at: in the row or in `_before`."""
        searched = {rule.element for rule in self.rules if is_open(rule.element)}
        return self.writes | searched | {read.location.path for read in self._reads if read.is_whole}

    @cached_property
    def arrays(self) -> frozenset[Path]:
        """The lists that are iterated over. Their elements' fields need not be read."""
        in_expressions = {read.location.path for read in self._reads if not read.is_whole}
        return frozenset(in_expressions.union(*(rule.arrays for rule in self.rules)))

    @cached_property
    def inputs(self) -> frozenset[Path]:
        """The fields that records are expected to have: those that are read before any rule writes them."""
        found: set[Path] = set()
        written: set[Path] = set()
        for rule in self.rules:
            paths = (*rule.arrays, *(read.location.path for read in rule.reads))
            found.update(path for path in paths if path and not is_written(path, written))
            written.update(write.path for write in rule.writes)
        return frozenset(found)

    @cached_property
    def expected_kinds(self) -> dict[Path, frozenset[Kind]]:
        """The kinds that rules treat each field as having, which is how CSV columns get their types.

        A field whose own uses show no kind takes that of a field that it is compared with, or else that of its `fix`.
        Shadow rules have a say only about the fields that no other rule reads.
        """
        live = [rule for rule in self.rules if not rule.is_shadow]
        if len(live) == len(self.rules):
            return self._kinds_expected_by(live)
        taken = {read.location.path for rule in live for read in rule.reads}
        expected = self._kinds_expected_by(self.rules)
        checked = {rule.path for rule in self.schema_rules if not rule.is_shadow}
        free = {path: kinds for path, kinds in expected.items() if path not in taken and path[:-1] not in checked}
        return free | self._kinds_expected_by(live)

    def _kinds_expected_by(self, rules: list[Rule]) -> dict[Path, frozenset[Kind]]:
        kinds: defaultdict[Path, set[Kind]] = defaultdict(set)
        reads = [read for rule in rules for read in rule.reads]
        for read in reads:
            kinds[read.location.path].update([read.expected] if read.expected else [])
        for write in (write for rule in rules for write in rule.writes if write.path not in self.inputs):
            kinds[write.path].update(_kinds_written(write))
        pairs = [(read.location.path, read.compared_with.path) for read in reads if read.compared_with]
        while learned := {path: kinds[other] for path, other in pairs if kinds[other] and not kinds[path]}:
            kinds.update(learned)
        for rule in rules:
            for place, kind in rule.schema.kinds().items() if isinstance(rule, SchemaRule) and rule.schema else ():
                kinds[rule.path + path_of(place)].add(kind)
        for fix in (rule.fix for rule in rules if isinstance(rule, SimpleRule) and rule.fix):
            kinds[fix.path] = kinds[fix.path] or _kinds_written(fix)
        return {path: frozenset(found) for path, found in kinds.items() if found}

    @cached_property
    def names(self) -> frozenset[str]:
        """Every name in any expression."""
        expressions = (*self.state_inputs, *(each for rule in self.rules for each in rule.expressions))
        return frozenset(name for each in expressions for name in each.names)

    @cached_property
    def uses(self) -> frozenset[str]:
        """The names of what rules need from the Kafka message, besides the row."""
        named = self.names.intersection((*MESSAGE_NAMES, ORIGIN))
        return named | ({"_op", "_before"} if CHANGE in self.names else set())

    @cached_property
    def _reads(self) -> list[Read]:
        return [read for rule in self.rules for read in rule.reads]


def _kinds_written(write: Write) -> set[Kind]:
    kind = write.value.check(lambda _: ANY).types[write.value.tree].likely
    return {kind} if kind else set()
