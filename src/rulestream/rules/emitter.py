"""The building blocks of a rule's code: evaluate an expression, write a value, and append the result entry."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Literal, TypeAlias

from rulestream.expr.codegen import ExpressionEmitter, Operand, SourceWriter, guard, guarded
from rulestream.expr.expression import Expression
from rulestream.expr.limits import SHORT_TEXT, limited_text, size_of
from rulestream.expr.numbers import EXACT
from rulestream.expr.paths import EACH, Path, is_open
from rulestream.expr.syntax import CHANGE, CONTEXT, INDEXES, LOOKUPS, MESSAGE_NAMES, NOW, STATE
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import MASK, Kind, UnavailableError
from rulestream.results.result import Status
from rulestream.rules.effects import (
    ADDED,
    SAME,
    UNAVAILABLE_PART,
    Attempt,
    FieldWriter,
    LinkedPlan,
    describe_error,
    join_message,
    scalar_text,
    write_placeholders,
)
from rulestream.rules.outcome import Detail, EntryTemplate, OutcomeEntry
from rulestream.rules.tree import Rule, RuleGroup, Write

_MAX_CACHED_ENTRIES = 40_000


class EntryCacheLimit:
    """Bounds the total size of a function's entry caches, by emptying them all when it is reached."""

    def __init__(self) -> None:
        self._caches: dict[int, EntryCache] = {}
        self._size = 0

    def count(self, cache: "EntryCache") -> None:
        if self._size >= _MAX_CACHED_ENTRIES:
            while self._caches:
                self._caches.popitem()[1].clear()
            self._size = 0
        self._caches[id(cache)] = cache
        self._size += 1


class EntryCache(dict[Any, OutcomeEntry]):
    """A template's entries, by the element's index or by a tuple of indexes. Each is made once and then reused."""

    def __init__(self, template: EntryTemplate, cache_limit: EntryCacheLimit) -> None:
        self.template = template
        self._limit = cache_limit

    def __missing__(self, key: Any) -> OutcomeEntry:
        self._limit.count(self)
        self[key] = entry = self.make(key)
        return entry

    def make(self, key: Any) -> OutcomeEntry:
        return self.template.at(key if isinstance(key, tuple) else (key,))


class WriteEntryCache(EntryCache):
    """For a rule that writes several fields. Keyed by (a bit for each changed field, has `was`, indexes)."""

    def make(self, key: Any) -> OutcomeEntry:
        changed, has_was, indexes = key
        changes = tuple(path for position, path in enumerate(self.template.changes) if changed >> position & 1)
        details: tuple[Detail, ...] = (*self.template.details, "was") if has_was else self.template.details
        return replace(self.template, changes=changes, details=details).at(indexes)


Listener: TypeAlias = Callable[[Status, Attempt], None]
"""Emits the code by which a group or a stage learns a rule's result, in the branch that reached that result."""

ROW = Operand("row", Kind.OBJECT, nullable=False)
NULL = Operand("None", Kind.NULL, is_constant=True)
_RECORD_NAMES = {
    "_root": ROW,
    NOW: Operand("now", Kind.TIMESTAMP, nullable=False),
    CHANGE: Operand("change", Kind.OBJECT, nullable=False),
    CONTEXT: Operand("context", Kind.OBJECT, nullable=False),
    STATE: Operand("context.state", Kind.OBJECT, nullable=False),
    **{name: Operand(f"context.{name[1:]}") for name in MESSAGE_NAMES},
}


@dataclass(frozen=True)
class EachLoop:
    """The variables of one wildcard."""

    element: Path
    index: str
    item: str
    parent: Operand
    key: str
    """Code for the element's position or name in what holds it."""
    holder: str | None
    """None for the search of a `..`, whose items no rule can replace."""


