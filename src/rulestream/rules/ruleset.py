"""A loaded rule set, and what can be told of it without a record."""

import pathlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rulestream.expr.analysis import Read, names_in
from rulestream.expr.lookups import Lookup
from rulestream.expr.paths import Path
from rulestream.expr.syntax import CHANGE, MESSAGE_NAMES
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import Kind
from rulestream.rules import definition, usage
from rulestream.rules.sensitivity import Sensitivity
from rulestream.rules.tree import Rule, Stage, walk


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
        return definition.digest(self._content)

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
    def sensitivity(self) -> Sensitivity:
        return Sensitivity.spread(self.declared_sensitive, self.rules)

    @property
    def sensitive(self) -> frozenset[Path]:
        """The declared paths, and those that rules write from them."""
        return self.sensitivity.paths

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
