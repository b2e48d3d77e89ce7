"""The control flow of the generated function: stages, `each`, `when`, groups and decision tables."""

from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from typing import TypeAlias

from rulestream.errors import SetupError
from rulestream.expr.codegen import Operand, SourceWriter
from rulestream.expr.context import Context, as_arrived
from rulestream.expr.limits import SHORT_LIST, WorkLimitError, spend
from rulestream.expr.paths import EACH
from rulestream.expr.syntax import CHANGE, NOW
from rulestream.expr.times import clock
from rulestream.expr.values import Kind, Row, UnavailableError
from rulestream.results.result import RANK, Status
from rulestream.rules.compiler.emitter import (
    CompilationUnit,
    EachLoop,
    EntryPlan,
    Frame,
    PartlyWrittenEntries,
    RuleEmitter,
    Watcher,
)
from rulestream.rules.effects import FINAL_ATTEMPTS, Attempt, TableRowWriter, attempt_of, element_steps, not_iterable
from rulestream.rules.outcome import OutcomeEntry
from rulestream.rules.table_index import index_of
from rulestream.rules.tree import DecisionTable, Rule, RuleGroup, SimpleRule, TableRow

Apply: TypeAlias = Callable[[Row, Context], tuple[list[OutcomeEntry], list[str]]]


def compile_unit(unit: CompilationUnit) -> Apply:
    try:
        apply: Apply = write_function(unit).function("apply", f"<rule set {unit.ruleset.name}>")
    except (SyntaxError, RecursionError, MemoryError) as error:
        if isinstance(error, SyntaxError) and "too many" not in error.msg:
            raise
        problem = "arrays, groups and expressions are nested too deeply in one rule; split it into several"
        raise SetupError(f"{unit.ruleset.files[0]}: {problem}") from None
    return apply


def write_function(unit: CompilationUnit) -> SourceWriter:
    source = unit.source
    with source.block("def apply(row, context)"):
        source.line("entries, details = [], []")
        if NOW in unit.ruleset.names:
            source.line(f"now = context.now or {source.refer(clock)}()")
        if CHANGE in unit.ruleset.names:
            source.line(f"change = {source.refer(as_arrived)}(row, context)")
        _stages(unit)
        source.line("return entries, details")
    return source


def _stages(unit: CompilationUnit) -> None:
    source, stages = unit.source, unit.ruleset.stages
    levels = dict.fromkeys(stage.stop_on for stage in stages[:-1] if stage.stop_on)
    flags = {level: flag_at(source, level) for level in levels}
    frame, may_have_stopped = Frame(watchers=tuple(watch for _, watch in flags.values())), False
    for stage in stages:
        source.comment(f"Stage {stage.name}")
        if may_have_stopped:
            with source.block("if stopped"):
                for rule in stage.rules:
                    skipped(unit, rule, frame).skip()
        with source.block("else") if may_have_stopped else nullcontext():
            for rule in stage.rules:
                write_rule(unit, rule, frame)
            if stage.stop_on in flags:
                source.line(f"stopped = {flags[stage.stop_on][0]}")
                may_have_stopped = True


def write_rule(unit: CompilationUnit, rule: Rule, outer: Frame) -> None:
    steps = RuleEmitter(unit, rule, outer.start_of(rule))
    unit.source.comment(f"{rule.name} ({rule.origin.source.file.name}:{rule.origin.line})")
    if rule.each is None:
        return _on_element(steps)
    before = unit.source.variable("noted")
    unit.source.line(f"{before} = len(entries)")
    parent = steps.frame.loops[-1].parent if steps.frame.loops else steps.frame.item
    _each(steps, len(rule.element) - len(rule.each.steps), steps.frame.item, parent)
    with unit.source.block(f"if len(entries) == {before}"):
        return steps.skip()


