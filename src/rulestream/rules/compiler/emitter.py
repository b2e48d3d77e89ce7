"""The building blocks of a rule's code: evaluate an expression, write a value, and append the result entry."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Literal, TypeAlias

from rulestream.expr.codegen import ExpressionEmitter, Operand, SourceWriter, guard, guarded
from rulestream.expr.costs import Costs
from rulestream.expr.limits import SHORT_TEXT, limited_text, size_of
from rulestream.expr.numbers import EXACT
from rulestream.expr.paths import Path, format_path, with_indexes
from rulestream.expr.syntax import CHANGE, INDEXES, MESSAGE_NAMES, NOW, Expression
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import MASK, Kind, UnavailableError
from rulestream.results.result import Status
from rulestream.rules.effects import (
    ADDED,
    SAME,
    UNAVAILABLE_PART,
    Attempt,
    FieldWriter,
    describe_error,
    message_of,
    write_placeholders,
)
from rulestream.rules.outcome import Detail, OutcomeEntry
from rulestream.rules.plan import Binding
from rulestream.rules.ruleset import RuleSet
from rulestream.rules.tree import Rule, RuleGroup, Write

_MAX_KEPT = 40_000


@dataclass(frozen=True)
class EntryPlan:
    """An entry but for its element."""

    rule: str
    path: Path
    status: Status
    counted: bool
    reason: Literal["null", "unavailable"] | None = None
    row: int | None = None
    details: tuple[Detail, ...] = ()
    changes: tuple[Path, ...] = ()

    def at(self, indexes: tuple[int, ...]) -> OutcomeEntry:
        path = format_path(with_indexes(self.path, indexes))
        changes = tuple(with_indexes(changed, indexes) for changed in self.changes)
        return OutcomeEntry(self.rule, path, self.status, self.counted, self.reason, self.row, self.details, changes)


class EntryBudget:
    """Bounds the memory of all of a function's `Entries` together."""

    def __init__(self) -> None:
        self._holders: dict[int, Entries] = {}
        self._kept = 0

    def spend(self, holder: "Entries") -> None:
        if self._kept >= _MAX_KEPT:
            while self._holders:
                self._holders.popitem()[1].clear()
            self._kept = 0
        self._holders[id(holder)] = holder
        self._kept += 1


class Entries(dict[Any, OutcomeEntry]):
    """By the element's index, or by a tuple of them."""

    def __init__(self, plan: EntryPlan, budget: EntryBudget) -> None:
        self.plan = plan
        self._budget = budget

    def __missing__(self, key: Any) -> OutcomeEntry:
        self._budget.spend(self)
        self[key] = entry = self.make(key)
        return entry

    def make(self, key: Any) -> OutcomeEntry:
        return self.plan.at(key if isinstance(key, tuple) else (key,))


class PartlyWrittenEntries(Entries):
    """For a rule with several targets: by a bit for each that changed, whether there is a `was`, and the indexes."""

    def make(self, key: Any) -> OutcomeEntry:
        changed, has_was, indexes = key
        changes = tuple(path for position, path in enumerate(self.plan.changes) if changed >> position & 1)
        details: tuple[Detail, ...] = (*self.plan.details, "was") if has_was else self.plan.details
        return replace(self.plan, changes=changes, details=details).at(indexes)


Watcher: TypeAlias = Callable[[Status, Attempt], None]
"""Writes the code by which a group or a stage learns of a verdict, in the branch that reached it."""

ROW = Operand("row", Kind.OBJECT, nullable=False)
NULL = Operand("None", Kind.NULL, is_constant=True)


@dataclass(frozen=True)
class EachLoop:
    """The variables of one `[*]`."""

    element: Path
    array: str
    index: str
    item: str
    parent: Operand


@dataclass(frozen=True)
class Frame:
    loops: tuple[EachLoop, ...] = ()
    """Those that lead to the current element."""
    outer_loops: tuple[EachLoop, ...] = ()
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