@dataclass(frozen=True)
class Frame:
    """Where generated code is: in which loops, and under which groups."""

    loops: tuple[EachLoop, ...] = ()
    """The loops that lead to the current element."""
    outer_loops: tuple[EachLoop, ...] = ()
    """The loops still running around an `each` that restarted at the root."""
    listeners: tuple[Listener, ...] = ()

    @property
    def item(self) -> Operand:
        return Operand(self.loops[-1].item) if self.loops else ROW

    @property
    def indexes(self) -> str:
        """Code for the tuple of the loops' indexes."""
        return f"({', '.join(loop.index for loop in self.loops)}{',' if len(self.loops) == 1 else ''})"

    @property
    def names(self) -> Mapping[str, Operand]:
        if not self.loops:
            return {"_item": ROW, "_parent": NULL, "_index": NULL}
        loop = self.loops[-1]
        index = Operand(loop.key, Kind.NUMBER if loop.element[-1] is EACH else None, nullable=False)
        return {"_item": self.item, "_parent": loop.parent, "_index": index}

    def start_of(self, rule: Rule) -> "Frame":
        """Where the rule's `each` starts. Nothing around a shadow rule learns its result."""
        frame = replace(self, listeners=()) if rule.is_outermost_shadow else self
        if rule.each and rule.each.from_root:
            return replace(frame, loops=(), outer_loops=self.outer_loops + self.loops)
        return frame

    def with_listener(self, listener: Listener) -> "Frame":
        return replace(self, listeners=(*self.listeners, listener))


@dataclass(frozen=True)
class CompilationUnit:
    """One function being generated."""

    linked: LinkedPlan
    checks_unreadable: bool
    source: SourceWriter = field(default_factory=SourceWriter)
    cache_limit: EntryCacheLimit = field(default_factory=EntryCacheLimit)


