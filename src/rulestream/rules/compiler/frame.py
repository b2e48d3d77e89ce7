"""Where generated code stands: in which loops, and under which groups."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

from rulestream.expr.operands import Operand
from rulestream.expr.paths import Path
from rulestream.expr.values import Kind
from rulestream.results.result import Status
from rulestream.rules.tree import Rule
from rulestream.rules.verdicts import Trial

Watcher: TypeAlias = Callable[[Status, Trial], None]
"""Writes the code by which a group or a stage learns of a verdict, in the branch that reached it."""

ROW = Operand("row", Kind.OBJECT, nullable=False)
NULL = Operand("None", Kind.NULL, is_constant=True)


@dataclass(frozen=True)
class Loop:
    """The variables of one `[*]`."""

    element: Path
    array: str
    index: str
    item: str
    parent: Operand


@dataclass(frozen=True)
class Frame:
    loops: tuple[Loop, ...] = ()
    """Those that lead to the current element."""
    outer_loops: tuple[Loop, ...] = ()
    """Those still under way around an `each` that began again at the root."""
    watchers: tuple[Watcher, ...] = ()

    @property
    def item(self) -> Operand:
        return Operand(self.loops[-1].item) if self.loops else ROW

    @property
    def indexes(self) -> str:
        return f"({', '.join(loop.index for loop in self.loops)}{',' * (len(self.loops) == 1)})"

    @property
    def names(self) -> Mapping[str, Operand]:
        if not self.loops:
            return {"_item": ROW, "_parent": NULL, "_index": NULL}
        loop = self.loops[-1]
        return {"_item": self.item, "_parent": loop.parent, "_index": Operand(loop.index, Kind.NUMBER, nullable=False)}

    def start_of(self, rule: Rule) -> "Frame":
        """Where the rule's `each` starts."""
        if rule.each and rule.each.from_root:
            return replace(self, loops=(), outer_loops=self.outer_loops + self.loops)
        return self

    def watched_by(self, watcher: Watcher) -> "Frame":
        return replace(self, watchers=(*self.watchers, watcher))
