"""The steps that every kind of rule is made of: work something out, write it, and note the entry."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from rulestream.expr.costs import Costs
from rulestream.expr.emitter import Emitter
from rulestream.expr.limits import limited_text
from rulestream.expr.operands import Operand, guard, guarded
from rulestream.expr.source import SourceWriter
from rulestream.expr.syntax import CHANGE, INDEXES, MESSAGE_NAMES, NOW, Expression
from rulestream.expr.values import MASK, Kind, UnavailableError
from rulestream.results.result import Status
from rulestream.rules.binding import Binding
from rulestream.rules.compiler.entries import Entries, EntryBudget, EntryPlan, PartlyWrittenEntries
from rulestream.rules.compiler.frame import ROW, Frame
from rulestream.rules.compiler.writes import Put
from rulestream.rules.messages import UNAVAILABLE_PART, message_of
from rulestream.rules.ruleset import RuleSet
from rulestream.rules.targets import ADDED, SAME, hold_places
from rulestream.rules.tree import Group, Rule, Write
from rulestream.rules.verdicts import Trial, describe

_RECORD_NAMES = {
    "_root": ROW,
    NOW: Operand("now", Kind.TIMESTAMP, nullable=False),
    CHANGE: Operand("change", Kind.OBJECT, nullable=False),
    **{name: Operand(f"context.{name[1:]}") for name in MESSAGE_NAMES},
}


@dataclass(frozen=True)
class Unit:
    """One function being generated."""

    ruleset: RuleSet
    binding: Binding
    meets_opaque: bool
    source: SourceWriter = field(default_factory=SourceWriter)
    budget: EntryBudget = field(default_factory=EntryBudget)


@dataclass(frozen=True)
class Steps:
    """Writes code for one rule in one frame."""

    unit: Unit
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

    def note(self, plan: EntryPlan, trial: Trial, *details: str) -> None:
        self._append(plan)
        for detail in details:
            self.source.line(f"details.append({detail})")
        self.tell(plan.status, trial)

    def note_partly_written(self, plan: EntryPlan, has_was: str) -> None:
        """For after code that has set `changed`."""
        entries = self.source.refer(PartlyWrittenEntries(plan, self.unit.budget), plan.status)
        self.source.line(f"entries.append({entries}[changed, {has_was}, {self.frame.indexes}])")

    def tell(self, status: Status, trial: Trial) -> None:
        for watcher in self.frame.watchers:
            watcher(status, trial)

    def note_null(self) -> None:
        self.note(self.plan(Status.SKIP, reason="null"), Trial.NULL)

    def note_error(self, text: str, **traits: Any) -> None:
        self.source.line(f"error = {text}")
        self.note(self.plan(self.rule.error_status, details=("error",), **traits), Trial.ERROR, "error")

    def skip(self, reason: Literal["unavailable"] | None = None) -> None:
        for steps in self._skipped():
            steps._append(steps.plan(Status.SKIP, reason=reason))
        self.tell(Status.SKIP, Trial.UNAVAILABLE if reason else Trial.SKIPPED)

    def skip_unavailable(self, *, with_members: bool = True) -> None:
        """The last entry carries the placeholders that new text fields get."""
        *earlier, last = self._skipped() if with_members else [self]
        for steps in earlier:
            steps._append(steps.plan(Status.SKIP, reason="unavailable"))
        targets = self.unit.binding.text_targets(self.rule)
        plan = last.plan(Status.SKIP, reason="unavailable", changes=tuple(target.path for target in targets))
        if targets:
            refer = self.source.refer
            self.source.line(f"changed = {refer(hold_places)}({refer(targets, 'targets')}, row, {self.frame.indexes})")
            last.note_partly_written(plan, "False")
        else:
            last._append(plan)
        self.tell(Status.SKIP, Trial.UNAVAILABLE)

    @contextmanager
    def guarded(self, *, skips_members: bool = True) -> Iterator[None]:
        """Makes what goes wrong in the body this rule's result."""
        with self.source.block("try"):
            yield
        if self.unit.meets_opaque:
            with self.source.block(f"except {self.source.refer(UnavailableError)}"):
                self.skip_unavailable(with_members=skips_members)
        with self.source.block("except Exception as trouble"):
            masked = self.unit.ruleset.sensitivity.masks_errors_of(self.rule)
            self.note_error(f"{self.source.refer(describe)}(trouble, {masked})")

    def message(self, status: Status) -> list[str]:
        """The variable that holds the message, if there is one for this status."""
        if self.rule.message is None or status is Status.PASS:
            return []
        parts = [self._message_part(part) for part in self.rule.message]
        self.source.line(f"message = {self.source.refer(message_of)}([{', '.join(parts)}])")
        return ["message"]

    def conclude(
        self, status: Status, trial: Trial, write: Write | None, on_null: Callable[[], None] | None = None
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

    def _write(self, write: Write, value: Operand, plan: EntryPlan, trial: Trial, message: list[str]) -> None:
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
        if isinstance(part, str) or self.unit.ruleset.sensitivity.taints(part):
            return source.constant(part if isinstance(part, str) else MASK)
        text = source.variable("part")
        with source.block("try"):
            source.line(f"{text} = {source.refer(limited_text)}({self.value(part).code})")
        with source.block(f"except {source.refer(UnavailableError)}"):
            source.line(f"{text} = {source.constant(UNAVAILABLE_PART)}")
        return text

    def _skipped(self) -> Iterator["Steps"]:
        for member in self.rule.members if isinstance(self.rule, Group) else ():
            yield from Steps(self.unit, member, self.frame.start_of(member))._skipped()
        if self.rule.has_entry:
            yield self

    def _append(self, plan: EntryPlan) -> None:
        if self.frame.loops:
            entries = self.source.refer(Entries(plan, self.unit.budget), plan.status)
            entry = f"{entries}[{', '.join(loop.index for loop in self.frame.loops)}]"
        else:
            entry = self.source.refer(plan.at(()), plan.status)
        self.source.line(f"entries.append({entry})")

    def _emitter(self, expression: Expression) -> Emitter:
        names = {**_RECORD_NAMES, **self.frame.names, INDEXES: Operand(self.frame.indexes, Kind.LIST, nullable=False)}
        return Emitter(self.source, names, Costs(expression), meets_opaque=self.unit.meets_opaque)
