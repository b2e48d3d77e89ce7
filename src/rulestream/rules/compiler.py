"""Compiles a plan to one Python function, `apply(row, context)`, which returns the entries and their details.

This module emits the control flow: stages, `each`, `when`, groups and decision tables. `emitter` emits what a single
rule does. `rulestream explain --source` prints the result.

For a rule set with state the function is a generator. At the start of each stage that has state it yields the values of
that state's clauses, and expects the answers in `context.state` when it is resumed.
"""

from collections.abc import Callable
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from rulestream.errors import SetupError
from rulestream.expr.codegen import Operand, SourceWriter
from rulestream.expr.context import Context, as_arrived
from rulestream.expr.limits import SHORT_LIST, WorkLimitError, spend
from rulestream.expr.paths import DESCENT, EACH, MEMBERS
from rulestream.expr.syntax import CHANGE, NOW
from rulestream.expr.times import clock
from rulestream.expr.values import Kind, Row, UnavailableError
from rulestream.results.result import RANK, Status
from rulestream.rules.conformance import SchemaCheck, report
from rulestream.rules.effects import (
    FINAL_ATTEMPTS,
    Attempt,
    LinkedPlan,
    TableRowWriter,
    attempt_of,
    attempt_of_false_test,
    describe_each_error,
    element_steps,
    unreadable_input,
)
from rulestream.rules.emitter import (
    CompilationUnit,
    EachLoop,
    Frame,
    Listener,
    RuleEmitter,
    WriteEntryCache,
)
from rulestream.rules.outcome import EntryTemplate
from rulestream.rules.table_index import index_of
from rulestream.rules.tree import DecisionTable, Rule, RuleGroup, SchemaRule, SimpleRule, Stage, TableRow
from rulestream.rules.wildcards import holders, ignore_in_filter, keys_of

Apply: TypeAlias = Callable[[Row, Context], Any]

_MAX_INLINE_ROWS = 32


def compile_plan(linked: LinkedPlan, *, checks_unreadable: bool = False) -> Apply:
    try:
        source = generate_source(linked, checks_unreadable=checks_unreadable)
        apply: Apply = source.function("apply", f"<rule set {linked.plan.name}>")
    except (SyntaxError, RecursionError, MemoryError) as error:
        if isinstance(error, SyntaxError) and "too many" not in error.msg:
            raise
        problem = "arrays, groups and expressions are nested too deeply in one rule; split it into several"
        raise SetupError(f"{linked.plan.file}: {problem}") from None
    return apply


def generate_source(linked: LinkedPlan, *, checks_unreadable: bool = False) -> SourceWriter:
    unit = CompilationUnit(linked, checks_unreadable)
    source = unit.source
    with source.block("def apply(row, context)"):
        source.line("entries, details = [], []")
        if NOW in linked.plan.names:
            source.line(f"now = context.now or {source.refer(clock)}()")
        if CHANGE in linked.plan.names:
            source.line(f"change = {source.refer(as_arrived)}(row, context)")
        _stages(unit)
        source.line("return entries, details")
    return source


def _stages(unit: CompilationUnit) -> None:
    source, stages = unit.source, unit.linked.plan.stages
    levels = dict.fromkeys(stage.stop_on for stage in stages[:-1] if stage.stop_on)
    flags = {level: _flag_at(source, level) for level in levels}
    frame, may_have_stopped = Frame(listeners=tuple(listen for _, listen in flags.values())), False
    for stage in stages:
        source.comment(f"Stage {stage.name}")
        if may_have_stopped:
            with source.block("if stopped"):
                for rule in stage.rules:
                    _skipped(unit, rule, frame).skip()
        with source.block("else") if may_have_stopped else nullcontext():
            if stage.state:
                _state_inputs(unit, stage)
            for rule in stage.rules:
                _rule(unit, rule, frame)
            if stage.stop_on in flags:
                source.line(f"stopped = {flags[stage.stop_on][0]}")
                may_have_stopped = True


