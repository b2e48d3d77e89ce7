"""A loaded rule set, and what can be told of it without a record."""

import pathlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rulestream.expr.checker import Read, kind_given, names_in, reads
from rulestream.expr.lookups import Lookup
from rulestream.expr.paths import EACH, Path
from rulestream.expr.syntax import CHANGE, MESSAGE_NAMES
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import Kind
from rulestream.results.definition import content_hash
from rulestream.results.redactor import Redactor
from rulestream.rules import definition
from rulestream.rules import ruleset as usage
from rulestream.rules.tree import Rule, SimpleRule, Stage, Write, walk


@dataclass(frozen=True, kw_only=True, eq=False)
class RuleSet:
    name: str
    description: str | None
    stages: tuple[Stage, ...]
    types: dict[Path, DeclaredType]
    lookups: dict[str, Lookup]
    declared_sensitive: frozenset[Path]
    files: tuple[pathlib.Path, ...]
    """All that it was read from."""

    @cached_property
    def rules(self) -> list[Rule]:
        """Groups and their members too, in running order."""
        return [rule for stage in self.stages for rule in walk(stage.rules)]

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
        return self.writes | {read.location.path for read in self._reads if read.is_whole}

    @cached_property
    def arrays(self) -> frozenset[Path]:
        """The lists that are gone through. Their elements' fields need not be read."""
        in_expressions = {read.location.path for read in self._reads if not read.is_whole}
        return frozenset(in_expressions.union(*map(usage.arrays_of, self.rules)))

    @cached_property
    def inputs(self) -> frozenset[Path]:
        """What records are expected to bring: read before any rule writes it."""
        return usage.inputs(self.rules)

    @cached_property
    def expected_kinds(self) -> dict[Path, frozenset[Kind]]:
        return usage.expected_kinds(self.rules)

    @cached_property
    def names(self) -> frozenset[str]:
        """Every name in any expression."""
        return frozenset(name for rule in self.rules for part in rule.expressions for name in names_in(part))

    @cached_property
    def uses(self) -> frozenset[str]:
        """What rules need from the message around the row."""
        return self.names.intersection(MESSAGE_NAMES) | ({"_op", "_before"} if CHANGE in self.names else set())

    @cached_property
    def _reads(self) -> list[Read]:
        return [read for rule in self.rules for read in usage.reads_of(rule)]


def reads_of(rule: Rule) -> list[Read]:
    """What its own expressions read from the row or from `_before`."""
    conditions = set(rule.conditions)
    found = [read for part in rule.expressions for read in reads(part, Kind.BOOLEAN if part in conditions else None)]
    return [read for read in found if read.location.origin != "_key"]


def arrays_of(rule: Rule) -> list[Path]:
    return [rule.element[:position] for position, step in enumerate(rule.element) if step is EACH]


def inputs(rules: Sequence[Rule]) -> frozenset[Path]:
    found: set[Path] = set()
    written: set[Path] = set()
    for rule in rules:
        for path in (*arrays_of(rule), *(read.location.path for read in reads_of(rule))):
            if path and not any(path[:length] in written for length in range(1, len(path) + 1)):
                found.add(path)
        written.update(write.path for write in rule.writes)
    return frozenset(found)


def expected_kinds(rules: Sequence[Rule]) -> dict[Path, frozenset[Kind]]:
    """Where a field's own uses tell nothing, it is like a field that it is compared with, or like its `fix`."""
    kinds: defaultdict[Path, set[Kind]] = defaultdict(set)
    all_reads = [read for rule in rules for read in reads_of(rule)]
    for read in all_reads:
        kinds[read.location.path].update([read.expected] if read.expected else [])
    brought = inputs(rules)
    for write in (write for rule in rules for write in rule.writes if write.path not in brought):
        kinds[write.path].update(_kind_written(write))
    pairs = [(read.location.path, read.compared_with.path) for read in all_reads if read.compared_with]
    while learned := {path: kinds[other] for path, other in pairs if kinds[other] and not kinds[path]}:
        kinds.update(learned)
    for fix in (rule.fix for rule in rules if isinstance(rule, SimpleRule) and rule.fix):
        kinds[fix.path] = kinds[fix.path] or _kind_written(fix)
    return {path: frozenset(found) for path, found in kinds.items() if found}


def _kind_written(write: Write) -> set[Kind]:
    kind = kind_given(write.value, lambda _: None)
    return {kind} if kind else set()