@dataclass(frozen=True)
class RuleEmitter:
    """Emits the code for one rule in one frame."""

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

    def template(self, status: Status, **fields: Any) -> EntryTemplate:
        return EntryTemplate.of(self.rule, status, sensitive=self.unit.linked.plan.sensitive, **fields)

    def append(self, template: EntryTemplate, attempt: Attempt, *details: str) -> None:
        """Emits the rule's entry. `details` are the variables that hold its texts."""
        self._append_entry(template)
        for detail in details:
            self.source.line(f"details.append({detail})")
        self.notify(template.status, attempt)

    def append_after_writes(self, template: EntryTemplate, has_was: str) -> None:
        """Call after emitting code that sets `changed`."""
        entries = self.source.refer(WriteEntryCache(template, self.unit.cache_limit), template.status)
        self.source.line(f"entries.append({entries}[changed, {has_was}, {self.frame.indexes}])")

    def notify(self, status: Status, attempt: Attempt) -> None:
        for listener in self.frame.listeners:
            listener(status, attempt)

    def append_null(self) -> None:
        self.append(self.template(Status.SKIP, reason="null"), Attempt.NULL)

    def append_error(self, text: str, **fields: Any) -> None:
        self.source.line(f"error = {text}")
        self.append(self.template(self.rule.error_status, details=("error",), **fields), Attempt.ERROR, "error")

    def skip(self, reason: Literal["unavailable"] | None = None) -> None:
        for emitter in self._skipped():
            emitter._append_entry(emitter.template(Status.SKIP, reason=reason))
        self.notify(Status.SKIP, Attempt.UNAVAILABLE if reason else Attempt.SKIPPED)

    def skip_unavailable(self, *, with_members: bool = True) -> None:
        """The last entry carries the placeholders that new text fields get."""
        *earlier, last = self._skipped() if with_members else [self]
        for emitter in earlier:
            emitter._append_entry(emitter.template(Status.SKIP, reason="unavailable"))
        writers = self.unit.linked.placeholder_writers(self.rule)
        template = last.template(Status.SKIP, reason="unavailable", changes=tuple(writer.path for writer in writers))
        if writers:
            refer = self.source.refer
            self.source.line(
                f"changed = {refer(write_placeholders)}({refer(writers, 'writers')}, row, {self.frame.indexes})"
            )
            last.append_after_writes(template, "False")
        else:
            last._append_entry(template)
        self.notify(Status.SKIP, Attempt.UNAVAILABLE)

    @contextmanager
    def catching_errors(self, *, skips_members: bool = True) -> Iterator[None]:
        """Makes an exception in the block this rule's result."""
        with self.source.block("try"):
            yield
        if self.unit.checks_unreadable:
            with self.source.block(f"except {self.source.refer(UnavailableError)}"):
                self.skip_unavailable(with_members=skips_members)
        with self.source.block("except Exception as exception"):
            masked = self.rule in self.unit.linked.plan.masked_errors
            self.append_error(f"{self.source.refer(describe_error)}(exception, {masked})")

    def message(self, status: Status) -> list[str]:
        """The variable that holds the message, if there is one for this status."""
        if self.rule.message is None or status is Status.PASS:
            return []
        parts = [self._message_part(part) for part in self.rule.message]
        self.source.line(f"message = {self.source.refer(join_message)}([{', '.join(parts)}])")
        return ["message"]

    def finish(
        self, status: Status, attempt: Attempt, write: Write | None, on_null: Callable[[], None] | None = None
    ) -> None:
        """Emits the end of a rule: evaluate the message, make the write and append the entry."""
        message = self.message(status)
        template = self.template(status, details=("message",) if message else ())
        if write is None:
            return self.append(template, attempt, *message)
        value = self.value(write.value)
        if not value.nullable:
            return self._write(write, value, template, attempt, message)
        with self.source.block(f"if {value.code} is None" if not value.is_constant else f"if {value.value is None}"):
            if on_null:
                on_null()
            else:
                self.append(template, attempt, *message)
        with self.source.block("else"):
            return self._write(write, value, template, attempt, message)

    def refresh_elements(self, written: list[Write]) -> None:
        """A write may have replaced an element that a loop variable holds, or made one where there was null."""
        for loop in (*self.frame.outer_loops, *self.frame.loops):
            if loop.holder and any(write.path[: len(loop.element)] == loop.element for write in written):
                self.source.line(f"{loop.item} = {loop.holder}[{loop.key}]")

    def _write(
        self, write: Write, value: Operand, template: EntryTemplate, attempt: Attempt, message: list[str]
    ) -> None:
        if self.rule.is_shadow:
            return self.append(template, attempt, *message)
        source = self.source
        self._put(write, replace(value, nullable=False))
        with source.block(f"if was is {source.refer(SAME, 'same')}"):
            self.append(template, attempt, *message)
        with source.block(f"elif was is {source.refer(ADDED, 'added')}"):
            self.append(replace(template, changes=(write.path,)), attempt, *message)
        with source.block("else"):
            return self.append(
                replace(template, changes=(write.path,), details=(*template.details, "was")), attempt, *message, "was"
            )

    def _put(self, write: Write, value: Operand) -> None:
        """Sets `was`. Starts from the root only if a parent is missing or the element itself is replaced."""
        source, writer = self.source, self.unit.linked.writers[write.path]
        holder, field = self.frame.item, () if is_open(write.path) else self.rule.field
        for name in field[:-1]:
            inner = guarded(f"{holder.code}.get({source.constant(name)})", guard(source, Kind.OBJECT, holder), "None")
            holder = Operand(source.variable("holder"))
            source.line(f"{holder.code} = {inner}")
        if field:
            with nullcontext() if holder is ROW else source.block(f"if type({holder.code}) is dict"):
                _put_into(source, holder.code, writer, value)
            if holder is ROW:
                return
        with source.block("else") if field else nullcontext():
            source.line(f"was = {source.refer(writer, 'writer')}.write(row, {self.frame.indexes}, {value.code})")
            self.refresh_elements([write])

    def _message_part(self, part: str | Expression) -> str:
        source = self.source
        if isinstance(part, str) or part in self.unit.linked.plan.masked_parts:
            return source.constant(part if isinstance(part, str) else MASK)
        text = source.variable("part")
        show = scalar_text if part in self.unit.linked.plan.masked_containers else limited_text
        with source.block("try"):
            source.line(f"{text} = {source.refer(show)}({self.value(part).code})")
        with source.block(f"except {source.refer(UnavailableError)}"):
            source.line(f"{text} = {source.constant(UNAVAILABLE_PART)}")
        return text

    def _skipped(self) -> Iterator["RuleEmitter"]:
        for member in self.rule.members if isinstance(self.rule, RuleGroup) else ():
            yield from RuleEmitter(self.unit, member, self.frame.start_of(member))._skipped()
        if self.rule.has_entry:
            yield self

    def _append_entry(self, template: EntryTemplate) -> None:
        if self.frame.loops:
            entries = self.source.refer(EntryCache(template, self.unit.cache_limit), template.status)
            indexes = ", ".join(loop.index for loop in self.frame.loops)
            entry = f"{entries}[{self.frame.indexes if is_open(self.frame.loops[-1].element) else indexes}]"
        else:
            entry = self.source.refer(template.at(()), template.status)
        self.source.line(f"entries.append({entry})")

    def _emitter(self, expression: Expression) -> ExpressionEmitter:
        names = {
            **_RECORD_NAMES,
            **self.frame.names,
            INDEXES: Operand(self.frame.indexes, Kind.LIST, nullable=False),
            LOOKUPS: Operand(self.source.refer(self.unit.linked.lookups, "lookups"), Kind.OBJECT, nullable=False),
        }
        return ExpressionEmitter(self.source, expression, names, checks_unreadable=self.unit.checks_unreadable)


