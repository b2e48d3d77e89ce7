"""Runs a plan by walking its rules. It is the slow, simple reference for compiled code, and what `explain` traces."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from rulestream.expr.context import Context
from rulestream.expr.evaluator import Evaluator, record_names
from rulestream.expr.expression import Expression
from rulestream.expr.limits import SHORT_LIST, limited_text, spend
from rulestream.expr.operators import truth
from rulestream.expr.paths import DESCENT, EACH, MEMBERS, Index, Path, format_field, parent_of, value_at, with_indexes
from rulestream.expr.syntax import INDEXES
from rulestream.expr.values import MASK, Row, UnavailableError, Value
from rulestream.results.result import RANK, Status
from rulestream.rules.conformance import SchemaCheck, report
from rulestream.rules.effects import (
    FINAL_ATTEMPTS,
    SAME,
    UNAVAILABLE_PART,
    Attempt,
    LinkedPlan,
    attempt_of,
    attempt_of_false_test,
    describe_each_error,
    describe_error,
    element_steps,
    join_message,
    scalar_text,
    unreadable_input,
)
from rulestream.rules.outcome import Detail, EntryTemplate, OutcomeEntry
from rulestream.rules.tree import DecisionTable, Rule, RuleGroup, SchemaRule, SimpleRule, StateSpec, Write, walk
from rulestream.rules.wildcards import holders, ignore_in_filter, keys_of

Indexes = tuple[Index, ...]

_DETAILS: tuple[Detail, ...] = ("message", "error", "was")


class _Ending(NamedTuple):
    """What the group around a rule learns of one of its entries."""

    status: Status
    attempt: Attempt
    error: str | None = None


@dataclass(frozen=True)
class RuleSite:
    """One rule on one element."""

    rule: Rule
    indexes: Indexes
    path: Path | None = None
    """The entry's path, if it is not the rule's own."""


class Interpreter:
    """Runs the rules on one record."""

    def __init__(self, linked: LinkedPlan, row: Row, context: Context) -> None:
        self.entries: list[OutcomeEntry] = []
        self.details: list[str] = []
        self.evaluator = Evaluator()
        self._linked = linked
        self._plan = linked.plan
        self._row, self._context = row, context
        self._names = record_names(row, context, linked.lookups)

    def run(self) -> None:
        """If the rule set has state, the context must hold its answers already."""
        for _ in self.run_in_stages():
            pass

    def run_in_stages(self) -> Iterator[list[list[Value]]]:
        """Yields where compiled code does."""
        stopped, status = "", Status.PASS
        for stage in self._plan.stages:
            if stage.state and not stopped:
                yield [self.state_inputs(rule, spec) for rule in walk(stage.rules) for spec in rule.state]
            for rule in stage.rules:
                endings = self._skip_because(rule, (), stopped) if stopped else self._rule(rule, ())
                status = max([status, *(ending.status for ending in endings)], key=RANK.__getitem__)
            if not stopped and stage.stop_on is not None and RANK[status] >= RANK[stage.stop_on]:
                stopped = f"the run stopped on {status} after the stage {stage.name}".rstrip()

    def state_inputs(self, rule: Rule, spec: StateSpec) -> list[Value]:
        site, values = RuleSite(replace(rule, element=()), ()), []
        for clause in spec.clauses:
            try:
                values.append(self.evaluate(clause.expression, site))
            except Exception as error:
                masked = clause.expression in self._plan.masked_parts
                values.append(unreadable_input(error, clause.key, spec.name, masked))
        return values

    def on_skip(self, rule: Rule, why: str) -> None:
        """A hook for subclasses: the next entries of this rule and its members are skips."""

    def on_entry(self, site: RuleSite, entry: OutcomeEntry, details: list[str]) -> None:
        """A hook for subclasses: a rule has ended, and made its writes."""

    def evaluate(self, expression: Expression, site: RuleSite) -> Value:
        element = expression.scope.element
        place = with_indexes(element, site.indexes)
        names = self._names | {
            "_item": value_at(self._row, place),
            "_parent": value_at(self._row, with_indexes(parent_of(element), site.indexes)) if element else None,
            "_index": place[-1] if element else None,
            INDEXES: site.indexes,
        }
        return self.evaluator.evaluate(expression, names)

    def _rule(self, rule: Rule, outer: Indexes) -> list[_Ending]:
        endings = self._on_elements(rule, outer)
        return [_Ending(Status.SKIP, Attempt.SKIPPED)] if rule.is_outermost_shadow else endings

    def _on_elements(self, rule: Rule, outer: Indexes) -> list[_Ending]:
        if rule.each is None:
            return self._on_element(RuleSite(rule, outer))
        indexes = () if rule.each.from_root else outer
        endings = list(self._each(rule, indexes, len(rule.element) - len(rule.each.steps)))
        return endings or self._skip_because(rule, outer, f"{format_field(rule.element)} has no elements")

    def _each(self, rule: Rule, indexes: Indexes, depth: int) -> Iterator[_Ending]:
        if not self._is_selected(rule, indexes, depth):
            return
        if depth == len(rule.element):
            yield from self._on_element(RuleSite(rule, indexes))
            return
        value, step = value_at(self._row, with_indexes(rule.element[:depth], indexes)), rule.element[depth]
        is_array = step is EACH
        if step is DESCENT and type(value) in (dict, list):
            for place, _ in holders(value, rule.element[depth + 1]):
                spend(element_steps(rule))
                yield from self._each(rule, (*indexes, place), depth + 1)
        elif type(value) is (list if is_array else dict) or (step is MEMBERS and type(value) is list):
            if step is MEMBERS or (is_array and (indexes or len(value) > SHORT_LIST)):
                spend(len(value) * element_steps(rule))
            for inner in [indexes] if isinstance(step, str) else [(*indexes, key) for key in keys_of(value)]:
                yield from self._each(rule, inner, depth + 1)
        elif value is not None:
            site = RuleSite(rule, indexes, rule.element[:depth])
            try:
                yield self._error(site, describe_each_error(value, rule.element[:depth], is_array))
            except UnavailableError:
                yield from self._skip_on_element(rule, indexes, "unavailable")

    def _is_selected(self, rule: Rule, indexes: Indexes, depth: int) -> bool:
        condition = rule.each.filters.get(depth) if rule.each else None
        try:
            return condition is None or truth(self.evaluate(condition, RuleSite(rule, indexes))) is True
        except Exception as error:
            ignore_in_filter(error)
            return False

    def _on_element(self, site: RuleSite) -> list[_Ending]:
        rule = site.rule
        try:
            if rule.when and truth(self.evaluate(rule.when, site)) is not True:
                self.on_skip(rule, f"the when of {rule.name} is not true")
                return self._skip_on_element(rule, site.indexes)
            if isinstance(rule, RuleGroup):
                return self._group(rule, site)
            if isinstance(rule, SchemaRule):
                return [self._schema_rule(rule, site)]
            return [self._simple_rule(rule, site) if isinstance(rule, SimpleRule) else self._table(site)]
        except UnavailableError:
            return self._unavailable(site)
        except Exception as error:
            return [self._error(site, describe_error(error, rule in self._plan.masked_errors))]

    def _simple_rule(self, rule: SimpleRule, site: RuleSite) -> _Ending:
        valid = truth(self.evaluate(rule.test, site)) if rule.test else True
        if valid is None and not rule.null_fails:
            return self._append(site, Status.SKIP, Attempt.NULL, reason="null")
        if not valid:
            return self._violation(site, attempt_of_false_test(rule), rule.fix)
        written = self._write(rule.set, site)
        if written is None and rule.test is None:
            return self._append(site, Status.SKIP, Attempt.NULL, reason="null")
        return self._append(site, Status.PASS, Attempt.MET, **written or {})

    def _schema_rule(self, rule: SchemaRule, site: RuleSite) -> _Ending:
        check, value = SchemaCheck(rule, self._plan), self.evaluate(rule.subject, site)
        if (findings := check.findings(value, self._context, site.indexes)) is None:
            return self._append(site, Status.SKIP, Attempt.NULL, reason="null")
        entries: list[OutcomeEntry] = []
        details: list[str] = []
        if findings:
            report(findings, entries, details, **self._message(site, rule.severity))
            ending = _Ending(rule.severity, attempt_of_false_test(rule))
        else:
            ending = self._append(site, Status.PASS, Attempt.MET)
        self.details += details
        for number, entry in enumerate(entries + check.unchecked(value)):
            self.entries.append(entry)
            self.on_entry(site, entry, details[number : number + 1])
        return ending

    def _table(self, site: RuleSite) -> _Ending:
        table = site.rule
        assert isinstance(table, DecisionTable)
        for row in table.rows:
            if all(self.evaluate(condition.test, site) for condition in row.conditions):
                fields = self._message(site, row.status)
                changed, was = self._linked.row_writer(table, row).write(self._row, site.indexes)
                changes = [write.path for position, write in enumerate(row.then) if changed >> position & 1]
                return self._append(
                    site, row.status, attempt_of(row.status), row=row.number, changes=changes, was=was, **fields
                )
        return self._violation(site, attempt_of(table.severity), None)

    def _group(self, group: RuleGroup, site: RuleSite) -> list[_Ending]:
        if group.mode == "until_pass":
            return self._until_pass(group, site)
        endings: list[_Ending] = []
        for member in group.members:
            stopped = group.mode == "until_fail" and any(ending.status is Status.FAIL for ending in endings)
            if stopped:
                endings += self._skip_because(member, site.indexes, f"an earlier member of {group.name} failed")
            else:
                endings += self._rule(member, site.indexes)
        return endings

    def _until_pass(self, group: RuleGroup, site: RuleSite) -> list[_Ending]:
        best = _Ending(Status.SKIP, Attempt.SKIPPED)
        for member in group.members:
            if best.attempt in FINAL_ATTEMPTS:
                how = "was met" if best.attempt is Attempt.MET else "could not be evaluated"
                self.on_skip(member, f"an earlier alternative {how}")
                self._skip(member, site.indexes, "unavailable" if best.attempt is Attempt.UNAVAILABLE else None)
            else:
                ending = max(self._rule(member, site.indexes), key=lambda ending: ending.attempt)
                best = ending if ending.attempt in FINAL_ATTEMPTS or ending.attempt > best.attempt else best
        try:
            return [self._own_entry(group, site, best)]
        except UnavailableError:
            changes = self._write_placeholders(site)
            return [self._append(site, Status.SKIP, Attempt.UNAVAILABLE, reason="unavailable", changes=changes)]

    def _own_entry(self, group: RuleGroup, site: RuleSite, best: _Ending) -> _Ending:
        match best.attempt:
            case Attempt.MET:
                return self._append(site, Status.PASS, Attempt.MET)
            case Attempt.ERROR:
                return self._error(site, str(best.error))
            case Attempt.UNAVAILABLE:
                raise UnavailableError
            case Attempt.UNMET:
                return self._violation(site, attempt_of(group.severity), group.fix)
        return self._append(site, Status.SKIP, best.attempt, reason="null" if best.attempt is Attempt.NULL else None)

    def _violation(self, site: RuleSite, attempt: Attempt, fix: Write | None) -> _Ending:
        """The message is evaluated first, so that it shows the value before the fix."""
        fields = self._message(site, site.rule.severity) | (self._write(fix, site) or {})
        return self._append(site, site.rule.severity, attempt, **fields)

    def _message(self, site: RuleSite, status: Status) -> dict[str, Any]:
        if site.rule.message is None or status is Status.PASS:
            return {}
        return {"message": join_message([self._message_part(part, site) for part in site.rule.message])}

    def _message_part(self, part: str | Expression, site: RuleSite) -> str:
        if isinstance(part, str):
            return part
        try:
            show = scalar_text if part in self._plan.masked_containers else limited_text
            return MASK if part in self._plan.masked_parts else show(self.evaluate(part, site))
        except UnavailableError:
            return UNAVAILABLE_PART

    def _write(self, write: Write | None, site: RuleSite) -> dict[str, Any] | None:
        """What the write adds to the entry; None if its value evaluates to null."""
        if write is None:
            return {}
        if (value := self.evaluate(write.value, site)) is None:
            return None
        if site.rule.is_shadow:
            return {}
        written = self._linked.writers[write.path].write(self._row, site.indexes, value)
        if written is SAME:
            return {}
        return {"changes": [write.path], "was": written if isinstance(written, str) else None}

    def _unavailable(self, site: RuleSite) -> list[_Ending]:
        changes = self._write_placeholders(site)
        endings = self._skip_on_element(site.rule, site.indexes, "unavailable")
        self.entries[-1] = replace(
            self.entries[-1], changes=tuple(with_indexes(path, site.indexes) for path in changes)
        )
        return endings

    def _write_placeholders(self, site: RuleSite) -> list[Path]:
        return [
            writer.path
            for writer in self._linked.placeholder_writers(site.rule)
            if writer.write_placeholder(self._row, site.indexes)
        ]

    def _skip_because(self, rule: Rule, outer: Indexes, why: str) -> list[_Ending]:
        self.on_skip(rule, why)
        return self._skip(rule, outer)

    def _skip(self, rule: Rule, outer: Indexes, reason: str | None = None) -> list[_Ending]:
        return self._skip_on_element(rule, () if rule.each and rule.each.from_root else outer, reason)

    def _skip_on_element(self, rule: Rule, indexes: Indexes, reason: str | None = None) -> list[_Ending]:
        for member in rule.members if isinstance(rule, RuleGroup) else ():
            self._skip(member, indexes, reason)
        if rule.has_entry:
            self._append(RuleSite(rule, indexes), Status.SKIP, Attempt.SKIPPED, reason=reason)
        return [_Ending(Status.SKIP, Attempt.UNAVAILABLE if reason else Attempt.SKIPPED)]

    def _error(self, site: RuleSite, error: str) -> _Ending:
        return self._append(site, site.rule.error_status, Attempt.ERROR, error=error)

    def _append(self, site: RuleSite, status: Status, attempt: Attempt, **fields: Any) -> _Ending:
        """`fields` may have the entry's `reason`, `row` and `changes`, and its texts `message`, `error` and `was`."""
        texts = {name: text for name in _DETAILS if (text := fields.pop(name, None)) is not None}
        path = site.rule.path if site.path is None else site.path
        fields |= {"details": tuple(texts), "sensitive": self._plan.sensitive}
        template = EntryTemplate.of(site.rule, status, path=path, **fields)
        self.entries.append(template.at(site.indexes))
        self.details += texts.values()
        self.on_entry(site, self.entries[-1], list(texts.values()))
        return _Ending(status, attempt, texts.get("error"))
