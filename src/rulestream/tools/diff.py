"""What a change to a rule set does to records: which statuses and values change."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from rulestream.codecs.messages import Message, count_of, location_of
from rulestream.engine.engine import Engine, Processed
from rulestream.errors import SetupError
from rulestream.expr.paths import Place, format_field, parse_place, path_of, value_at, with_indexes
from rulestream.expr.values import Row, to_json
from rulestream.results.redactor import Redactor
from rulestream.rules.outcome import Outcome
from rulestream.rules.protection import ENTRY_NAME
from rulestream.rules.ruleset import RuleSet
from rulestream.tools.places import is_one_place, shown_at, shown_steps

FORMAT = 1
ABSENT = "none"
"""The status of an entry that only the other rule set gives."""

_EXAMPLES = 3
_FIELDS_SHOWN = 4


@dataclass
class RuleChanges:
    transitions: Counter[str] = field(default_factory=Counter)
    """Records, by how one of the rule's entries changed."""
    values: int = 0
    """Records in which the value that it writes changes."""
    examples: dict[str, list[str]] = field(default_factory=dict)
    """A few for each transition, and for `value`."""


@dataclass
class DiffReport:
    """Holds no sensitive value."""

    records: int = 0
    """That rules ran on."""
    changed: int = 0
    """Whose status or data differ."""
    changed_data: int = 0
    transitions: Counter[str] = field(default_factory=Counter)
    rules: defaultdict[str, RuleChanges] = field(default_factory=lambda: defaultdict(RuleChanges))
    skipped: int = 0
    """Deletes, tombstones and metadata events."""
    unreadable: int = 0
    first_problem: str | None = None

    def as_dict(self) -> dict[str, Any]:
        counts = {name: getattr(self, name) for name in ("records", "changed", "changed_data", "skipped", "unreadable")}
        rules = {name: vars(changes) for name, changes in self.rules.items()}
        return {"format": FORMAT, **counts, "transitions": self.transitions, "rules": rules}

    def lines(self) -> Iterator[str]:
        for name, changes in self.rules.items():
            yield name
            counts = changes.transitions.most_common()
            for what, count in [*counts, ("value", changes.values)] if changes.values else counts:
                yield f"  {what}: {count}"
                yield from (f"      {example}" for example in changes.examples.get(what, ()))
        share = f" ({self.changed / self.records:.2%})" if self.records else ""
        parts = [f"{count} {transition}" for transition, count in self.transitions.most_common()]
        if self.changed_data:
            parts.append(f"{self.changed_data} with other data")
        if self.rules:
            yield ""
        yield f"{self.changed} of {self.records} records change{share}" + (f": {', '.join(parts)}" if parts else "")


class _Run(NamedTuple):
    input_row: Row
    row: Row
    outcome: Outcome


class RuleSetDiff:
    def __init__(self, old: RuleSet, new: RuleSet) -> None:
        self.rulesets = old, new
        self._found = DiffReport()
        self._rules = {rule.name: rule for rule in (*old.rules, *new.rules)}
        self._redactor = Redactor.for_rules(old.sensitive | new.sensitive, [*old.rules, *new.rules])
        self._changed_entries = lru_cache(1000)(_changed_entries)

    def add(self, engines: Sequence[Engine], batches: Iterable[Iterable[Message]]) -> None:
        """Takes a tracing engine for the old and for the new rule set, and the same records for each."""
        for old, new in zip(*map(Engine.process, engines, batches), strict=True):
            if error := old.error or new.error:
                self._found.unreadable += count_of(new.message)
                self._found.first_problem = self._found.first_problem or f"{location_of(new.message)}: {error}"
            elif (old_run := _run_of(old)) and (new_run := _run_of(new)):
                self._add_record(location_of(new.message), old_run, new_run)
            else:
                self._found.skipped += 1

    def difference(self) -> DiffReport:
        """Raises SetupError if there was no record, since a gate on none would always be open."""
        if not self._found.records:
            problem = self._found.first_problem
            raise SetupError("there is no record to compare the rule sets on" + (f"; {problem}" if problem else ""))
        return self._found

    def _add_record(self, location: str, old: _Run, new: _Run) -> None:
        found = self._found
        for (rule, transition), path in self._changed_entries(old.outcome, new.outcome).items():
            found.rules[rule].transitions[transition] += 1
            if self._wants_example(rule, transition):
                found.rules[rule].examples[transition].append(f"{location}  {self._inputs(rule, path, new.input_row)}")
        differs = self._add_values(location, old, new)
        if flag_differs := old.outcome.status is not new.outcome.status:
            found.transitions[f"{old.outcome.status}->{new.outcome.status}"] += 1
        found.records += 1
        found.changed_data += differs
        found.changed += differs or flag_differs

    def _add_values(self, record: str, old: _Run, new: _Run) -> bool:
        """A changed value is attributed to the last rule that wrote it."""
        places = [
            place
            for place in dict.fromkeys((*old.outcome.changes, *new.outcome.changes))
            if to_json(value_at(old.row, place)) != to_json(value_at(new.row, place))
        ]
        entries = [*old.outcome.entries, *new.outcome.entries] if places else []
        writers = {place: entry.rule for entry in entries for place in entry.changes}
        for rule, place in {writers.get(place, ENTRY_NAME): place for place in reversed(places)}.items():
            self._found.rules[rule].values += 1
            if self._wants_example(rule, "value"):
                was, now = (shown_at(place, value_at(run.row, place), self._redactor) for run in (old, new))
                element = self._rules[rule].element if rule in self._rules else ()
                name = format_field(shown_steps(place, element, self._redactor))
                self._found.rules[rule].examples["value"].append(f"{record}  {name}: {was} -> {now}")
        return bool(places)

    def _wants_example(self, rule: str, what: str) -> bool:
        return len(self._found.rules[rule].examples.setdefault(what, [])) < _EXAMPLES

    def _inputs(self, name: str, path: str, row: Row) -> str:
        """The fields that the rule reads, as the record brought them."""
        if not (rule := self._rules.get(name)):
            return path  # an error of `protect`
        own = parse_place(path)
        indexes = [step for step in own if isinstance(step, int)]
        read = [found.location.path for found in rule.reads if found.location.origin == "_root"]
        shared = path_of(own)[: len(rule.element)]
        places: list[Place] = [
            own,
            *(with_indexes(one, indexes if one[: len(shared)] == shared else ()) for one in read),
        ]
        shown = [place for place in dict.fromkeys(places) if place and is_one_place(place)][:_FIELDS_SHOWN]
        return ", ".join(
            f"{format_field(place)} = {shown_at(place, value_at(row, place), self._redactor)}" for place in shown
        )


def _run_of(processed: Processed) -> _Run | None:
    trace, outcome = processed.trace, processed.outcome
    return _Run(trace.input_row, trace.output_row, outcome) if trace and outcome else None


def _changed_entries(old: Outcome, new: Outcome) -> dict[tuple[str, str], str]:
    """For each rule and transition, the first path that shows it. A skip on one side only is no change."""
    before, after = ({(entry.rule, entry.path): entry.status for entry in one.entries} for one in (old, new))
    found: dict[tuple[str, str], str] = {}
    for rule, path in after | before:
        was, now = before.get((rule, path), ABSENT), after.get((rule, path), ABSENT)
        if was != now and {was, now} != {ABSENT, "SKIP"}:
            found.setdefault((rule, f"{was}->{now}"), path)
    return found
