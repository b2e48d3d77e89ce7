"""What a rule does once it is evaluated: writes, messages and error texts. Compiled and interpreted rules share it."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum, IntEnum
from typing import Any

from rulestream.expr.costs import steps_of
from rulestream.expr.lexer import TEXT_CONSTANT
from rulestream.expr.limits import SHORT_TEXT, evaluation_error, reserve, spend, spend_on_output
from rulestream.expr.numbers import NUMBER_TYPES, plain
from rulestream.expr.operators import same
from rulestream.expr.parser import parse
from rulestream.expr.paths import Path, format_field, value_at, with_indexes
from rulestream.expr.syntax import CLEAR, Expression, ExpressionError, Scope
from rulestream.expr.types import FieldType
from rulestream.expr.values import (
    MASK,
    UNAVAILABLE,
    EvaluationError,
    Row,
    UnreadableValue,
    Value,
    kind_of,
    readable,
    to_json,
)
from rulestream.results.result import Status
from rulestream.rules.tree import Message, Rule, walk


class Written(Enum):
    """What a write did, where it overwrote nothing. Otherwise it gives the `was` text."""

    SAME = "same"
    ADDED = "added"


SAME, ADDED = Written.SAME, Written.ADDED
_MISSING: Any = object()


@dataclass(slots=True, eq=False)
class FieldWriter:
    path: Path
    columns: Sequence[Sequence[FieldType]]
    """For each step of the path, the types that a value there has to fit."""
    is_sensitive: bool

    def put(self, holder: Any, key: Any, value: Value) -> Written | str:
        """The quick way, for a field whose object is at hand."""
        old = holder.get(key, _MISSING)
        if type(value) is not str:
            value = None if value is CLEAR else _detached(value)
            if _changes_nothing(old, value):
                return SAME
            if type(value) is not int:
                spend_on_output(value)
        elif old == value if type(old) is str else old is not _MISSING and _changes_nothing(old, value):
            return SAME
        elif len(value) >= SHORT_TEXT:
            spend_on_output(value)
        for column in self.columns[-1]:
            value = column.fit(value)
        was = ADDED if old is _MISSING else MASK if self.is_sensitive else to_json(old)
        holder[key] = value
        return was

    def write(self, row: Row, indexes: Iterable[int], value: Value, *, rehearse: bool = False) -> Written | str:
        """Finds the place from the root, and creates missing or null parents."""
        place = with_indexes(self.path, indexes)
        holder, depth = self._deepest_holder(row, place)
        key, is_last = place[depth], depth == len(place) - 1
        # The write is tried on a stand-in, so that a failure leaves the record alone.
        trial = {key: holder[key]} if is_last and (type(holder) is list or key in holder) else {}
        written = self.put(trial, place[-1], value)
        if written is not SAME:
            new = trial[place[-1]]
            for name in reversed(place[depth + 1 :]):
                new = {name: new}
            for column in () if is_last else self.columns[depth]:
                new = column.fit(new)
            if not rehearse:
                holder[key] = new
        return written

    def hold_place(self, row: Row, indexes: Iterable[int]) -> bool:
        """Gives a missing field the placeholder of an unavailable value."""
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


@dataclass(frozen=True, slots=True)
class TableRowWriter:
    """Writes all of a table row's `then`, or none of it."""

    writes: Sequence[tuple[FieldWriter, str, Value]]
    """Each with its name in `was`."""

    def write(self, row: Row, indexes: tuple[int, ...]) -> tuple[int, str | None]:
        """Gives a bit for each target that changed, and the `was` text."""
        for target, _, value in self.writes[1:]:
            target.write(row, indexes, value, rehearse=True)
        changed, overwritten, is_masked = 0, [], False
        for position, (target, name, value) in enumerate(self.writes):
            written = target.write(row, indexes, value)
            changed |= (written is not SAME) << position
            if isinstance(written, str):
                overwritten.append(f"{to_json(name)}:{written}")
                is_masked |= target.is_sensitive
        if is_masked:
            return changed, MASK
        return changed, "{" + ",".join(overwritten) + "}" if overwritten else None