def _state_inputs(unit: CompilationUnit, stage: Stage) -> None:
    source, emitter, inputs = unit.source, RuleEmitter(unit, stage.rules[0], Frame()), []
    for spec in stage.state:
        inputs.append(variables := [source.variable(clause.key) for clause in spec.clauses])
        for variable, clause in zip(variables, spec.clauses, strict=True):
            with source.block("try"):
                source.line(f"{variable} = {emitter.value(clause.expression).code}")
            with source.block("except Exception as exception"):
                about = f"{clause.key!r}, {spec.name!r}, {clause.expression in unit.linked.plan.masked_parts}"
                source.line(f"{variable} = {source.refer(unreadable_input)}(exception, {about})")
    source.line("yield " + "".join(f"[{', '.join(variables)}], " for variables in inputs))


def _rule(unit: CompilationUnit, rule: Rule, outer: Frame) -> None:
    emitter = RuleEmitter(unit, rule, outer.start_of(rule))
    unit.source.comment(f"{rule.name} ({rule.origin.source.file.name}:{rule.origin.line})")
    if rule.each is None:
        return _on_element(emitter)
    before = unit.source.variable("entries_before")
    unit.source.line(f"{before} = len(entries)")
    parent = emitter.frame.loops[-1].parent if emitter.frame.loops else emitter.frame.item
    _each(emitter, len(rule.element) - len(rule.each.steps), emitter.frame.item, parent)
    with unit.source.block(f"if len(entries) == {before}"):
        return emitter.skip()


def _each(emitter: RuleEmitter, depth: int, value: Operand, parent: Operand) -> None:
    """Descends from `value`, which is at the first `depth` steps of the element's path."""
    source, element = emitter.source, emitter.rule.element
    if depth == len(element):
        return _on_element(emitter)
    step = element[depth]
    is_array = step is EACH
    if value.kind is Kind.OBJECT and isinstance(step, str):
        return _each(emitter, depth + 1, _field(emitter, value, step), value)
    expected = "in (dict, list)" if step in (MEMBERS, DESCENT) else "is list" if is_array else "is dict"
    with source.block(f"if type({value.code}) {expected}"):
        if isinstance(step, str):
            _each(emitter, depth + 1, _field(emitter, value, step), value)
        elif step is DESCENT:
            _descendants(emitter, depth, value)
        else:
            _elements(emitter, depth, value, parent)
    with source.block(f"elif {value.code} is not None"):
        with source.block("try"):
            arguments = f"{value.code}, {source.refer(element[:depth], 'path')}, {is_array}"
            emitter.append_error(f"{source.refer(describe_each_error)}({arguments})", path=element[:depth])
        with source.block(f"except {source.refer(UnavailableError)}"):
            return emitter.skip("unavailable")


def _elements(emitter: RuleEmitter, depth: int, value: Operand, parent: Operand) -> None:
    """The loop of a `[*]`, a `.*` or a filter."""
    source, rule, index = emitter.source, emitter.rule, emitter.source.variable("i")
    loop = EachLoop(rule.element[: depth + 1], index, source.variable("item"), parent, index, value.code)
    is_array = rule.element[depth] is EACH
    always_counts = emitter.frame.loops or emitter.frame.outer_loops or not is_array
    with nullcontext() if always_counts else source.block(f"if len({value.code}) > {SHORT_LIST}"):
        source.line(f"{source.refer(spend)}(len({value.code}) * {element_steps(rule)})")
    pairs = f"{index}, {loop.item} in enumerate" if is_array else f"{index} in {source.refer(keys_of)}"
    with source.block(f"for {pairs}({value.code})"):
        if not is_array:
            source.line(f"{loop.item} = {value.code}[{index}]")
        inner = _within(emitter, loop)
        if rule.each and (condition := rule.each.filters.get(depth + 1)):
            with source.block("try"), source.block(f"if not {inner.condition(condition).code}"):
                source.line("continue")
            with source.block("except Exception as exception"):
                source.line(f"{source.refer(ignore_in_filter)}(exception)")
                source.line("continue")
        _each(inner, depth + 1, Operand(loop.item), parent)