def _each(steps: RuleEmitter, depth: int, value: Operand, parent: Operand) -> None:
    """Goes on from `value`, which stands at the first `depth` steps of the element's path."""
    source, element = steps.source, steps.rule.element
    if depth == len(element):
        return _on_element(steps)
    is_array = element[depth] is EACH
    if value.kind is Kind.OBJECT and not is_array:
        return _each(steps, depth + 1, _field(steps, value, str(element[depth])), value)
    with source.block(f"if type({value.code}) is {'list' if is_array else 'dict'}"):
        if is_array:
            loop = EachLoop(element[: depth + 1], value.code, source.variable("i"), source.variable("item"), parent)
            is_nested = steps.frame.loops or steps.frame.outer_loops
            with nullcontext() if is_nested else source.block(f"if len({loop.array}) > {SHORT_LIST}"):
                source.line(f"{source.refer(spend)}(len({loop.array}) * {element_steps(steps.rule)})")
            with source.block(f"for {loop.index}, {loop.item} in enumerate({loop.array})"):
                inner = replace(steps, frame=replace(steps.frame, loops=(*steps.frame.loops, loop)))
                _each(inner, depth + 1, Operand(loop.item), parent)
        else:
            _each(steps, depth + 1, _field(steps, value, str(element[depth])), value)
    with source.block(f"elif {value.code} is not None"):
        needed = "an array" if is_array else "an object"
        with source.block("try"):
            text = (
                f"str({source.refer(not_iterable)}({value.code}, {source.refer(element[:depth], 'path')}, {needed!r}))"
            )
            steps.note_error(text, path=element[:depth])
        with source.block(f"except {source.refer(UnavailableError)}"):
            return steps.skip("unavailable")


def _field(steps: RuleEmitter, holder: Operand, name: str) -> Operand:
    variable = steps.source.variable(name)
    steps.source.line(f"{variable} = {holder.code}.get({steps.source.constant(name)})")
    return Operand(variable)


def _on_element(steps: RuleEmitter) -> None:
    rule, source = steps.rule, steps.source
    with ExitStack() as blocks:
        if rule.when:
            with steps.guarded():
                applies = steps.condition(rule.when)
            blocks.enter_context(source.block("else"))
            with source.block(f"if not {applies.code}"):
                steps.skip()
            blocks.enter_context(source.block("else"))
        if isinstance(rule, RuleGroup):
            write_group(steps, rule, write_rule)
        elif isinstance(rule, DecisionTable):
            with steps.guarded():
                write_table(steps, rule)
        elif isinstance(rule, SimpleRule):
            with steps.guarded():
                _check(steps, rule)


def _check(steps: RuleEmitter, rule: SimpleRule) -> None:
    if rule.test is None:
        return steps.conclude(Status.PASS, Attempt.MET, rule.set, on_null=steps.note_null)
    valid = steps.condition(rule.test)
    with steps.source.block(f"if {valid.code}"):
        steps.conclude(Status.PASS, Attempt.MET, rule.set)
    if valid.nullable and not rule.null_fails:
        with steps.source.block(f"elif {valid.code} is None"):
            steps.note_null()
    with steps.source.block("else"):
        return steps.conclude(
            rule.severity, Attempt.UNMET if rule.is_alternative else attempt_of(rule.severity), rule.fix
        )


WriteRule: TypeAlias = Callable[[CompilationUnit, Rule, Frame], None]


def write_group(steps: RuleEmitter, group: RuleGroup, write_rule: WriteRule) -> None:
    if group.mode == "until_pass":
        _until_pass(steps, group, write_rule)
    elif group.mode == "until_fail":
        _until_fail(steps, group, write_rule)
    else:
        for member in group.members:
            write_rule(steps.unit, member, steps.frame)


def flag_at(source: SourceWriter, level: Status) -> tuple[str, Watcher]:
    """A variable that turns true once a verdict reaches the level."""
    reached = source.variable(f"reached_{level.lower()}")
    source.line(f"{reached} = False")

    def watch(status: Status, _: Attempt) -> None:
        if RANK[status] >= RANK[level]:
            source.line(f"{reached} = True")

    return reached, watch


