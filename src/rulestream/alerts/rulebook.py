"""What the rule-sets topic says of one version: descriptions, tags, types, and what may not be shown."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from rulestream.expr.paths import Path, parse_path
from rulestream.expr.types import DeclaredType
from rulestream.rules.masking import Mask

_HIDES_ALL = Mask(None)


@dataclass(frozen=True)
class Rulebook:
    """The defaults stand for a version that is not known, of which nothing may be shown."""

    mask: Mask = _HIDES_ALL
    rules: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    types: Mapping[Path, DeclaredType] = field(default_factory=dict)
    fixing: frozenset[str] = frozenset()
    """The rules that have a `fix`."""

    @classmethod
    def of(cls, definition: Mapping[str, Any] | None) -> "Rulebook":
        if definition is None:
            return cls()
        try:
            return cls(
                Mask(definition),
                definition["rules"],
                {parse_path(path): DeclaredType(**parts) for path, parts in definition["types"].items()},
                frozenset(name for stage in definition["stages"] for name in _fixing(stage["rules"])),
            )
        except (LookupError, TypeError, ValueError):
            return cls()

    @classmethod
    def of_any(cls, definitions: Iterable[Mapping[str, Any]]) -> "Rulebook":
        """For a record that names no version: what any of them calls sensitive is."""
        paths = [definition.get("sensitive", ["$"]) for definition in definitions]
        return cls(Mask({"sensitive": [path for some in paths for path in some]})) if paths else cls()

    @property
    def is_known(self) -> bool:
        return self.mask is not _HIDES_ALL

    def description(self, rule: str) -> str | None:
        """Its own, or else that of the nearest group around it."""
        while rule and not self.rules.get(rule, {}).get("description"):
            rule = rule.rpartition("/")[0]
        return self.rules[rule]["description"] if rule else None

    def tags(self, rule: str) -> list[str]:
        return list(self.rules.get(rule, {}).get("tags", ()))


def _fixing(rules: Iterable[Mapping[str, Any]]) -> Iterator[str]:
    for rule in rules:
        if "fix" in rule:
            yield rule["name"]
        for mode in ("all", "until_fail", "until_pass"):
            yield from _fixing(rule.get(mode, ()))