def _descendants(emitter: RuleEmitter, depth: int, value: Operand) -> None:
    """The loop of a `..`, with the step after it."""
    source, element = emitter.source, emitter.rule.element
    step, steps, holder = element[depth + 1], source.variable("steps"), Operand(source.variable("holder"))
    search = f"{source.refer(holders)}({value.code}, {source.refer(step, 'step')})"
    with source.block(f"for {steps}, {holder.code} in {search}"):
        source.line(f"{source.refer(spend)}({element_steps(emitter.rule)})")
        if isinstance(step, str):
            item = _field(emitter, holder, step)
            loop = EachLoop(element[: depth + 2], steps, item.code, holder, source.constant(step), holder.code)
            _each(_within(emitter, loop), depth + 2, item, holder)
        else:
            loop = EachLoop(element[: depth + 1], steps, holder.code, holder, steps, None)
            _elements(_within(emitter, loop), depth + 1, holder, holder)


def _within(emitter: RuleEmitter, loop: EachLoop) -> RuleEmitter:
    return replace(emitter, frame=replace(emitter.frame, loops=(*emitter.frame.loops, loop)))


def _field(emitter: RuleEmitter, holder: Operand, name: str) -> Operand:
    variable = emitter.source.variable(name)
    emitter.source.line(f"{variable} = {holder.code}.get({emitter.source.constant(name)})")
    return Operand(variable)


def _on_element(emitter: RuleEmitter) -> None:
    rule, source = emitter.rule, emitter.source
    with ExitStack() as blocks:
        if rule.when:
            with emitter.catching_errors():
                applies = emitter.condition(rule.when)
            blocks.enter_context(source.block("else"))
            with source.block(f"if not {applies.code}"):
                emitter.skip()
            blocks.enter_context(source.block("else"))
        if isinstance(rule, RuleGroup):
            _group(emitter, rule)
        elif isinstance(rule, DecisionTable):
            with emitter.catching_errors():
                _table(emitter, rule)
        elif isinstance(rule, SimpleRule):
            with emitter.catching_errors():
                _simple_rule(emitter, rule)
        elif isinstance(rule, SchemaRule):
            with emitter.catching_errors():
                _schema_rule(emitter, rule)


def _simple_rule(emitter: RuleEmitter, rule: SimpleRule) -> None:
    if rule.test is None:
        return emitter.finish(Status.PASS, Attempt.MET, rule.set, on_null=emitter.append_null)
    valid = emitter.condition(rule.test)
    with emitter.source.block(f"if {valid.code}"):
        emitter.finish(Status.PASS, Attempt.MET, rule.set)
    if valid.nullable and not rule.null_fails:
        with emitter.source.block(f"elif {valid.code} is None"):
            emitter.append_null()
    with emitter.source.block("else"):
        return emitter.finish(rule.severity, attempt_of_false_test(rule), rule.fix)


def _schema_rule(emitter: RuleEmitter, rule: SchemaRule) -> None:
    source, value = emitter.source, emitter.value(rule.subject)
    check = source.refer(SchemaCheck(rule, emitter.unit.linked.plan), "schema")
    source.line(f"findings = {check}.findings({value.code}, context, {emitter.frame.indexes})")
    with source.block("if findings"):
        arguments = ["findings", "entries", "details", *emitter.message(rule.severity)]
        source.line(f"{source.refer(report)}({', '.join(arguments)})")
        emitter.notify(rule.severity, attempt_of_false_test(rule))
    with source.block("elif findings is None"):
        emitter.append_null()
    with source.block("else"):
        emitter.finish(Status.PASS, Attempt.MET, None)
    if emitter.unit.checks_unreadable:
        with source.block("if findings is not None"):
            source.line(f"entries += {check}.unchecked({value.code})")


def _group(emitter: RuleEmitter, group: RuleGroup) -> None:
    """A group keeps its state in variables, which the branches of its members set."""
    if group.mode == "until_pass":
        _until_pass(emitter, group)
    elif group.mode == "until_fail":
        _until_fail(emitter, group)
    else:
        for member in group.members:
            _rule(emitter.unit, member, emitter.frame)


def _flag_at(source: SourceWriter, level: Status) -> tuple[str, Listener]:
    """A variable that becomes true once a rule's status reaches the level."""
    reached = source.variable(f"reached_{level.lower()}")
    source.line(f"{reached} = False")

    def listen(status: Status, _: Attempt) -> None:
        if RANK[status] >= RANK[level]:
            source.line(f"{reached} = True")

    return reached, listen