@dataclass(frozen=True)
class Put:
    """Writes code that puts a value into an object that is at hand, and sets `was` as `Target.put` would."""

    source: SourceWriter
    target: FieldWriter
    value: Operand
    """Not null where the code runs."""

    def into(self, holder: str) -> None:
        source, value, key = self.source, self.value.code, self.source.constant(self.target.path[-1])
        quick_ways = []
        if (is_text := guard(source, Kind.TEXT, self.value)) is not None:
            quick_ways.append(([*is_text, f"{holder}.get({key}) == {value}"], [f"was = {source.refer(SAME, 'same')}"]))
        if (fits := self._fits_as_it_is()) is not None:
            adding = [f"{holder}[{key}] = {value}", f"was = {source.refer(ADDED, 'added')}"]
            # A constant is seldom written where it already stands.
            quick_ways.insert(0 if self.value.is_constant else 1, ([f"{key} not in {holder}", *fits], adding))
        for number, (conditions, lines) in enumerate(quick_ways):
            with source.block(f"{'elif' if number else 'if'} {' and '.join(conditions)}"):
                for line in lines:
                    source.line(line)
        with source.block("else") if quick_ways else nullcontext():
            source.line(f"was = {source.refer(self.target, 'target')}.put({holder}, {key}, {value})")

    def _fits_as_it_is(self) -> list[str] | None:
        """Conditions under which fitting the value would give that very value; None if there are no simple ones."""
        source, value = self.source, self.value.code
        match self.target.columns[-1]:
            case [] | [DeclaredType("boolean")] if self.value.kind is Kind.BOOLEAN:
                return []
            case [] | [DeclaredType("string")]:
                is_text = guard(source, Kind.TEXT, self.value)
                if is_text is None or (self.value.is_constant and size_of(self.value.value) < SHORT_TEXT):
                    return is_text
                return [*is_text, f"len({value}) < {SHORT_TEXT}"]  # `put` counts a longer one
            case [DeclaredType("decimal", precision, int(scale))] if not self.value.is_constant:
                return [
                    f"type({value}) is {source.refer(Decimal)}",
                    value,  # a zero may have to lose its sign
                    f"{value}.same_quantum({source.refer(Decimal(f'1e-{scale}'), 'places')})",
                    f"{value}.adjusted() < {(precision or EXACT.prec) - scale}",
                ]
        return None


_RECORD_NAMES = {
    "_root": ROW,
    NOW: Operand("now", Kind.TIMESTAMP, nullable=False),
    CHANGE: Operand("change", Kind.OBJECT, nullable=False),
    **{name: Operand(f"context.{name[1:]}") for name in MESSAGE_NAMES},
}


@dataclass(frozen=True)
class CompilationUnit:
    """One function being generated."""

    ruleset: RuleSet
    binding: Binding
    checks_unreadable: bool
    source: SourceWriter = field(default_factory=SourceWriter)
    budget: EntryBudget = field(default_factory=EntryBudget)


