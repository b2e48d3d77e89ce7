"""Runs a rule set by walking its tree. Slow and plain: it is what compiled rules are tested against."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from rulestream.expr.context import Context, as_arrived
from rulestream.expr.evaluator import Evaluator
from rulestream.expr.limits import SHORT_LIST, limited_text, spend
from rulestream.expr.operators import truth
from rulestream.expr.paths import EACH, Path, Place, format_field, format_path, parent_of, value_at, with_indexes
from rulestream.expr.syntax import CHANGE, INDEXES, MESSAGE_NAMES, NOW, Expression
from rulestream.expr.times import clock
from rulestream.expr.values import MASK, Row, UnavailableError, Value
from rulestream.results.result import RANK, Status
from rulestream.rules.effects import (
    FINAL_ATTEMPTS,
    SAME,
    UNAVAILABLE_PART,
    Attempt,
    attempt_of,
    describe_error,
    element_steps,
    message_of,
    not_iterable,
)
from rulestream.rules.outcome import OutcomeEntry
from rulestream.rules.plan import Binding
from rulestream.rules.ruleset import RuleSet
from rulestream.rules.tree import DecisionTable, Rule, RuleGroup, SimpleRule, Write

Indexes = tuple[int, ...]


class Verdict(NamedTuple):
    """What the group around a rule learns of one of its entries."""

    status: Status
    trial: Attempt
    error: str | None = None


@dataclass(frozen=True)
class RuleSite:
    """One rule on one element."""

    rule: Rule
    indexes: Indexes
    path: Path | None = None
    """For the entry, where that is not the rule's own."""


