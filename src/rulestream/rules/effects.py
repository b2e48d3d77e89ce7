"""What compiled and interpreted rules share at run time: writing to the record, and messages and error texts."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum
from functools import lru_cache
from typing import Any

from rulestream.expr.costs import steps_of
from rulestream.expr.limits import SHORT_TEXT, evaluation_error, limited_text, reserve, spend, spend_on_output
from rulestream.expr.lookups import Lookup
from rulestream.expr.numbers import NUMBER_TYPES, detached
from rulestream.expr.operators import same
from rulestream.expr.paths import EACH, Index, Path, format_field, is_open, path_of, value_at, with_indexes
from rulestream.expr.syntax import CLEAR, value_of
from rulestream.expr.types import DeclaredType, FieldType, Shape
from rulestream.expr.values import (
    MASK,
    UNAVAILABLE,
    EvaluationError,
    Kind,
    Row,
    UnavailableError,
    UnreadableValue,
    Value,
    kind_of,
    readable,
    to_json,
)
from rulestream.results.redactor import Redactor
from rulestream.results.result import Status
from rulestream.rules.plan import Plan, WriteTarget
from rulestream.rules.tree import DecisionTable, Rule, TableRow, walk

UNAVAILABLE_PART = "(unavailable)"
"""Shown for a part that reads an unavailable value. The rule's status did not depend on it."""

_RESULT_STEPS = 50
_KEPT_WRITERS = 1000


class WriteResult(Enum):
    """The result of a write that overwrote nothing. One that did returns the `was` text instead."""

    SAME = "same"
    ADDED = "added"


SAME, ADDED = WriteResult.SAME, WriteResult.ADDED
_MISSING: Any = object()


@dataclass(slots=True, eq=False)
class FieldWriter:
    """Writes one field, if the value is a change and fits the field's types."""

    path: Path
    types: Sequence[Sequence[FieldType]]
    """For each step of the path, the types that a value there has to fit."""
    is_sensitive: bool
    may_hold_sensitive: bool

    def put(self, holder: Any, key: Any, value: Value) -> WriteResult | str:
        """The fast path, for when the object that holds the field is at hand."""
        old = holder.get(key, _MISSING)
        if type(value) is not str:
            value = None if value is CLEAR else detached(value)
            if _changes_nothing(old, value):
                return SAME
            if type(value) is not int:
                spend_on_output(value)
        elif old == value if type(old) is str else old is not _MISSING and _changes_nothing(old, value):
            return SAME
        elif len(value) >= SHORT_TEXT:
            spend_on_output(value)
        for type_ in self.types[-1]:
            value = type_.fit(value)
        is_masked = self.may_hold_sensitive and (self.is_sensitive or type(old) in (dict, list))
        was = ADDED if old is _MISSING else MASK if is_masked else to_json(old)
        holder[key] = value
        return was

    def write(self, row: Row, indexes: Iterable[Index], value: Value, *, dry_run: bool = False) -> WriteResult | str:
        """Finds the place from the root, and creates missing or null parents."""
        place = with_indexes(self.path, indexes)
        holder, depth = self._deepest_holder(row, place)
        key, is_last = place[depth], depth == len(place) - 1
        # The write is tried on a scratch object, so that a failure leaves the record unchanged.
        scratch = {key: holder[key]} if is_last and (type(holder) is list or key in holder) else {}
        written = self.put(scratch, place[-1], value)
        if written is not SAME:
            new = scratch[place[-1]]
            for name in reversed(place[depth + 1 :]):
                new = {name: new}
            for type_ in () if is_last else self.types[depth]:
                new = type_.fit(new)
            if not dry_run:
                holder[key] = new
        return written

    def write_placeholder(self, row: Row, indexes: Iterable[Index]) -> bool:
        """Writes the placeholder of an unavailable value, if the field is absent."""
        *parents, name = with_indexes(self.path, indexes)
        holder = value_at(row, tuple(parents))
        if type(holder) is not dict or name in holder:
            return False
        holder[name] = UNAVAILABLE
        return True

    def _deepest_holder(self, row: Row, place: tuple[Any, ...]) -> tuple[Any, int]:
        holder: Any = row
        for depth, (step, following) in enumerate(itertools.pairwise(place)):
            inner = readable(holder[step] if type(holder) is list else holder.get(step))
            if inner is None:
                return holder, depth
            if type(inner) is not (list if type(following) is int else dict):
                within = format_field(self.path[: depth + 1])
                raise EvaluationError(f"cannot write within {within}: its kind is {kind_of(inner)}, not object")
            holder = inner
        return holder, len(place) - 1


