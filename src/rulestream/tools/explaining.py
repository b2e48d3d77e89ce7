"""One record's way through a rule set, step by step."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from rulestream.errors import SetupError
from rulestream.expr.limits import INTERPRETED_STEPS, WorkLimitError, limited_to
from rulestream.expr.paths import spell_field, spell_path, value_at, with_indexes
from rulestream.expr.syntax import Expression
from rulestream.expr.values import MASK, Row, Value, copy_of, to_json
from rulestream.results.result import Status
from rulestream.rules.cells import AnyBut, Cell, Interval, OneOf
from rulestream.rules.interpreter import At, Run
from rulestream.rules.outcome import Entry, Outcome
from rulestream.rules.parts import Part, parts_of
from rulestream.rules.tree import Check, Group, Rule, Table, walk
from rulestream.tools.places import shown_at
from rulestream.tools.records import Record, Workbench
from rulestream.tools.tracing import Term, TracingInterpreter, spelt, terms_of

_MOST_WORKINGS = 20
_MOST_STEPS = 4 * INTERPRETED_STEPS


@dataclass(frozen=True)
class Working:
    """One expression as it was worked out."""

    key: str
    text: str
    value: str | None
    """None if it could not be."""
    terms: list[Term]


@dataclass
class Step:
    """One rule on one element."""

    stage: str
    rule: str
    path: str
    status: Status | None = None
    """None for a group's `when`."""
    counted: bool = True
    workings: list[Working] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Why it was skipped, the row that matched, its message or error, and what it wrote."""


@dataclass(frozen=True)
class Explanation:
    """Holds no sensitive value."""

    place: str
    ruleset: str
    version: str
    status: Status
    steps: list[Step]

    def lines(self) -> Iterator[str]:
        stage = None
        for step in self.steps:
            if step.stage != stage:
                yield from ([""] if stage is not None else []) + [f"stage {step.stage}".rstrip()]
                stage = step.stage
            uncounted = "" if step.counted else "  (not counted)"
            yield f"  {step.status or '':4}  {step.rule}  {step.path}{uncounted}"
            for working in step.workings:
                yield f"          {working.key}: {working.text}" + (f"  =>  {working.value}" if working.value else "")
                for term in working.terms:
                    more = f" and {term.more} more" if term.more else ""
                    yield f"              {term.text}  =>  {', '.join(term.values)}{more}"
            yield from (f"          {note}" for note in step.notes)
        yield from ("", f"{self.status}: {self.place} under {self.ruleset} {self.version}")


def explain(bench: Workbench, record: Record) -> Explanation:
    """Leaves the record as it is. Raises SetupError if no rules run on it."""
    if record.row is None:
        what = f"is a {record.context.op}" if record.context.op else "is a tombstone or a notice"
        raise SetupError(f"{record.place}: {record.problem or f'it {what}, on which no rules run'}")
    run = _TracedRun(bench, record, copy_of(record.row))
    try:
        with limited_to(_MOST_STEPS):
            run.stages()
    except WorkLimitError:
        raise SetupError(
            f"{record.place}: the rules take too many steps on it to explain; try a smaller record"
        ) from None
    return Explanation(record.place, bench.ruleset.name, bench.ruleset.version, Outcome(run.entries).status, run.steps)


class _TracedRun(Run):
    def __init__(self, bench: Workbench, record: Record, row: Row) -> None:
        ruleset = bench.ruleset
        super().__init__(ruleset, bench.program(record).binding, row, record.context)
        self.interpreter = self._tracer = TracingInterpreter()
        self.steps: list[Step] = []
        self._stage_of = {rule: stage.name for stage in ruleset.stages for rule in walk(stage.rules)}
        self._parts = {part.expression: part for rule in ruleset.rules for part in parts_of(rule)}
        self._earlier = copy_of(row)
        self._workings: list[Working] = []
        self._skips: dict[Rule, str] = {}

    def evaluate(self, expression: Expression, at: At) -> Value:
        part, sensitivity, result = self._parts[expression], self._ruleset.sensitivity, None
        self._tracer.values = {}
        try:
            value = super().evaluate(expression, at)
            # The verdict shows a condition's answer anyway.
            is_verdict = part.key in ("when", "test") and (value is None or type(value) is bool)
            is_hidden = sensitivity.taints(expression) or (part.write and sensitivity.covers(part.write.path))
            result = MASK if is_hidden and not is_verdict else spelt(value)
            return value
        finally:
            terms = terms_of(expression, self._tracer.values, sensitivity)
            if part.key != "message":
                self._workings.append(Working(_key(part), _text(part), result, terms))
            if isinstance(at.rule, Group) and part.key == "when":
                self._step(at.rule, spell_path(with_indexes(at.rule.element, at.indexes)))

    def skipping(self, rule: Rule, why: str) -> None:
        self._skips |= {member: why for member in walk([rule]) if member.has_entry}

    def noted(self, at: At, entry: Entry, details: list[str]) -> None:
        step = self._step(at.rule, entry.path)
        step.status, step.counted = entry.status, entry.counted
        if entry.status is Status.SKIP:
            step.notes.append(f"skipped: {self._skips.pop(at.rule, None) or _why_unchecked(at.rule, entry)}")
        elif isinstance(at.rule, Table) and "error" not in entry.details:
            step.notes.append(f"row {entry.row} matches" if entry.row else "no row matches")
        elif isinstance(at.rule, Group) and "error" not in entry.details and entry.status is not Status.PASS:
            step.notes.append("no alternative was met")
        step.notes += [f"{name}: {text}" for name, text in zip(entry.details, details, strict=True) if name != "was"]
        for place in entry.changes:
            old, new = (shown_at(place, value_at(row, place), self._ruleset.sensitivity) for row in self._rows)
            step.notes.append(f"wrote {spell_field(place)}: {old} -> {new}")
        if entry.changes:
            self._earlier = copy_of(self._row)

    @property
    def _rows(self) -> tuple[Row, Row]:
        return self._earlier, self._row

    def _step(self, rule: Rule, path: str) -> Step:
        self.steps.append(Step(self._stage_of[rule], rule.name, path, workings=_abridged(self._workings)))
        if (left_out := len(self._workings) - _MOST_WORKINGS) > 0:
            self.steps[-1].notes.append(f"{left_out} earlier comparisons are not shown")
        self._workings = []
        return self.steps[-1]


def _abridged(workings: list[Working]) -> list[Working]:
    """The last of a long table's, and each term only once."""
    kept, told = [], set()
    for working in workings[-_MOST_WORKINGS:]:
        kept.append(replace(working, terms=[term for term in working.terms if term.text not in told]))
        told |= {term.text for term in working.terms}
    return kept


def _key(part: Part) -> str:
    return f"row {part.row.number}" if part.row else part.key


def _text(part: Part) -> str:
    cells = (
        [condition.cell for condition in part.row.conditions if condition.test is part.expression] if part.row else []
    )
    return " ".join(part.expression.text.split()) + "".join(f" {_spelt_cell(cell)}" for cell in cells)


def _spelt_cell(cell: Cell) -> str:
    match cell:
        case OneOf([value]):
            return f"== {to_json(value)}"
        case Interval(None, high, _, includes):
            return f"<{'=' * includes} {to_json(high)}"
        case Interval(low, None, includes, _):
            return f">{'=' * includes} {to_json(low)}"
    return str(cell) if isinstance(cell, AnyBut) else f"in {cell}"


def _why_unchecked(rule: Rule, entry: Entry) -> str:
    if entry.reason == "unavailable":
        return "it needs a value that the source did not send"
    if isinstance(rule, Check):
        return "the test is null" if rule.test else "the value to set is null"
    return "every alternative was skipped"
