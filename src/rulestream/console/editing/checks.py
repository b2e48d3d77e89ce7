"""A checks file, and what each role may make of it."""

from dataclasses import dataclass
from pathlib import Path

from rulestream.checks import editing
from rulestream.checks.checks import Checks
from rulestream.checks.library import Library
from rulestream.config.diagnostics import Fault
from rulestream.console.accounts.users import User
from rulestream.console.editing.reach import within_reach_of
from rulestream.errors import SetupError


@dataclass(frozen=True)
class ChecksFile:
    checks: Checks
    name: str
    kind = "checks"

    @classmethod
    def typed(cls, checks: Checks, name: str) -> "ChecksFile":
        """By a name that may lack its ending."""
        return cls(checks, name if name.endswith((".yaml", ".yml")) else f"{name}.yaml")

    @property
    def path(self) -> Path:
        """Raises SetupError for a name that leads out of the folder."""
        return self.checks.folder.file(self.name)

    def vet(self, text: str, author: User) -> list[Fault]:
        with within_reach_of(author, [self.checks.library]):
            library = editing.vet(self.checks, {self.name: text}, may_write_sql=author.is_administrator)
        # A run shows its parameters, so an event would let its author read any topic.
        if not author.is_administrator and _events(library) - _events(self.checks.library()):
            raise SetupError("only an administrator may add or change an event")
        return []


def _events(library: Library) -> set[tuple[object, ...]]:
    events = (group.event for group in library.groups.values() if group.event)
    return {
        (
            event.topic,
            event.when and event.when.expression.canonical,
            *sorted((name, formula.expression.canonical) for name, formula in event.parameters.items()),
        )
        for event in events
    }
