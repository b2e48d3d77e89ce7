"""A published rule-set definition: what services know of a rule-set version without having its files.

`rules/definition.py` writes the JSON. The rule-sets topic and the mart store it, and this module reads it.
"""

import hashlib
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from rulestream.expr.paths import Path, parse_path, parse_pattern
from rulestream.expr.types import DeclaredType
from rulestream.results.redactor import Redactor

VERSION_LENGTH = 12

_GROUP_MODES = ("all", "until_fail", "until_pass")


def content_hash(content: Any, length: int = VERSION_LENGTH) -> str:
    """Hashes JSON-like data. Versions and ids are made with it and stored, so it must never change."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()[:length]


@dataclass(frozen=True, kw_only=True)
class PublishedRule:
    """A rule, a group or a group's member."""

    stage: str
    severity: str | None
    description: str | None
    tags: tuple[str, ...]
    has_fix: bool
    content: dict[str, Any]
    """Everything that the definition says about it, for display."""


@dataclass(frozen=True, kw_only=True)
class RuleSetDefinition:
    """The defaults describe an unknown version, whose records are masked entirely."""

    name: str = ""
    rules: Mapping[str, PublishedRule] = field(default_factory=dict)
    """By full name."""
    unconditional_rules: frozenset[str] = frozenset()
    """The top-level rules and groups that give every record an entry."""
    types: Mapping[Path, DeclaredType] = field(default_factory=dict)
    redactor: Redactor = field(default_factory=Redactor.everything)
    content: dict[str, Any] = field(default_factory=dict)
    """The JSON as it was published."""

    @classmethod
    def from_content(cls, content: Any) -> "RuleSetDefinition":
        """Returns an unknown version if the JSON is missing or is not a definition."""
        try:
            top_level = [rule for stage in content["stages"] for rule in stage["rules"]]
            index = content["rules"]
            return cls(
                name=content["ruleset"],
                rules={rule["name"]: _published(rule | index[rule["name"]]) for rule in _with_members(top_level)},
                unconditional_rules=frozenset(rule["name"] for rule in top_level if "each" not in rule),
                types={parse_path(path): DeclaredType(**declared) for path, declared in content["types"].items()},
                redactor=Redactor(map(parse_pattern, content["sensitive"])),
                content=content,
            )
        except (LookupError, TypeError, ValueError, AttributeError):
            return cls()

    @classmethod
    def masking_all(cls, published: Collection["RuleSetDefinition"]) -> "RuleSetDefinition":
        """For a record that names no version, such as a dead letter: masks what any rule set calls sensitive."""
        return (
            cls(redactor=Redactor(path for each in published for path in each.redactor.paths)) if published else cls()
        )

    @property
    def is_known(self) -> bool:
        return bool(self.content)

    def description(self, rule: str) -> str | None:
        """Returns the rule's own description, or else that of the nearest group around it."""
        while rule:
            if rule in self.rules and (description := self.rules[rule].description):
                return description
            rule = rule.rpartition("/")[0]
        return None

    def tags(self, rule: str) -> tuple[str, ...]:
        return self.rules[rule].tags if rule in self.rules else ()

    def is_under_until_pass(self, rule: str) -> bool:
        while rule := rule.rpartition("/")[0]:
            if rule in self.rules and "until_pass" in self.rules[rule].content:
                return True
        return False

    def has_fix(self, rule: str) -> bool:
        return rule in self.rules and self.rules[rule].has_fix


def _published(content: dict[str, Any]) -> PublishedRule:
    return PublishedRule(
        stage=content["stage"],
        severity=content["severity"],
        description=content["description"],
        tags=tuple(content["tags"]),
        has_fix="fix" in content and content.get("mode") != "shadow",
        content=content,
    )


def _with_members(rules: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for rule in rules:
        yield rule
        for mode in _GROUP_MODES:
            yield from _with_members(rule.get(mode, ()))