def _skipped(unit: CompilationUnit, rule: Rule, frame: Frame) -> RuleEmitter:
    """For a rule that is not reached, so no listener needs its result."""
    return RuleEmitter(unit, rule, replace(frame.start_of(rule), listeners=()))


def _until_fail(emitter: RuleEmitter, group: RuleGroup) -> None:
    failed, listen = _flag_at(emitter.source, Status.FAIL)
    frame = emitter.frame.with_listener(listen)
    _rule(emitter.unit, group.members[0], frame)
    for member in group.members[1:]:
        with emitter.source.block(f"if {failed}"):
            _skipped(emitter.unit, member, frame).skip()
        with emitter.source.block("else"):
            _rule(emitter.unit, member, frame)


@dataclass(frozen=True)
class _Alternatives:
    """The variables of an `until_pass` on one element. `ended` and `tried` hold the number of an Attempt."""

    source: SourceWriter
    ended: str
    tried: str
    error: str

    def listen_to_only_entry(self, _: Status, attempt: Attempt) -> None:
        if attempt in FINAL_ATTEMPTS:
            self.source.line(f"{self.ended} = {attempt:d}  # {attempt.name}")
        elif attempt is Attempt.UNMET:
            self.source.line(f"{self.tried} = {attempt:d}  # {attempt.name}")
        elif attempt is Attempt.NULL:
            self.source.line(f"{self.tried} = {self.tried} or {attempt:d}  # {attempt.name}")
        if attempt is Attempt.ERROR:
            self.source.line(f"{self.error} = error")

    def try_alternative(self, unit: CompilationUnit, member: Rule, frame: Frame) -> None:
        if member.has_entry and member.each is None:
            return _rule(unit, member, replace(frame, listeners=(self.listen_to_only_entry,)))
        source, highest = self.source, self.source.variable("attempt")

        def listen(_: Status, attempt: Attempt) -> None:
            if attempt:
                with source.block(f"if {highest} < {attempt:d}"):
                    source.line(f"{highest} = {attempt:d}  # {attempt.name}")
                    if attempt is Attempt.ERROR:
                        source.line(f"{self.error} = error")

        source.line(f"{highest} = 0")
        _rule(unit, member, replace(frame, listeners=(listen,)))
        with source.block(f"if {highest} in {tuple(map(int, FINAL_ATTEMPTS))}"):
            source.line(f"{self.ended} = {highest}")
        with source.block("else"):
            return source.line(f"{self.tried} = max({self.tried}, {highest})")


def _until_pass(emitter: RuleEmitter, group: RuleGroup) -> None:
    source, unit = emitter.source, emitter.unit
    state = _Alternatives(source, source.variable("ended"), source.variable("tried"), source.variable("error"))
    source.line(f"{state.ended} = {state.tried} = 0")
    state.try_alternative(unit, group.members[0], emitter.frame)
    for member in group.members[1:]:
        with source.block(f"if not {state.ended}"):
            state.try_alternative(unit, member, emitter.frame)
        if unit.checks_unreadable:
            with source.block(f"elif {state.ended} == {Attempt.UNAVAILABLE:d}"):
                _skipped(unit, member, emitter.frame).skip("unavailable")
        with source.block("else"):
            _skipped(unit, member, emitter.frame).skip()
    _own_entry(emitter, group, state)


def _own_entry(emitter: RuleEmitter, group: RuleGroup, state: _Alternatives) -> None:
    source = emitter.source
    source.comment(f"{group.name}: the group's own entry")
    with source.block(f"if {state.ended} == {Attempt.MET:d}"):
        emitter.append(emitter.template(Status.PASS), Attempt.MET)
    with source.block(f"elif {state.ended} == {Attempt.ERROR:d}"):
        emitter.append_error(state.error)
    if emitter.unit.checks_unreadable:
        with source.block(f"elif {state.ended}"):
            emitter.skip_unavailable(with_members=False)
    with source.block(f"elif {state.tried} == {Attempt.UNMET:d}"), emitter.catching_errors(skips_members=False):
        emitter.finish(group.severity, attempt_of(group.severity), group.fix)
    with source.block(f"elif {state.tried}"):
        emitter.append_null()
    with source.block("else"):
        emitter.append(emitter.template(Status.SKIP), Attempt.SKIPPED)