@dataclass(slots=True, eq=False)
class _OpenWriter(FieldWriter):
    """For a path with `.*` or `..`, whose places may each have another type. It has no fast path."""

    writer_at: Callable[[Path], FieldWriter]

    def write(self, row: Row, indexes: Iterable[Index], value: Value, *, dry_run: bool = False) -> WriteResult | str:
        place = with_indexes(self.path, indexes)
        writer = self.writer_at(path_of(place))
        return writer.write(row, [step for step in place if type(step) is int], value, dry_run=dry_run)


@dataclass(frozen=True, slots=True)
class TableRowWriter:
    """Writes all of a table row's `then`, or none of it."""

    writes: Sequence[tuple[FieldWriter, str, Value]]
    """Each with its name in `was`."""

    def write(self, row: Row, indexes: tuple[Index, ...]) -> tuple[int, str | None]:
        """Returns a bit for each field that changed, and the `was` text."""
        for writer, _, value in self.writes[1:]:
            writer.write(row, indexes, value, dry_run=True)
        changed, overwritten, is_masked = 0, [], False
        for position, (writer, name, value) in enumerate(self.writes):
            written = writer.write(row, indexes, value)
            changed |= (written is not SAME) << position
            if isinstance(written, str):
                overwritten.append(f"{to_json(name)}:{written}")
                is_masked |= written == MASK
        if is_masked:
            return changed, MASK
        return changed, "{" + ",".join(overwritten) + "}" if overwritten else None


@dataclass(frozen=True)
class LinkedPlan:
    """A plan with the live objects that it needs to run."""

    plan: Plan
    lookups: Mapping[str, Lookup]
    writers: Mapping[Path, FieldWriter]

    def row_writer(self, table: DecisionTable, row: TableRow) -> TableRowWriter:
        depth, then = len(table.element), () if table.is_shadow else row.then
        return TableRowWriter(
            [(self.writers[each.path], format_field(each.path[depth:]), value_of(each.value.tree)) for each in then]
        )

    def placeholder_writers(self, rule: Rule) -> list[FieldWriter]:
        return [self.writers[path] for path in self.plan.placeholders[rule]]


def link(plan: Plan, lookups: Mapping[str, Lookup], schema: Shape | None) -> LinkedPlan:
    """`schema` is the one that the plan was made for."""
    writers = {
        path: _open_writer(target, plan, schema) if is_open(path) else _field_writer(target, schema)
        for path, target in plan.targets.items()
    }
    return LinkedPlan(plan, lookups, writers)


def _open_writer(target: WriteTarget, plan: Plan, schema: Shape | None) -> FieldWriter:
    redactor = Redactor(plan.sensitive)

    def writer_at(path: Path) -> FieldWriter:
        is_missing = bool(schema and schema.column(path) is None)
        return _field_writer(WriteTarget.of(path, target.kind, plan.types, is_missing, redactor), schema)

    return _OpenWriter(target.path, [[]], True, True, lru_cache(_KEPT_WRITERS)(writer_at))


def _field_writer(target: WriteTarget, schema: Shape | None) -> FieldWriter:
    types: list[list[FieldType]] = [
        [type_ for type_ in (declared, schema and schema.column(target.path[:length])) if type_]
        for length, declared in enumerate(target.declared, 1)
    ]
    if target.is_missing:
        types[-1] = [_MissingField(target.path)]
    elif target.declared_within:
        types[-1].insert(0, _DeclaredWithin(target.declared_within))
    return FieldWriter(target.path, types, target.is_sensitive, target.may_hold_sensitive)