def _put_into(source: SourceWriter, holder: str, writer: FieldWriter, value: Operand) -> None:
    """Emits `writer.put` for a value that is not null, with the two usual cases inline.

    Those are a text that is already there, and a new field whose value fits as it is.
    """
    key, fast_paths = source.constant(writer.path[-1]), []
    if (is_text := guard(source, Kind.TEXT, value)) is not None:
        is_there = [*is_text, f"{holder}.get({key}) == {value.code}"]
        fast_paths.append((is_there, [f"was = {source.refer(SAME, 'same')}"]))
    if (fits := _fits_unchanged(source, writer, value)) is not None:
        adding = [f"{holder}[{key}] = {value.code}", f"was = {source.refer(ADDED, 'added')}"]
        # A constant is seldom written where it already is.
        fast_paths.insert(0 if value.is_constant else 1, ([f"{key} not in {holder}", *fits], adding))
    for number, (conditions, lines) in enumerate(fast_paths):
        with source.block(f"{'elif' if number else 'if'} {' and '.join(conditions)}"):
            for line in lines:
                source.line(line)
    with source.block("else") if fast_paths else nullcontext():
        source.line(f"was = {source.refer(writer, 'writer')}.put({holder}, {key}, {value.code})")


def _fits_unchanged(source: SourceWriter, writer: FieldWriter, value: Operand) -> list[str] | None:
    """Conditions under which fitting the value would return that very value; None if there are no simple ones."""
    match writer.types[-1]:
        case [] | [DeclaredType("boolean")] if value.kind is Kind.BOOLEAN:
            return []
        case [] | [DeclaredType("string")]:
            is_text = guard(source, Kind.TEXT, value)
            if is_text is None or (value.is_constant and size_of(value.value) < SHORT_TEXT):
                return is_text
            return [*is_text, f"len({value.code}) < {SHORT_TEXT}"]  # `put` counts the steps for a longer one
        case [DeclaredType("decimal", precision, int(scale))] if not value.is_constant:
            return [
                f"type({value.code}) is {source.refer(Decimal)}",
                value.code,  # a zero may have to lose its sign
                f"{value.code}.same_quantum({source.refer(Decimal(f'1e-{scale}'), 'places')})",
                f"{value.code}.adjusted() < {(precision or EXACT.prec) - scale}",
            ]
    return None
