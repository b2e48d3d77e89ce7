"""Code for one rule: its `each`, its `when`, and then the plain rule, the table or the group."""

from contextlib import ExitStack, nullcontext
from dataclasses import replace

from rulestream.expr.limits import SHORT_LIST, spend
from rulestream.expr.operands import Operand
from rulestream.expr.paths import EACH
from rulestream.expr.values import Kind, UnavailableError
from rulestream.results.result import Status
from rulestream.rules.compiler.frame import Frame, Loop
from rulestream.rules.compiler.groups import write_group
from rulestream.rules.compiler.steps import Steps, Unit
from rulestream.rules.compiler.tables import write_table
from rulestream.rules.tree import Check, Group, Rule, Table
from rulestream.rules.verdicts import Trial, not_passable, trial_of, turn_steps


def write_rule(unit: Unit, rule: Rule, outer: Frame) -> None:
    steps = Steps(unit, rule, outer.start_of(rule))
    unit.source.comment(f"{rule.name} ({rule.origin.source.file.name}:{rule.origin.line})")
    if rule.each is None:
        return _on_element(steps)
    before = unit.source.variable("noted")
    unit.source.line(f"{before} = len(entries)")
    parent = steps.frame.loops[-1].parent if steps.frame.loops else steps.frame.item
    _each(steps, len(rule.element) - len(rule.each.steps), steps.frame.item, parent)
    with unit.source.block(f"if len(entries) == {before}"):
        return steps.skip()


def _each(steps: Steps, depth: int, value: Operand, parent: Operand) -> None:
    """Goes on from `value`, which stands at the first `depth` steps of the element's path."""
    source, element = steps.source, steps.rule.element
    if depth == len(element):
        return _on_element(steps)
    is_array = element[depth] is EACH
    if value.kind is Kind.OBJECT and not is_array:
        return _each(steps, depth + 1, _field(steps, value, str(element[depth])), value)
    with source.block(f"if type({value.code}) is {'list' if is_array else 'dict'}"):
        if is_array:
            loop = Loop(element[: depth + 1], value.code, source.variable("i"), source.variable("item"), parent)
            is_nested = steps.frame.loops or steps.frame.outer_loops
            with nullcontext() if is_nested else source.block(f"if len({loop.array}) > {SHORT_LIST}"):
                source.line(f"{source.refer(spend)}(len({loop.array}) * {turn_steps(steps.rule)})")
            with source.block(f"for {loop.index}, {loop.item} in enumerate({loop.array})"):
                inner = replace(steps, frame=replace(steps.frame, loops=(*steps.frame.loops, loop)))
                _each(inner, depth + 1, Operand(loop.item), parent)
        else:
            _each(steps, depth + 1, _field(steps, value, str(element[depth])), value)
    with source.block(f"elif {value.code} is not None"):
        needed = "an array" if is_array else "an object"
        with source.block("try"):
            text = (
                f"str({source.refer(not_passable)}({value.code}, {source.refer(element[:depth], 'path')}, {needed!r}))"
            )
            steps.note_error(text, path=element[:depth])
        with source.block(f"except {source.refer(UnavailableError)}"):
            return steps.skip("unavailable")


def _field(steps: Steps, holder: Operand, name: str) -> Operand:
    variable = steps.source.variable(name)
    steps.source.line(f"{variable} = {holder.code}.get({steps.source.constant(name)})")
    return Operand(variable)


def _on_element(steps: Steps) -> None:
    rule, source = steps.rule, steps.source
    with ExitStack() as blocks:
        if rule.when:
            with steps.guarded():
                applies = steps.condition(rule.when)
            blocks.enter_context(source.block("else"))
            with source.block(f"if not {applies.code}"):
                steps.skip()
            blocks.enter_context(source.block("else"))
        if isinstance(rule, Group):
            write_group(steps, rule, write_rule)
        elif isinstance(rule, Table):
            with steps.guarded():
                write_table(steps, rule)
        elif isinstance(rule, Check):
            with steps.guarded():
                _check(steps, rule)


def _check(steps: Steps, rule: Check) -> None:
    if rule.test is None:
        return steps.conclude(Status.PASS, Trial.MET, rule.set, on_null=steps.note_null)
    valid = steps.condition(rule.test)
    with steps.source.block(f"if {valid.code}"):
        steps.conclude(Status.PASS, Trial.MET, rule.set)
    if valid.nullable and not rule.null_fails:
        with steps.source.block(f"elif {valid.code} is None"):
            steps.note_null()
    with steps.source.block("else"):
        return steps.conclude(rule.severity, Trial.UNMET if rule.is_alternative else trial_of(rule.severity), rule.fix)
