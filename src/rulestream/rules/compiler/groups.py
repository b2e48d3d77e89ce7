"""Code for groups. A group keeps its state in variables, which its members' branches set."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

from rulestream.expr.source import SourceWriter
from rulestream.results.result import RANK, Status
from rulestream.rules.compiler.frame import Frame, Watcher
from rulestream.rules.compiler.steps import Steps, Unit
from rulestream.rules.tree import Group, Rule
from rulestream.rules.verdicts import ENDS_TRYING, Trial, trial_of

WriteRule: TypeAlias = Callable[[Unit, Rule, Frame], None]


def write_group(steps: Steps, group: Group, write_rule: WriteRule) -> None:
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

    def watch(status: Status, _: Trial) -> None:
        if RANK[status] >= RANK[level]:
            source.line(f"{reached} = True")

    return reached, watch


def skipped(unit: Unit, rule: Rule, frame: Frame) -> Steps:
    """For a rule whose turn never comes, so that nobody waits for its verdict."""
    return Steps(unit, rule, replace(frame.start_of(rule), watchers=()))


def _until_fail(steps: Steps, group: Group, write_rule: WriteRule) -> None:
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

    def watch_only_entry(self, _: Status, trial: Trial) -> None:
        if trial in ENDS_TRYING:
            self.source.line(f"{self.ended} = {trial:d}  # {trial.name}")
        elif trial is Trial.UNMET:
            self.source.line(f"{self.tried} = {trial:d}  # {trial.name}")
        elif trial is Trial.NULL:
            self.source.line(f"{self.tried} = {self.tried} or {trial:d}  # {trial.name}")
        if trial is Trial.ERROR:
            self.source.line(f"{self.error} = error")

    def try_alternative(self, unit: Unit, member: Rule, frame: Frame, write_rule: WriteRule) -> None:
        if member.has_entry and member.each is None:
            return write_rule(unit, member, replace(frame, watchers=(self.watch_only_entry,)))
        source, highest = self.source, self.source.variable("trial")

        def watch(_: Status, trial: Trial) -> None:
            if trial:
                with source.block(f"if {highest} < {trial:d}"):
                    source.line(f"{highest} = {trial:d}  # {trial.name}")
                    if trial is Trial.ERROR:
                        source.line(f"{self.error} = error")

        source.line(f"{highest} = 0")
        write_rule(unit, member, replace(frame, watchers=(watch,)))
        with source.block(f"if {highest} in {tuple(map(int, ENDS_TRYING))}"):
            source.line(f"{self.ended} = {highest}")
        with source.block("else"):
            return source.line(f"{self.tried} = max({self.tried}, {highest})")


def _until_pass(steps: Steps, group: Group, write_rule: WriteRule) -> None:
    source, unit = steps.source, steps.unit
    trying = _Trying(source, source.variable("ended"), source.variable("tried"), source.variable("error"))
    source.line(f"{trying.ended} = {trying.tried} = 0")
    trying.try_alternative(unit, group.members[0], steps.frame, write_rule)
    for member in group.members[1:]:
        with source.block(f"if not {trying.ended}"):
            trying.try_alternative(unit, member, steps.frame, write_rule)
        if unit.meets_opaque:
            with source.block(f"elif {trying.ended} == {Trial.UNAVAILABLE:d}"):
                skipped(unit, member, steps.frame).skip("unavailable")
        with source.block("else"):
            skipped(unit, member, steps.frame).skip()
    _own_entry(steps, group, trying)


def _own_entry(steps: Steps, group: Group, trying: _Trying) -> None:
    source = steps.source
    source.comment(f"{group.name}: the group's own entry")
    with source.block(f"if {trying.ended} == {Trial.MET:d}"):
        steps.note(steps.plan(Status.PASS), Trial.MET)
    with source.block(f"elif {trying.ended} == {Trial.ERROR:d}"):
        steps.note_error(trying.error)
    if steps.unit.meets_opaque:
        with source.block(f"elif {trying.ended}"):
            steps.skip_unavailable(with_members=False)
    with source.block(f"elif {trying.tried} == {Trial.UNMET:d}"), steps.guarded(skips_members=False):
        steps.conclude(group.severity, trial_of(group.severity), group.fix)
    with source.block(f"elif {trying.tried}"):
        steps.note_null()
    with source.block("else"):
        steps.note(steps.plan(Status.SKIP), Trial.SKIPPED)
