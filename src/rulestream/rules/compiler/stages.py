"""Code for the whole rule set: `apply(row, context)`, which gives the entries and their details."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import TypeAlias

from rulestream.errors import SetupError
from rulestream.expr.context import Context, as_arrived
from rulestream.expr.source import SourceWriter
from rulestream.expr.syntax import CHANGE, NOW
from rulestream.expr.times import clock
from rulestream.expr.values import Row
from rulestream.rules.compiler.frame import Frame
from rulestream.rules.compiler.groups import flag_at, skipped
from rulestream.rules.compiler.rules import write_rule
from rulestream.rules.compiler.steps import Unit
from rulestream.rules.outcome import Entry

Apply: TypeAlias = Callable[[Row, Context], tuple[list[Entry], list[str]]]


def compile_unit(unit: Unit) -> Apply:
    try:
        apply: Apply = write_function(unit).function("apply", f"<rule set {unit.ruleset.name}>")
    except (SyntaxError, RecursionError, MemoryError) as error:
        if isinstance(error, SyntaxError) and "too many" not in error.msg:
            raise
        problem = "arrays, groups and expressions are nested too deeply in one rule; split it into several"
        raise SetupError(f"{unit.ruleset.files[0]}: {problem}") from None
    return apply


def write_function(unit: Unit) -> SourceWriter:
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


def _stages(unit: Unit) -> None:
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
