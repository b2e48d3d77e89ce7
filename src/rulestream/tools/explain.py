"""What `rulestream explain` shows: each rule's inputs, result and writes for one record."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from rulestream.codecs.messages import location_of
from rulestream.engine.engine import Processed
from rulestream.engine.executor import Trace
from rulestream.errors import SetupError
from rulestream.expr.checker import Read
from rulestream.expr.context import Recalled
from rulestream.expr.evaluator import Evaluator
from rulestream.expr.expression import Expression
from rulestream.expr.limits import INTERPRETED_STEPS, WorkLimitError, limited_to
from rulestream.expr.paths import format_field, format_path, value_at, with_indexes
from rulestream.expr.syntax import CLEAR, name_of
from rulestream.expr.values import MASK, UNAVAILABLE, Row, UnavailableError, Value, copy_of, to_json
from rulestream.formatting import counted
from rulestream.results.redactor import Redactor
from rulestream.results.result import Status
from rulestream.rules.cells import AnyBut, Cell, Interval, OneOf
from rulestream.rules.interpreter import Interpreter, RuleSite
from rulestream.rules.outcome import Outcome, OutcomeEntry
from rulestream.rules.protection import ENTRY_NAME
from rulestream.rules.tree import (
    Clause,
    DecisionTable,
    History,
    Rule,
    RuleGroup,
    SchemaRule,
    SimpleRule,
    StateSpec,
    clauses_of,
    walk,
)
from rulestream.tools.places import shown, shown_at, shown_steps

_MOST_VALUES = 10


@dataclass
class Term:
    """A part of an expression. Within a comprehension it has a value for each element."""

    text: str
    values: list[str] = field(default_factory=list)
    more: int = 0


class _TracingEvaluator(Evaluator):
    def __init__(self) -> None:
        super().__init__()
        self.values: dict[ast.expr, list[Value]] = {}
        """What each node returned since this was last cleared, inner nodes first."""

    def _eval(self, node: ast.expr) -> Value:
        try:
            value = super()._eval(node)
        except UnavailableError:
            if not any(values[-1] is UNAVAILABLE for values in self.values.values()):
                self.values.setdefault(node, []).append(UNAVAILABLE)
            raise
        self.values.setdefault(node, []).append(value)
        return value


def _format(value: Value) -> str:
    return shown(None if value is CLEAR else value)


def terms_of(expression: Expression, values: dict[ast.expr, list[Value]], redactor: Redactor) -> list[Term]:
    """Without the whole, constants, and the objects on the way to a field."""
    locations = expression.typing.locations
    on_the_way = {node.value for node in locations if isinstance(node, ast.Subscript)}
    hidden = _sensitive_nodes(expression, values, redactor)
    terms: dict[str, Term] = {}
    for node, found in values.items():
        is_whole = node is expression.tree and (node not in locations or found[-1] is not UNAVAILABLE)
        terms |= {term.text: term for term in _both_rows(node, values, redactor)}
        if is_whole or _is_constant(node) or (node in on_the_way and found[-1] is not UNAVAILABLE):
            continue
        if text := " ".join(expression.text_of(node).split()):
            texts = [MASK if node in hidden and value is not UNAVAILABLE else _format(value) for value in found]
            terms.setdefault(text, Term(text, texts[:_MOST_VALUES], max(0, len(found) - _MOST_VALUES)))
    return list(terms.values())


def _both_rows(node: ast.expr, values: dict[ast.expr, list[Value]], redactor: Redactor) -> Iterator[Term]:
    """What `changed` compared."""
    if isinstance(node, ast.Call) and name_of(node.func) == "changed":
        change, indexes, path = (values[argument][-1] for argument in node.args)
        place = with_indexes(path, indexes)
        for root, row in ((("_before",), change.before), ((), change.after)) if change.op == "update" else ():
            value = row if row is UNAVAILABLE else value_at(row, place)
            name = format_field((*root, *shown_steps(place, path, redactor)))
            yield Term(name + ("" if root else " as it came"), [shown_at(place, value, redactor)])


def _is_constant(node: ast.expr) -> bool:
    if isinstance(node, ast.List):
        return all(map(_is_constant, node.elts))
    return isinstance(node, ast.Constant) or not hasattr(node, "col_offset")


def _sensitive_nodes(expression: Expression, values: dict[ast.expr, list[Value]], redactor: Redactor) -> set[ast.expr]:
    def is_hidden(read: Read) -> bool:
        is_scalar = not any(type(value) in (list, dict) for value in values.get(read.node, ()))
        return read.is_whole and redactor.covers(read.location.path, is_scalar=is_scalar)

    hidden = {node for node in expression.typing.types if any(map(is_hidden, expression.reads(node)))}
    # A loop over what was derived from a sensitive value hands its pieces to a variable.
    for outer in [node for node in hidden if isinstance(node, ast.ListComp)]:
        if any(loop.iter in hidden and loop.iter not in expression.typing.locations for loop in outer.generators):
            hidden.update(node for node in ast.walk(outer) if isinstance(node, ast.expr))
    return hidden


_MOST_EVALUATIONS = 20
_MOST_STEPS = 4 * INTERPRETED_STEPS


@dataclass(frozen=True)
class Evaluation:
    """One expression as it was evaluated."""

    key: str
    text: str
    value: str | None
    """None if it could not be."""
    terms: list[Term]


@dataclass
class ExplainedStep:
    """One rule on one element."""

    stage: str
    rule: str
    path: str
    status: Status | None = None
    """None for a group's `when`, a filter, the start of a stage that has state, and a value that was protected."""
    counted: bool = True
    shadow: bool = False
    evaluations: list[Evaluation] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Why it was skipped, the row that matched, its message or error, and what it wrote."""


@dataclass(frozen=True)
class Explanation:
    """Holds no sensitive value."""

    place: str
    ruleset: str
    version: str
    status: Status
    steps: list[ExplainedStep]
    error: str | None = None
    """Why the record would be dead-lettered although its rules ran."""
    stored: tuple[str, ...] = ()
    """What pipelines made of the record, where that differs."""

    def lines(self) -> Iterator[str]:
        stage = None
        for step in self.steps:
            if step.stage != stage:
                yield from ([""] if stage is not None else []) + [f"stage {step.stage}".rstrip()]
                stage = step.stage
            uncounted = "  (shadow)" if step.shadow else "" if step.counted else "  (not counted)"
            yield f"  {step.status or '':4}  {step.rule}  {step.path}{uncounted}".rstrip()
            for evaluation in step.evaluations:
                yield f"          {evaluation.key}: {evaluation.text}" + (
                    f"  =>  {evaluation.value}" if evaluation.value else ""
                )
                for term in evaluation.terms:
                    more = f" and {term.more} more" if term.more else ""
                    yield f"              {term.text}  =>  {', '.join(term.values)}{more}"
            yield from (f"          {note}" for note in step.notes)
        yield from ("", f"{self.status}: {self.place} under {self.ruleset} {self.version}")
        if self.error:
            yield f"It would be dead-lettered: {self.error}"
        yield from self.stored


def explain(processed: Processed) -> Explanation:
    """Replays the engine's trace in the interpreter, which shows each step. Raises SetupError if no rules ran."""
    place = location_of(processed.message)
    if processed.trace is None:
        what = f"a {processed.labels.op}" if processed.labels.op else "a tombstone or a metadata event"
        raise SetupError(f"{place}: {processed.error or f'it is {what}, on which no rules run'}")
    ruleset, run = processed.trace.program.ruleset, _TracedRun(processed.trace)
    try:
        with limited_to(_MOST_STEPS):
            run.run()
    except WorkLimitError:
        raise SetupError(f"{place}: the rules take too many steps on it to explain; try a smaller record") from None
    error = str(processed.error) if processed.error else None
    steps = [*run.steps, *_protection_steps(processed.trace, processed.outcome)]
    outcome = (processed.outcome if processed.trace.protected else None) or Outcome(run.entries)
    return Explanation(place, ruleset.name, ruleset.version, outcome.status, steps, error)