def _table(emitter: RuleEmitter, table: DecisionTable) -> None:
    """A short table tries its rows inline. A long one stays data, and is searched through an index."""
    if len(table.rows) > _MAX_INLINE_ROWS:
        return _indexed_table(emitter, table)
    # A loop that runs once keeps the rows flat, where `elif` would nest them.
    with emitter.source.block("while True"):
        for row in table.rows:
            with ExitStack() as blocks:
                for condition in row.conditions:
                    blocks.enter_context(emitter.source.block(f"if {emitter.value(condition.test).code}"))
                _inline_row(emitter, table, row)
                emitter.source.line("break")
        emitter.finish(table.severity, attempt_of(table.severity), None)
        return emitter.source.line("break")


def _inline_row(emitter: RuleEmitter, table: DecisionTable, row: TableRow) -> None:
    message, template = emitter.message(row.status), _row_entry(emitter, row)
    if not row.then:
        return emitter.append(template, attempt_of(row.status), *message)
    writer = emitter.source.refer(emitter.unit.linked.row_writer(table, row), "row")
    entries = emitter.source.refer(WriteEntryCache(template, emitter.unit.cache_limit), row.status)
    return _write_row(emitter, [row], writer, entries, message)


def _indexed_table(emitter: RuleEmitter, table: DecisionTable) -> None:
    source, index, values = emitter.source, index_of(table), []
    for key in index.keys:
        # An error counts only if a row that reads this key is reached, which the index knows.
        values.append(source.variable("key"))
        with source.block("try"):
            source.line(f"{values[-1]} = {emitter.value(key).code}")
        with source.block(f"except {source.refer(WorkLimitError)}"):
            source.line("raise")
        with source.block("except Exception as exception"):
            source.line(f"{values[-1]} = exception")
    source.line(f"hit = {source.refer(index, 'index')}.first_match({', '.join(values)})")
    with source.block("if hit is None"):
        emitter.finish(table.severity, attempt_of(table.severity), None)
    effects = source.refer(_RowEffects(emitter, table), "effects")
    for status in dict.fromkeys(row.status for row in table.rows):
        with source.block(f"elif hit.status is {source.refer(status, status.lower())}"):
            message = emitter.message(status)
            source.line(f"writer, row_entries = {effects}[hit.number]")
            _write_row(emitter, [row for row in table.rows if row.status is status], "writer", "row_entries", message)


def _write_row(emitter: RuleEmitter, rows: list[TableRow], writer: str, entries: str, message: list[str]) -> None:
    """For whichever of these rows matched. They have one status."""
    source, indexes, status = emitter.source, emitter.frame.indexes, rows[0].status
    source.line(f"changed, was = {writer}.write(row, {indexes})")
    emitter.refresh_elements([write for row in rows for write in row.then])
    source.line(f"entries.append({entries}[changed, was is not None, {indexes}])")
    for detail in message:
        source.line(f"details.append({detail})")
    with source.block("if was is not None"):
        source.line("details.append(was)")
    emitter.notify(status, attempt_of(status))


def _row_entry(emitter: RuleEmitter, row: TableRow) -> EntryTemplate:
    template = emitter.template(row.status, row=row.number, changes=tuple(write.path for write in row.then))
    has_message = emitter.rule.message is not None and row.status is not Status.PASS
    return replace(template, details=("message",)) if has_message else template


class _RowEffects(dict[int, tuple[TableRowWriter, WriteEntryCache]]):
    """The writer and the entries of each row, by its number. Each is made when its row first matches."""

    def __init__(self, emitter: RuleEmitter, table: DecisionTable) -> None:
        self._emitter, self._table = emitter, table

    def __missing__(self, number: int) -> tuple[TableRowWriter, WriteEntryCache]:
        unit, row = self._emitter.unit, self._table.rows[number - 1]
        entries = WriteEntryCache(_row_entry(self._emitter, row), unit.cache_limit)
        self[number] = unit.linked.row_writer(self._table, row), entries
        return self[number]