class Interpreter:
    """One record's way through a rule set."""

    def __init__(self, ruleset: RuleSet, binding: Binding, row: Row, context: Context) -> None:
        self.entries: list[OutcomeEntry] = []
        self.details: list[str] = []
        self._ruleset = ruleset
        self._binding = binding
        self._row = row
        self.interpreter = Evaluator()
        self._names = {name: getattr(context, name[1:]) for name in MESSAGE_NAMES}
        self._names |= {"_root": row, NOW: context.now or clock(), CHANGE: as_arrived(row, context)}

    def stages(self) -> None:
        stopped, flag = "", Status.PASS
        for stage in self._ruleset.stages:
            for rule in stage.rules:
                verdicts = self._pass_over(rule, (), stopped) if stopped else self._rule(rule, ())
                flag = max([flag, *(verdict.status for verdict in verdicts)], key=RANK.__getitem__)
            if not stopped and stage.stop_on is not None and RANK[flag] >= RANK[stage.stop_on]:
                stopped = f"the run stopped on {flag} after the stage {stage.name}".rstrip()

    def skipping(self, rule: Rule, why: str) -> None:
        """For a subclass to watch: the next entries of this rule and its members are skips."""

    def noted(self, at: RuleSite, entry: OutcomeEntry, details: list[str]) -> None:
        """For a subclass to watch: a rule has ended, and made its writes."""

    def evaluate(self, expression: Expression, at: RuleSite) -> Value:
        element = at.rule.element
        names = self._names | {
            "_item": value_at(self._row, with_indexes(element, at.indexes)),
            "_parent": value_at(self._row, with_indexes(parent_of(element), at.indexes)) if element else None,
            "_index": at.indexes[-1] if element else None,
            INDEXES: at.indexes,
        }
        return self.interpreter.evaluate(expression, names)

    def _rule(self, rule: Rule, outer: Indexes) -> list[Verdict]:
        if rule.each is None:
            return self._on_element(RuleSite(rule, outer))
        indexes = () if rule.each.from_root else outer
        verdicts = list(self._each(rule, indexes, len(rule.element) - len(rule.each.steps)))
        return verdicts or self._pass_over(rule, outer, f"{format_field(rule.element)} has no elements")

    def _each(self, rule: Rule, indexes: Indexes, depth: int) -> Iterator[Verdict]:
        if depth == len(rule.element):
            yield from self._on_element(RuleSite(rule, indexes))
            return
        value, is_array = value_at(self._row, with_indexes(rule.element[:depth], indexes)), rule.element[depth] is EACH
        if type(value) is (list if is_array else dict):
            if is_array and (indexes or len(value) > SHORT_LIST):
                spend(len(value) * element_steps(rule))
            for inner in [(*indexes, index) for index in range(len(value))] if is_array else [indexes]:
                yield from self._each(rule, inner, depth + 1)
        elif value is not None:
            at = RuleSite(rule, indexes, rule.element[:depth])
            try:
                yield self._error(
                    at, str(not_iterable(value, rule.element[:depth], "an array" if is_array else "an object"))
                )
            except UnavailableError:
                yield from self._skip_on_element(rule, indexes, "unavailable")

    def _on_element(self, at: RuleSite) -> list[Verdict]:
        rule = at.rule
        try:
            if rule.when and truth(self.evaluate(rule.when, at)) is not True:
                self.skipping(rule, f"the when of {rule.name} is not true")
                return self._skip_on_element(rule, at.indexes)
            if isinstance(rule, RuleGroup):
                return self._group(rule, at)
            return [self._check(rule, at) if isinstance(rule, SimpleRule) else self._table(at)]
        except UnavailableError:
            return self._unavailable(at)
        except Exception as trouble:
            return [self._error(at, describe_error(trouble, self._ruleset.redactor.masks_errors_of(rule)))]

    def _check(self, rule: SimpleRule, at: RuleSite) -> Verdict:
        valid = truth(self.evaluate(rule.test, at)) if rule.test else True
        if valid is None and not rule.null_fails:
            return self._note(at, Status.SKIP, Attempt.NULL, reason="null")
        if not valid:
            trial = Attempt.UNMET if rule.is_alternative else attempt_of(rule.severity)
            return self._note(
                at, rule.severity, trial, **self._message(at, rule.severity), **self._write(rule.fix, at) or {}
            )
        written = self._write(rule.set, at)
        if written is None and rule.test is None:
            return self._note(at, Status.SKIP, Attempt.NULL, reason="null")
        return self._note(at, Status.PASS, Attempt.MET, **written or {})

    def _table(self, at: RuleSite) -> Verdict:
        table = at.rule
        assert isinstance(table, DecisionTable)
        for row in table.rows:
            if all(self.evaluate(condition.test, at) for condition in row.conditions):
                found = self._message(at, row.status)
                changed, was = self._binding.row_writer(table, row).write(self._row, at.indexes)
                changes = [write.path for position, write in enumerate(row.then) if changed >> position & 1]
                return self._note(
                    at, row.status, attempt_of(row.status), row=row.number, changes=changes, was=was, **found
                )
        return self._note(at, table.severity, attempt_of(table.severity), **self._message(at, table.severity))

    def _group(self, group: RuleGroup, at: RuleSite) -> list[Verdict]:
        if group.mode == "until_pass":
            return self._until_pass(group, at)
        verdicts: list[Verdict] = []
        for member in group.members:
            stopped = group.mode == "until_fail" and any(verdict.status is Status.FAIL for verdict in verdicts)
            if stopped:
                verdicts += self._pass_over(member, at.indexes, f"an earlier member of {group.name} failed")
            else:
                verdicts += self._rule(member, at.indexes)
        return verdicts

    def _until_pass(self, group: RuleGroup, at: RuleSite) -> list[Verdict]:
        best = Verdict(Status.SKIP, Attempt.SKIPPED)
        for member in group.members:
            if best.trial in FINAL_ATTEMPTS:
                ending = "was met" if best.trial is Attempt.MET else "could not be worked out"
                self.skipping(member, f"an earlier alternative {ending}")
                self._skip(member, at.indexes, "unavailable" if best.trial is Attempt.UNAVAILABLE else None)
            else:
                verdict = max(self._rule(member, at.indexes), key=lambda verdict: verdict.trial)
                best = verdict if verdict.trial in FINAL_ATTEMPTS or verdict.trial > best.trial else best
        try:
            return [self._own_entry(group, at, best)]
        except UnavailableError:
            return [
                self._note(at, Status.SKIP, Attempt.UNAVAILABLE, reason="unavailable", changes=self._hold_places(at))
            ]

    def _own_entry(self, group: RuleGroup, at: RuleSite, best: Verdict) -> Verdict:
        match best.trial:
            case Attempt.MET:
                return self._note(at, Status.PASS, Attempt.MET)
            case Attempt.ERROR:
                return self._error(at, str(best.error))
            case Attempt.UNAVAILABLE:
                raise UnavailableError
            case Attempt.UNMET:
                found = self._message(at, group.severity) | (self._write(group.fix, at) or {})
                return self._note(at, group.severity, attempt_of(group.severity), **found)
        return self._note(at, Status.SKIP, best.trial, reason="null" if best.trial is Attempt.NULL else None)

    def _message(self, at: RuleSite, status: Status) -> dict[str, Any]:
        if at.rule.message is None or status is Status.PASS:
            return {}
        return {"message": message_of([self._message_part(part, at) for part in at.rule.message])}

    def _message_part(self, part: str | Expression, at: RuleSite) -> str:
        if isinstance(part, str):
            return part
        try:
            return MASK if self._ruleset.redactor.taints(part) else limited_text(self.evaluate(part, at))
        except UnavailableError:
            return UNAVAILABLE_PART

    def _write(self, write: Write | None, at: RuleSite) -> dict[str, Any] | None:
        """What the write adds to the entry; None if its value was worked out as null."""
        if write is None:
            return {}
        if (value := self.evaluate(write.value, at)) is None:
            return None
        written = self._binding.targets[write.path].write(self._row, at.indexes, value)
        return (
            {} if written is SAME else {"changes": [write.path], "was": written if isinstance(written, str) else None}
        )

    def _unavailable(self, at: RuleSite) -> list[Verdict]:
        changes = self._hold_places(at)
        verdicts = self._skip_on_element(at.rule, at.indexes, "unavailable")
        self.entries[-1] = replace(self.entries[-1], changes=_places(changes, at.indexes))
        return verdicts

    def _hold_places(self, at: RuleSite) -> list[Path]:
        return [
            target.path for target in self._binding.text_targets(at.rule) if target.hold_place(self._row, at.indexes)
        ]

    def _pass_over(self, rule: Rule, outer: Indexes, why: str) -> list[Verdict]:
        self.skipping(rule, why)
        return self._skip(rule, outer)

    def _skip(self, rule: Rule, outer: Indexes, reason: str | None = None) -> list[Verdict]:
        return self._skip_on_element(rule, () if rule.each and rule.each.from_root else outer, reason)

    def _skip_on_element(self, rule: Rule, indexes: Indexes, reason: str | None = None) -> list[Verdict]:
        for member in rule.members if isinstance(rule, RuleGroup) else ():
            self._skip(member, indexes, reason)
        if rule.has_entry:
            self._note(RuleSite(rule, indexes), Status.SKIP, Attempt.SKIPPED, reason=reason)
        return [Verdict(Status.SKIP, Attempt.UNAVAILABLE if reason else Attempt.SKIPPED)]

    def _error(self, at: RuleSite, error: str) -> Verdict:
        return self._note(at, at.rule.error_status, Attempt.ERROR, error=error)

    def _note(self, at: RuleSite, status: Status, trial: Attempt, **found: Any) -> Verdict:
        details: Any = tuple(name for name in ("message", "error", "was") if found.get(name) is not None)
        path = format_path(with_indexes(at.rule.path if at.path is None else at.path, at.indexes))
        changes = _places(found.get("changes", ()), at.indexes)
        self.entries.append(
            OutcomeEntry(
                at.rule.name, path, status, at.rule.counted, found.get("reason"), found.get("row"), details, changes
            )
        )
        self.details += [found[name] for name in details]
        self.noted(at, self.entries[-1], [found[name] for name in details])
        return Verdict(status, trial, found.get("error"))


def _places(paths: Sequence[Path], indexes: Indexes) -> tuple[Place, ...]:
    return tuple(with_indexes(path, indexes) for path in paths)