def write_placeholders(targets: Sequence[FieldWriter], row: Row, indexes: tuple[int, ...]) -> int:
    """Gives a bit for each target that got the placeholder."""
    return sum(target.hold_place(row, indexes) << position for position, target in enumerate(targets))


def _changes_nothing(old: Value, new: Value) -> bool:
    if old is _MISSING or old is None:
        return new is None
    if type(old) in NUMBER_TYPES and type(new) in NUMBER_TYPES:
        return bool(old == new)
    try:
        return same(old, new)
    except EvaluationError:
        return False  # what cannot be read can still be replaced


def _detached(value: Value) -> Value:
    """A copy that shares nothing with the record or a lookup."""
    kind = type(value)
    if kind is Decimal:
        return plain(value)
    if kind is list:
        return [_detached(member) for member in value]
    if kind is dict:
        return {key: _detached(member) for key, member in value.items()}
    if kind is UnreadableValue:
        raise value.error()
    return value


UNAVAILABLE_PART = "(unavailable)"
"""Shown for a part that reads an unavailable value. The verdict was reached without it, and so stands."""

_PART = re.compile(rf"(?P<brace>\{{\{{|\}}\}})|\{{(?P<expression>(?:{TEXT_CONSTANT}|[^{{}}'\"])*+)\}}|\{{|[^{{}}]+|\}}")


def parse_message(text: str, scope: Scope) -> Message:
    """Raises ExpressionError."""
    parts: list[str | Expression] = []
    faults: list[tuple[int, str]] = []
    for part in _PART.finditer(text):
        if part[0] == "{":
            faults.append((part.start(), "this { is never closed; write {{ for a brace"))
        elif part["expression"] is None:
            parts.append(part[0][0] if part["brace"] else part[0])
        else:
            try:
                parts.append(parse(part["expression"], scope))
            except ExpressionError as error:
                faults += [(part.start("expression") + offset, message) for offset, message in error.diagnostics]
    if faults:
        raise ExpressionError(*faults)
    return tuple(parts)


def message_of(parts: list[str]) -> str:
    """Like what is written, a long message counts a step for each character."""
    if (size := sum(map(len, parts))) >= SHORT_TEXT:
        reserve(size)
        spend(size)
    return "".join(parts)


_RESULT_STEPS = 50


class Attempt(IntEnum):
    """How an alternative fared. Of several entries, the highest counts."""

    SKIPPED = 0
    NULL = 1
    MET = 2
    UNAVAILABLE = 3
    UNMET = 4
    ERROR = 5


FINAL_ATTEMPTS = (Attempt.MET, Attempt.UNAVAILABLE, Attempt.ERROR)
"""After an unavailable value nobody can tell which alternative is the right one, so none is tried."""


def attempt_of(status: Status) -> Attempt:
    return Attempt.MET if status is Status.PASS else Attempt.UNMET


def describe_error(trouble: Exception, masked: bool) -> str:
    """Raises it again if it is more than one rule's error."""
    return evaluation_error(trouble).describe(masked=masked)


def element_steps(rule: Rule) -> int:
    """What one element of the rule's `each` counts towards the work limit. Most of it is for keeping the results."""
    members = [member for member in walk([rule]) if member.has_entry]
    parts = [part for member in members for part in member.expressions]
    return _RESULT_STEPS * len(members) + sum(steps_of(part.tree) for part in parts)


def not_iterable(value: Value, path: Path, needed: str) -> EvaluationError:
    """For `each`, which cannot go on through this value. Raises UnavailableError if that is why."""
    try:
        found = f"its kind is {kind_of(readable(value))}"
    except EvaluationError:
        found = "it cannot be read"
    return EvaluationError(f"{format_field(path) or 'the record'} has to be {needed}, but {found}")
