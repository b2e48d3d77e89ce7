"""What a contract asks of each table, whichever form it came in, and what could not be translated."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from rulestream.config.diagnostics import Diagnostic
from rulestream.config.yaml_nodes import Node
from rulestream.expr.paths import Path
from rulestream.formatting import did_you_mean


class UntranslatableError(Exception):
    """This part of a contract has no rule or check of the same meaning."""

    def __init__(self, node: Node, reason: str) -> None:
        super().__init__(reason)
        self.node = node
        self.diagnostic = (node.key or node).diagnostic(f"not translated: {reason}")


@dataclass(frozen=True)
class Subject:
    """The field or table that a demand is about, where the contract makes it, and what it says about it."""

    origin: Node
    path: Path = ()
    description: str = ""
    severity: str = "FAIL"
    name: str = ""
    """The contract's own name for the demand."""
    schedule: str = ""


@dataclass(frozen=True)
class ImportedRule:
    subject: Subject
    aspect: str
    """A word for the rule's name."""
    test: str = ""
    when: str = ""
    unique: tuple[str, ...] = ()
    """In place of a test: the expressions of a key."""


@dataclass(frozen=True)
class ImportedCheck:
    subject: Subject
    aspect: str
    query: Mapping[str, Any]
    """The keys of a check that say what to measure: `sql`, or `template` and `with`."""
    bounds: list[dict[str, Any]] = field(default_factory=lambda: [{"max": 0}])


@dataclass
class ImportedTable:
    name: str
    description: str = ""
    schema: str = ""
    rules: list[ImportedRule] = field(default_factory=list)
    checks: list[ImportedCheck] = field(default_factory=list)
    sensitive: list[Path] = field(default_factory=list)
    types: dict[Path, str] = field(default_factory=dict)
    """Without them, the numbers and booleans of a CSV file would be text."""

    @property
    def full_name(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name


@dataclass
class Contract:
    root: Node
    tables: list[ImportedTable] = field(default_factory=list)
    omissions: list[Diagnostic] = field(default_factory=list)

    def omit(self, node: Node, reason: str) -> None:
        self.omissions.append(UntranslatableError(node, reason).diagnostic)

    def omit_unknown(self, members: Mapping[str, Node], known: Collection[str]) -> None:
        for key in members.keys() - known:
            self.omit(members[key], f"{key} is not a key that import knows{did_you_mean(key, known)}")

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Lists what the block cannot translate, and carries on after it."""
        try:
            yield
        except UntranslatableError as error:
            self.omissions.append(error.diagnostic)
