"""What lint is told about the records, and what it reports."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from rulestream.config.diagnostics import Diagnostic
from rulestream.expr.paths import Path
from rulestream.expr.types import FieldType, Shape
from rulestream.rules.tree import Rule


@dataclass(frozen=True)
class LintContext:
    """What is known about the records that the rule set will run on."""

    shape: Shape | None = None
    source: Literal["schema", "JSON Schema", "sample"] = "schema"
    """Where the shape comes from. Only Avro's and Kafka Connect's schemas bind what rules write."""
    keys: frozenset[Path] = frozenset()
    """The columns that the Kafka key is made of."""
    has_changes: bool = False
    """Whether the records are change records."""
    own_topics: Mapping[str, str] = field(default_factory=dict)
    """What each topic is to the rule set's pipeline, such as "written by the pipeline orders"."""

    @property
    def schema(self) -> Shape | None:
        return self.shape if self.source == "schema" else None

    def column(self, path: Path) -> FieldType | None:
        return self.shape.column(path) if self.shape else None


CheckName: TypeAlias = Literal[
    "unknown-field",
    "type",
    "fit",
    "key",
    "unavailable",
    "never",
    "gap",
    "overlap",
    "unreachable",
    "null",
    "wait",
    "own-topic",
    "protect",
]

_SUPPRESSION = re.compile(r"#\s*lint:\s*allow\s+([a-z, -]+)")


@dataclass(frozen=True, order=True)
class LintWarning:
    diagnostic: Diagnostic
    check: CheckName
    rule: str
    is_suppressed: bool = field(default=False, compare=False)

    @classmethod
    def of(cls, check: CheckName, rule: Rule, diagnostic: Diagnostic) -> "LintWarning":
        """A comment `# lint: allow gap` on the diagnostic's line or on the rule's first line suppresses it."""
        return cls.at(check, rule.name, diagnostic, rule.origin.diagnostic("").excerpt)

    @classmethod
    def at(cls, check: CheckName, name: str, diagnostic: Diagnostic, first_line: str | None = "") -> "LintWarning":
        comments = _SUPPRESSION.findall(f"{diagnostic.excerpt}\n{first_line}")
        return cls(diagnostic, check, name, any(check in re.split(r"[, ]+", names) for names in comments))

    def __str__(self) -> str:
        return str(replace(self.diagnostic, message=f"{self.rule}: {self.diagnostic.message} [{self.check}]"))