@dataclass(frozen=True)
class RuleEmitter:
    """Writes code for one rule in one frame."""

    unit: CompilationUnit
    rule: Rule
    frame: Frame

    @property
    def source(self) -> SourceWriter:
        return self.unit.source

    def value(self, expression: Expression) -> Operand:
        return self._emitter(expression).value(expression.tree)

    def condition(self, expression: Expression) -> Operand:
        return self._emitter(expression).condition(expression.tree)

    def plan(self, status: Status, **traits: Any) -> EntryPlan:
        return replace(EntryPlan(self.rule.name, self.rule.path, status, self.rule.counted), **traits)

    def note(self, plan: EntryPlan, trial: Attempt, *details: str) -> None:
        self._append(plan)
        for detail in details:
            self.source.line(f"details.append({detail})")
        self.tell(plan.status, trial)

    def note_partly_written(self, plan: EntryPlan, has_was: str) -> None:
        """For after code that has set `changed`."""
        entries = self.source.refer(PartlyWrittenEntries(plan, self.unit.budget), plan.status)
        self.source.line(f"entries.append({entries}[changed, {has_was}, {self.frame.indexes}])")

    def tell(self, status: Status, trial: Attempt) -> None:
        for watcher in self.frame.watchers:
            watcher(status, trial)

    def note_null(self) -> None:
        self.note(self.plan(Status.SKIP, reason="null"), Attempt.NULL)

    def note_error(self, text: str, **traits: Any) -> None:
        self.source.line(f"error = {text}")
        self.note(self.plan(self.rule.error_status, details=("error",), **traits), Attempt.ERROR, "error")

    def skip(self, reason: Literal["unavailable"] | None = None) -> None:
        for steps in self._skipped():
            steps._append(steps.plan(Status.SKIP, reason=reason))
        self.tell(Status.SKIP, Attempt.UNAVAILABLE if reason else Attempt.SKIPPED)

    def skip_unavailable(self, *, with_members: bool = True) -> None:
        """The last entry carries the placeholders that new text fields get."""
        *earlier, last = self._skipped() if with_members else [self]
        for steps in earlier:
            steps._append(steps.plan(Status.SKIP, reason="unavailable"))
        targets = self.unit.binding.text_targets(self.rule)
        plan = last.plan(Status.SKIP, reason="unavailable", changes=tuple(target.path for target in targets))
        if targets:
            refer = self.source.refer
            self.source.line(
                f"changed = {refer(write_placeholders)}({refer(targets, 'targets')}, row, {self.frame.indexes})"
            )
            last.note_partly_written(plan, "False")
        else:
            last._append(plan)
        self.tell(Status.SKIP, Attempt.UNAVAILABLE)

    @contextmanager
    def guarded(self, *, skips_members: bool = True) -> Iterator[None]:
        """Makes what goes wrong in the body this rule's result."""
        with self.source.block("try"):
            yield
        if self.unit.checks_unreadable:
            with self.source.block(f"except {self.source.refer(UnavailableError)}"):
                self.skip_unavailable(with_members=skips_members)
        with self.source.block("except Exception as trouble"):
            masked = self.unit.ruleset.redactor.masks_errors_of(self.rule)
            self.note_error(f"{self.source.refer(describe_error)}(trouble, {masked})")

    def message(self, status: Status) -> list[str]:
        """The variable that holds the message, if there is one for this status."""
        if self.rule.message is None or status is Status.PASS:
            return []
        parts = [self._message_part(part) for part in self.rule.message]
        self.source.line(f"message = {self.source.refer(message_of)}([{', '.join(parts)}])")
        return ["message"]

    def conclude(
        self, status: Status, trial: Attempt, write: Write | None, on_null: Callable[[], None] | None = None
    ) -> None:
        """Works out the message, makes the write and notes the entry."""
        message = self.message(status)
        plan = self.plan(status, details=("message",) * len(message))
        if write is None:
            return self.note(plan, trial, *message)
        value = self.value(write.value)
        if not value.nullable:
            return self._write(write, value, plan, trial, message)
        with self.source.block(f"if {value.code} is None" if not value.is_constant else f"if {value.value is None}"):
            on_null() if on_null else self.note(plan, trial, *message)
        with self.source.block("else"):
            return self._write(write, value, plan, trial, message)

    def refresh_elements(self, written: list[Write]) -> None:
        """A write may have replaced an element that a loop variable holds, or made one where there was null."""
        for loop in (*self.frame.outer_loops, *self.frame.loops):
            if any(write.path[: len(loop.element)] == loop.element for write in written):
                self.source.line(f"{loop.item} = {loop.array}[{loop.index}]")

    def _write(self, write: Write, value: Operand, plan: EntryPlan, trial: Attempt, message: list[str]) -> None:
        source = self.source
        self._put(write, replace(value, nullable=False))
        with source.block(f"if was is {source.refer(SAME, 'same')}"):
            self.note(plan, trial, *message)
        with source.block(f"elif was is {source.refer(ADDED, 'added')}"):
            self.note(replace(plan, changes=(write.path,)), trial, *message)
        with source.block("else"):
            self.note(replace(plan, changes=(write.path,), details=(*plan.details, "was")), trial, *message, "was")

    def _put(self, write: Write, value: Operand) -> None:
        """Sets `was`. Goes the long way from the root only where a parent is missing, or an element is replaced."""
        source, target = self.source, self.unit.binding.targets[write.path]
        holder = self.frame.item
        for name in self.rule.field[:-1]:
            inner = guarded(f"{holder.code}.get({source.constant(name)})", guard(source, Kind.OBJECT, holder), "None")
            holder = Operand(source.variable("holder"))
            source.line(f"{holder.code} = {inner}")
        if self.rule.field:
            with nullcontext() if holder is ROW else source.block(f"if type({holder.code}) is dict"):
                Put(source, target, value).into(holder.code)
            if holder is ROW:
                return
        with source.block("else") if self.rule.field else nullcontext():
            source.line(f"was = {source.refer(target, 'target')}.write(row, {self.frame.indexes}, {value.code})")
            self.refresh_elements([write])

    def _message_part(self, part: str | Expression) -> str:
        source = self.source
        if isinstance(part, str) or self.unit.ruleset.redactor.taints(part):
            return source.constant(part if isinstance(part, str) else MASK)
        text = source.variable("part")
        with source.block("try"):
            source.line(f"{text} = {source.refer(limited_text)}({self.value(part).code})")
        with source.block(f"except {source.refer(UnavailableError)}"):
            source.line(f"{text} = {source.constant(UNAVAILABLE_PART)}")
        return text

    def _skipped(self) -> Iterator["RuleEmitter"]:
        for member in self.rule.members if isinstance(self.rule, RuleGroup) else ():
            yield from RuleEmitter(self.unit, member, self.frame.start_of(member))._skipped()
        if self.rule.has_entry:
            yield self

    def _append(self, plan: EntryPlan) -> None:
        if self.frame.loops:
            entries = self.source.refer(Entries(plan, self.unit.budget), plan.status)
            entry = f"{entries}[{', '.join(loop.index for loop in self.frame.loops)}]"
        else:
            entry = self.source.refer(plan.at(()), plan.status)
        self.source.line(f"entries.append({entry})")

    def _emitter(self, expression: Expression) -> ExpressionEmitter:
        names = {**_RECORD_NAMES, **self.frame.names, INDEXES: Operand(self.frame.indexes, Kind.LIST, nullable=False)}
        return ExpressionEmitter(self.source, names, Costs(expression), checks_unreadable=self.unit.checks_unreadable)