def _protection_steps(trace: Trace, outcome: Outcome | None) -> Iterator[ExplainedStep]:
    ruleset = trace.program.ruleset
    entries = outcome.result(trace.details, ruleset.name, ruleset.version).entries if outcome else ()
    errors = {entry.path: entry.error for entry in entries if entry.rule == ENTRY_NAME}
    for place in trace.protected:
        path = format_path(ruleset.redactor.shown(place))
        note = "removed" if value_at(trace.output_row, place) is None else "replaced"
        status, note = (Status.FAIL, f"error: {errors[path]}") if path in errors else (None, note)
        yield ExplainedStep(ENTRY_NAME, ENTRY_NAME, path, status, notes=[note])


class _TracedRun(Interpreter):
    def __init__(self, trace: Trace) -> None:
        ruleset, row = trace.program.ruleset, copy_of(trace.input_row)
        super().__init__(trace.program.linked, row, trace.context)
        self._ruleset, self._state = ruleset, trace.context.state
        self.evaluator = self._tracer = _TracingEvaluator()
        self.steps: list[ExplainedStep] = []
        self._stage_of = {rule: stage.name for stage in ruleset.stages for rule in walk(stage.rules)}
        self._parts = {part.expression: part for rule in ruleset.rules for part in clauses_of(rule)}
        self._earlier = copy_of(row)
        self._evaluations: list[Evaluation] = []
        self._skips: dict[Rule, str] = {}

    def evaluate(self, expression: Expression, at: RuleSite) -> Value:
        part, redactor, result = self._parts[expression], self._ruleset.redactor, None
        self._tracer.values = {}
        try:
            value = super().evaluate(expression, at)
            # The status shows a condition's value anyway.
            is_condition = part.key in ("each", "when", "test") and (value is None or type(value) is bool)
            is_hidden = redactor.taints(expression) or (part.write and redactor.hides(part.write.path, value))
            result = MASK if is_hidden and not is_condition else _format(value)
            return value
        finally:
            terms = terms_of(expression, self._tracer.values, redactor)
            if part.key not in ("message", "conforms"):
                self._evaluations.append(Evaluation(_key(part), _text(part), result, terms))
            if part.key == "each" or (isinstance(at.rule, RuleGroup) and part.key == "when"):
                element = expression.scope.element
                self._step(at.rule, format_path(shown_steps(with_indexes(element, at.indexes), element, redactor)))

    def state_inputs(self, rule: Rule, spec: StateSpec) -> list[Value]:
        inputs = super().state_inputs(rule, spec)
        step = self._step(rule, "")
        step.rule = f"{'history' if isinstance(spec, History) else 'unique'} {spec.name}"
        if isinstance(spec, History):
            step.notes += _entry_lines(self._state[spec.name], spec, self._ruleset.redactor)
        return inputs

    def on_skip(self, rule: Rule, why: str) -> None:
        self._skips |= {member: why for member in walk([rule]) if member.has_entry}

    def on_entry(self, at: RuleSite, entry: OutcomeEntry, details: list[str]) -> None:
        step = self._step(at.rule, entry.path)
        step.status, step.counted, step.shadow = entry.status, entry.counted, entry.shadow
        if entry.status is Status.SKIP:
            step.notes.append(f"skipped: {self._skips.pop(at.rule, None) or _why_unchecked(at.rule, entry)}")
        elif isinstance(at.rule, DecisionTable) and "error" not in entry.details:
            step.notes.append(f"row {entry.row} matches" if entry.row else "no row matches")
        elif isinstance(at.rule, RuleGroup) and "error" not in entry.details and entry.status is not Status.PASS:
            step.notes.append("no alternative was met")
        step.notes += [f"{name}: {text}" for name, text in zip(entry.details, details, strict=True) if name != "was"]
        for place in entry.changes:
            old, new = (shown_at(place, value_at(row, place), self._ruleset.redactor) for row in self._rows)
            name = format_field(shown_steps(place, at.rule.element, self._ruleset.redactor))
            step.notes.append(f"wrote {name}: {old} -> {new}")
        if entry.changes:
            self._earlier = copy_of(self._row)

    @property
    def _rows(self) -> tuple[Row, Row]:
        return self._earlier, self._row

    def _step(self, rule: Rule, path: str) -> ExplainedStep:
        self.steps.append(
            ExplainedStep(self._stage_of[rule], rule.name, path, evaluations=_abridged(self._evaluations))
        )
        if (left_out := len(self._evaluations) - _MOST_EVALUATIONS) > 0:
            self.steps[-1].notes.append(f"{left_out} earlier comparisons are not shown")
        self._evaluations = []
        return self.steps[-1]


