"""Which values may not be shown: those at a sensitive path, and whatever is worked out from them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rulestream.expr.checker import reads
from rulestream.expr.paths import EACH, Path, overlap
from rulestream.expr.syntax import Expression
from rulestream.rules.tree import Rule


@dataclass(frozen=True)
class Sensitivity:
    paths: frozenset[Path]

    @classmethod
    def spread(cls, declared: Iterable[Path], rules: Sequence[Rule]) -> "Sensitivity":
        """Adds the fields that rules write from sensitive ones."""
        known = cls(frozenset(declared))
        writes = [write for rule in rules for write in rule.writes]
        while derived := {write.path for write in writes if known.taints(write.value)} - known.paths:
            known = cls(known.paths | derived)
        return known

    def covers(self, path: Path) -> bool:
        """Whether the value there is, holds or lies within a sensitive one."""
        return any(overlap(_names(path), _names(sensitive)) for sensitive in self.paths)

    def taints(self, expression: Expression) -> bool:
        """`_before` and `_key` count as twins of the row."""
        return bool(self.paths) and any(
            self.covers(read.location.path) if read.is_whole else self._holds(read.location.path)
            for read in reads(expression)
        )

    def masks_errors_of(self, rule: Rule) -> bool:
        return any(map(self.taints, rule.expressions)) or any(self.covers(write.path) for write in rule.writes)

    def _holds(self, path: Path) -> bool:
        return any(_names(path)[: len(_names(sensitive))] == _names(sensitive) for sensitive in self.paths)


def _names(path: Path) -> Path:
    """So that a forgotten `[*]` in `sensitive` leaks nothing."""
    return tuple(step for step in path if step is not EACH)
