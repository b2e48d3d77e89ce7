"""Applies a rule set's `protect` to rows: to the one that rules ran on, and to the others of a change record."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from rulestream.codecs.base import Decoded
from rulestream.codecs.debezium import SIDES, Placeholder, RecordForm
from rulestream.codecs.json.codec import outermost
from rulestream.codecs.messages import Message
from rulestream.codecs.projection import Projection
from rulestream.codecs.types import RecordType, types_at
from rulestream.engine.executor import Executor
from rulestream.engine.rounds import Steps
from rulestream.expr.path_sets import PathSet, path_set
from rulestream.expr.paths import DESCENT, MEMBERS, Path, Place, format_path
from rulestream.expr.values import KINDS, EvaluationError, Row, Value, copy_of
from rulestream.results.result import Status
from rulestream.rules.outcome import Outcome, OutcomeEntry
from rulestream.rules.protection import ENTRY_NAME, Protection

_KEPT_OUTCOMES = 1000
_KEPT_PLACES = 1000


class Replaced(NamedTuple):
    place: Place
    clear: Value
    error: str | None
    """Why the value became null, although something else was asked for."""


class RowProtector:
    def __init__(
        self, protections: Iterable[Protection], row_type: RecordType, placeholder: Placeholder | None
    ) -> None:
        self._protections = [(each, path_set([each.path])) for each in protections if not each.is_bare_key]
        self._is_unavailable = placeholder.is_in if placeholder else lambda _: False
        self._types_at = lru_cache(_KEPT_PLACES)(lambda place: types_at(row_type, place))

    def protect(self, row: Row) -> list[Replaced]:
        """Changes the row in place."""
        replaced: dict[Place, Replaced] = {}
        for protection, paths in self._protections:
            for holder, place in list(_matches(row, paths, ())):
                clear = holder[place[-1]]
                if not (place in replaced or self._is_unavailable(clear) or self._is_unavailable(row[str(place[0])])):
                    holder[place[-1]], error = self._replacement(protection, place, clear)
                    replaced[place] = Replaced(place, clear, error)
        return list(replaced.values())

    def protect_unchecked(self, form: RecordForm, document: Value, checked: Row | None) -> list[Place]:
        """For every row of a record but the one that rules ran on. Returns the places in the record."""
        rows = {(side,): document.get(side) for side in SIDES} if form is RecordForm.ENVELOPE else {(): document}
        unchecked = {at: row for at, row in rows.items() if type(row) is dict and row is not checked}
        return outermost([(*at, *each.place) for at, row in unchecked.items() for each in self.protect(row)])

    def _replacement(self, protection: Protection, place: Place, clear: Value) -> tuple[str | None, str | None]:
        if protection.replace is None:
            return None, None
        if type(clear) is not str:
            found = f"its kind is {KINDS[type(clear)]}" if type(clear) in KINDS else "it cannot be read"
            return None, f"{protection.method} needs text, but {found}, so the value was removed"
        text = protection.replace(clear)
        try:
            for type_ in self._types_at(place):
                type_.fit(text)
        except EvaluationError:
            return None, f"the field's type cannot hold what {protection.method} gives, so the value was removed"
        return text, None


def _matches(holder: Any, paths: PathSet, at: Place) -> Iterator[tuple[Any, Place]]:
    """The places of the values other than null, each with the object or list that holds it."""
    for step, beneath in paths.children(holder):
        value = holder[step]
        if type(value) in (dict, list) and not beneath.is_match:
            yield from _matches(value, beneath, (*at, step))
        elif value is not None and beneath.matches_scalar:
            yield holder, (*at, step)


def projection_of(paths: Iterable[Path]) -> Projection:
    """More than the paths themselves, which match through lists that they do not name."""
    reads, writes = set[Path](), set[Path]()
    for path in paths:
        column = path[:1] if isinstance(path[0], str) else ()
        reads.add(column)
        writes.update([column] if column else [])
        if path != column:
            writes.add((*column, DESCENT, path[-1] if isinstance(path[-1], str) else MEMBERS))
    return Projection(frozenset(reads), writes=frozenset(writes))


class ProtectingExecutor(Executor):
    """Protects the row after its rules have run."""

    def __init__(self, protector: RowProtector, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.protector = protector
        self._extended = lru_cache(_KEPT_OUTCOMES)(self._extend)

    def run(
        self, row: Row, message: Message, op: str | None, before: Value, record: Decoded
    ) -> tuple[Outcome, list[str]]:
        return self._protected(row, *super().run(row, message, op, self._for_rules(before), record))

    def run_in_steps(
        self, row: Row, message: Message, op: str | None, before: Value, record: Decoded
    ) -> Steps[tuple[Outcome, list[str]]]:
        outcome, details = yield from super().run_in_steps(row, message, op, self._for_rules(before), record)
        return self._protected(row, outcome, details)

    def _for_rules(self, before: Value) -> Value:
        """A copy, since its unavailable values get marked, and a trace still needs it in clear afterwards."""
        return copy_of(before) if self.reads_before else None

    def _protected(self, row: Row, outcome: Outcome, details: list[str]) -> tuple[Outcome, list[str]]:
        if replaced := self.protector.protect(row):
            outcome = self._extended(outcome, tuple([(each.place, bool(each.error)) for each in replaced]))
            details += [each.error for each in replaced if each.error]
            if self._tracer and (trace := self._tracer.trace):
                trace.output_row, trace.protected = copy_of(row), [each.place for each in replaced]
        return outcome, details

    def _extend(self, outcome: Outcome, replaced: Sequence[tuple[Place, bool]]) -> Outcome:
        errors = [
            OutcomeEntry(ENTRY_NAME, format_path(self.ruleset.redactor.shown(place)), Status.FAIL, details=("error",))
            for place, has_error in replaced
            if has_error
        ]
        extended = Outcome((*outcome.entries, *errors))
        extended.changes = tuple(outermost([*outcome.changes, *(place for place, _ in replaced)]))
        return extended