def _entry_lines(recalled: Recalled, history: History, redactor: Redactor) -> list[str]:
    hidden = {name for name, clause in history.keep.items() if redactor.taints(clause.expression)}

    def line(label: str, entry: Value) -> str:
        if type(entry) is dict:
            entry = {name: MASK if name in hidden else value for name, value in entry.items()}
        return f"{label}: {shown(entry)}"

    lines = [line("previous", recalled.previous)]
    if type(recalled.recent) is list:
        lines.append(f"recent: {counted(len(recalled.recent), 'entry')}")
        lines += [line("  entry", entry) for entry in recalled.recent[-_MOST_EVALUATIONS:]]
    return lines


def _abridged(evaluations: list[Evaluation]) -> list[Evaluation]:
    """The last of a long table's, and each term only once."""
    kept, seen = [], set()
    for evaluation in evaluations[-_MOST_EVALUATIONS:]:
        kept.append(replace(evaluation, terms=[term for term in evaluation.terms if term.text not in seen]))
        seen |= {term.text for term in evaluation.terms}
    return kept


def _key(part: Clause) -> str:
    return f"row {part.row.number}" if part.row else part.key


def _text(part: Clause) -> str:
    cells = (
        [condition.cell for condition in part.row.conditions if condition.test is part.expression] if part.row else []
    )
    return " ".join(part.expression.text.split()) + "".join(f" {_format_cell(cell)}" for cell in cells)


def _format_cell(cell: Cell) -> str:
    match cell:
        case OneOf([value]):
            return f"== {to_json(value)}"
        case Interval(None, high, _, includes):
            return f"{'<=' if includes else '<'} {to_json(high)}"
        case Interval(low, None, includes, _):
            return f"{'>=' if includes else '>'} {to_json(low)}"
    return str(cell) if isinstance(cell, AnyBut) else f"in {cell}"


def _why_unchecked(rule: Rule, entry: OutcomeEntry) -> str:
    if entry.reason == "unavailable":
        return "it needs a value that the source did not send"
    if isinstance(rule, SimpleRule):
        return "the test is null" if rule.test else "the value to set is null"
    if isinstance(rule, SchemaRule):
        return "the value is null" if rule.schema else "the record was not framed with a JSON Schema"
    return "every alternative was skipped"