def skipped(unit: CompilationUnit, rule: Rule, frame: Frame) -> RuleEmitter:
    """For a rule whose turn never comes, so that nobody waits for its verdict."""
    return RuleEmitter(unit, rule, replace(frame.start_of(rule), watchers=()))


def _until_fail(steps: RuleEmitter, group: RuleGroup, write_rule: WriteRule) -> None:
    failed, watch = flag_at(steps.source, Status.FAIL)
    frame = steps.frame.watched_by(watch)
    write_rule(steps.unit, group.members[0], frame)
    for member in group.members[1:]:
        with steps.source.block(f"if {failed}"):
            skipped(steps.unit, member, frame).skip()
        with steps.source.block("else"):
            write_rule(steps.unit, member, frame)


@dataclass(frozen=True)
class _Trying:
    """The variables of an `until_pass` on one element. They hold a Trial's number."""

    source: SourceWriter
    ended: str
    tried: str
    error: str

    def watch_only_entry(self, _: Status, trial: Attempt) -> None:
        if trial in FINAL_ATTEMPTS:
            self.source.line(f"{self.ended} = {trial:d}  # {trial.name}")
        elif trial is Attempt.UNMET:
            self.source.line(f"{self.tried} = {trial:d}  # {trial.name}")
        elif trial is Attempt.NULL:
            self.source.line(f"{self.tried} = {self.tried} or {trial:d}  # {trial.name}")
        if trial is Attempt.ERROR:
            self.source.line(f"{self.error} = error")

    def try_alternative(self, unit: CompilationUnit, member: Rule, frame: Frame, write_rule: WriteRule) -> None:
        if member.has_entry and member.each is None:
            return write_rule(unit, member, replace(frame, watchers=(self.watch_only_entry,)))
        source, highest = self.source, self.source.variable("trial")

        def watch(_: Status, trial: Attempt) -> None:
            if trial:
                with source.block(f"if {highest} < {trial:d}"):
                    source.line(f"{highest} = {trial:d}  # {trial.name}")
                    if trial is Attempt.ERROR:
                        source.line(f"{self.error} = error")

        source.line(f"{highest} = 0")
        write_rule(unit, member, replace(frame, watchers=(watch,)))
        with source.block(f"if {highest} in {tuple(map(int, FINAL_ATTEMPTS))}"):
            source.line(f"{self.ended} = {highest}")
        with source.block("else"):
            return source.line(f"{self.tried} = max({self.tried}, {highest})")


def _until_pass(steps: RuleEmitter, group: RuleGroup, write_rule: WriteRule) -> None:
    source, unit = steps.source, steps.unit
    trying = _Trying(source, source.variable("ended"), source.variable("tried"), source.variable("error"))
    source.line(f"{trying.ended} = {trying.tried} = 0")
    trying.try_alternative(unit, group.members[0], steps.frame, write_rule)
    for member in group.members[1:]:
        with source.block(f"if not {trying.ended}"):
            trying.try_alternative(unit, member, steps.frame, write_rule)
        if unit.checks_unreadable:
            with source.block(f"elif {trying.ended} == {Attempt.UNAVAILABLE:d}"):
                skipped(unit, member, steps.frame).skip("unavailable")
        with source.block("else"):
            skipped(unit, member, steps.frame).skip()
    _own_entry(steps, group, trying)


def _own_entry(steps: RuleEmitter, group: RuleGroup, trying: _Trying) -> None:
    source = steps.source
    source.comment(f"{group.name}: the group's own entry")
    with source.block(f"if {trying.ended} == {Attempt.MET:d}"):
        steps.note(steps.plan(Status.PASS), Attempt.MET)
    with source.block(f"elif {trying.ended} == {Attempt.ERROR:d}"):
        steps.note_error(trying.error)
    if steps.unit.checks_unreadable:
        with source.block(f"elif {trying.ended}"):
            steps.skip_unavailable(with_members=False)
    with source.block(f"elif {trying.tried} == {Attempt.UNMET:d}"), steps.guarded(skips_members=False):
        steps.conclude(group.severity, attempt_of(group.severity), group.fix)
    with source.block(f"elif {trying.tried}"):
        steps.note_null()
    with source.block("else"):
        steps.note(steps.plan(Status.SKIP), Attempt.SKIPPED)