@dataclass(frozen=True)
class _MissingField:
    """Nothing fits a field that the schema lacks. That is an error of the writing rule, and the other rules go on."""

    path: Path
    kind: Kind | None = None
    nullable: bool = True

    def fit(self, value: Value) -> Value:
        raise EvaluationError(f"the schema has no field {format_field(self.path)}; to add it, list it under `types`")


@dataclass(frozen=True)
class _DeclaredWithin:
    """The type of an object or a list with parts that `types` names."""

    types: Mapping[Path, DeclaredType]
    kind: Kind | None = None
    nullable: bool = True

    def fit(self, value: Value, at: Path = ()) -> Value:
        if declared := self.types.get(at):
            return declared.fit(value)
        if type(value) is dict:
            return {name: self.fit(member, (*at, name)) for name, member in value.items()}
        return [self.fit(member, (*at, EACH)) for member in value] if type(value) is list else value


def write_placeholders(writers: Sequence[FieldWriter], row: Row, indexes: tuple[Index, ...]) -> int:
    """Returns a bit for each field that got the placeholder."""
    return sum(writer.write_placeholder(row, indexes) << position for position, writer in enumerate(writers))


def _changes_nothing(old: Value, new: Value) -> bool:
    if old is _MISSING or old is None:
        return new is None
    if type(old) in NUMBER_TYPES and type(new) in NUMBER_TYPES:
        return bool(old == new)
    try:
        return same(old, new)
    except EvaluationError:
        return False  # what cannot be read can still be replaced


def scalar_text(value: Value) -> str:
    return MASK if type(value) in (dict, list) else limited_text(value)


def join_message(parts: list[str]) -> str:
    """Like what is written, a long message counts a step for each character."""
    if (size := sum(map(len, parts))) >= SHORT_TEXT:
        reserve(size)
        spend(size)
    return "".join(parts)


class Attempt(IntEnum):
    """How an alternative of an `until_pass` ended. If it has several entries, the highest counts."""

    SKIPPED = 0
    NULL = 1
    MET = 2
    UNAVAILABLE = 3
    UNMET = 4
    ERROR = 5


FINAL_ATTEMPTS = (Attempt.MET, Attempt.UNAVAILABLE, Attempt.ERROR)
"""After an unavailable value the right alternative cannot be known, so no more are tried."""


def attempt_of(status: Status) -> Attempt:
    return Attempt.MET if status is Status.PASS else Attempt.UNMET


def attempt_of_false_test(rule: Rule) -> Attempt:
    """An alternative with a false test is not met, even if its severity is PASS."""
    return Attempt.UNMET if rule.is_alternative else attempt_of(rule.severity)


def describe_error(error: Exception, masked: bool) -> str:
    """The `error` text of an entry. Re-raises an exception that concerns more than this rule."""
    return evaluation_error(error).describe(masked=masked)


def unreadable_input(error: Exception, key: str, name: str, masked: bool) -> UnreadableValue:
    """Stands for a clause of a history or a `unique` that cannot be evaluated. Rules that need it have the error."""
    if isinstance(error, UnavailableError):
        return UNAVAILABLE
    return UnreadableValue(f"`{key}` of {name}", f"cannot be evaluated: {describe_error(error, masked)}")


def element_steps(rule: Rule) -> int:
    """What one element of the rule's `each` counts towards the work limit. Most of it is for keeping the results."""
    members = [member for member in walk([rule]) if member.has_entry]
    parts = [part for member in members for part in member.expressions]
    return _RESULT_STEPS * len(members) + sum(steps_of(part.tree) for part in parts)


def describe_each_error(value: Value, path: Path, needs_array: bool) -> str:
    """The `error` text when `each` cannot descend into this value. Raises UnavailableError if it is unavailable."""
    try:
        found = f"its kind is {kind_of(readable(value))}"
    except EvaluationError:
        found = "it cannot be read"
    return f"{format_field(path) or 'the record'} has to be {'an array' if needs_array else 'an object'}, but {found}"