MOST_ROWS_IN_LINE = 32


def write_table(steps: RuleEmitter, table: DecisionTable) -> None:
    if len(table.rows) > MOST_ROWS_IN_LINE:
        return _indexed(steps, table)
    # A loop that runs once keeps the rows flat, where `elif` would nest them.
    with steps.source.block("while True"):
        for row in table.rows:
            with ExitStack() as blocks:
                for condition in row.conditions:
                    blocks.enter_context(steps.source.block(f"if {steps.value(condition.test).code}"))
                _row_in_line(steps, table, row)
                steps.source.line("break")
        steps.conclude(table.severity, attempt_of(table.severity), None)
        return steps.source.line("break")


def _row_in_line(steps: RuleEmitter, table: DecisionTable, row: TableRow) -> None:
    message, plan = steps.message(row.status), _row_entry(steps, row)
    if not row.then:
        return steps.note(plan, attempt_of(row.status), *message)
    writer = steps.source.refer(steps.unit.binding.row_writer(table, row), "row")
    entries = steps.source.refer(PartlyWrittenEntries(plan, steps.unit.budget), row.status)
    return _write_row(steps, [row], writer, entries, message)


def _indexed(steps: RuleEmitter, table: DecisionTable) -> None:
    source, index, values = steps.source, index_of(table), []
    for key in index.keys:
        # An error counts only if a row that reads this key is reached, which the index knows.
        values.append(source.variable("key"))
        with source.block("try"):
            source.line(f"{values[-1]} = {steps.value(key).code}")
        with source.block(f"except {source.refer(WorkLimitError)}"):
            source.line("raise")
        with source.block("except Exception as trouble"):
            source.line(f"{values[-1]} = trouble")
    source.line(f"hit = {source.refer(index, 'index')}.first_match({', '.join(values)})")
    with source.block("if hit is None"):
        steps.conclude(table.severity, attempt_of(table.severity), None)
    effects = source.refer(_Effects(steps, table), "effects")
    for status in dict.fromkeys(row.status for row in table.rows):
        with source.block(f"elif hit.status is {source.refer(status, status.lower())}"):
            message = steps.message(status)
            source.line(f"writer, row_entries = {effects}[hit.number]")
            _write_row(steps, [row for row in table.rows if row.status is status], "writer", "row_entries", message)


def _write_row(steps: RuleEmitter, rows: list[TableRow], writer: str, entries: str, message: list[str]) -> None:
    """For whichever of these rows matched. They have one status."""
    source, indexes, status = steps.source, steps.frame.indexes, rows[0].status
    source.line(f"changed, was = {writer}.write(row, {indexes})")
    steps.refresh_elements([write for row in rows for write in row.then])
    source.line(f"entries.append({entries}[changed, was is not None, {indexes}])")
    for detail in message:
        source.line(f"details.append({detail})")
    with source.block("if was is not None"):
        source.line("details.append(was)")
    steps.tell(status, attempt_of(status))


def _row_entry(steps: RuleEmitter, row: TableRow) -> EntryPlan:
    plan = steps.plan(row.status, row=row.number, changes=tuple(write.path for write in row.then))
    has_message = steps.rule.message is not None and row.status is not Status.PASS
    return replace(plan, details=("message",)) if has_message else plan


class _Effects(dict[int, tuple[TableRowWriter, PartlyWrittenEntries]]):
    """What a row writes and notes, by its number. Each is made when its row first matches."""

    def __init__(self, steps: RuleEmitter, table: DecisionTable) -> None:
        self._steps, self._table = steps, table

    def __missing__(self, number: int) -> tuple[TableRowWriter, PartlyWrittenEntries]:
        unit, row = self._steps.unit, self._table.rows[number - 1]
        entries = PartlyWrittenEntries(_row_entry(self._steps, row), unit.budget)
        self[number] = unit.binding.row_writer(self._table, row), entries
        return self[number]
