"""Runs a rule set's tests, and reports failures and coverage as text or JUnit XML."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import count
from pathlib import Path
from xml.etree import ElementTree

from rulestream.codecs.debezium import OPS
from rulestream.codecs.messages import PlainMessage
from rulestream.engine.engine import Engine
from rulestream.expr.operators import same
from rulestream.expr.paths import Place, format_field, parse_place, value_at
from rulestream.expr.times import EPOCH
from rulestream.expr.values import EvaluationError, Row, UnavailableError, Value, to_json
from rulestream.formatting import did_you_mean
from rulestream.results.result import RANK, Result, ResultEntry, Status
from rulestream.rules.outcome import OutcomeEntry
from rulestream.rules.ruleset import RuleSet
from rulestream.rules.tree import DecisionTable, Rule, RuleGroup, SchemaRule, SimpleRule
from rulestream.state.store import MemoryStore
from rulestream.tools.places import shown
from rulestream.tools.suites import CaseModel, ExpectedEntry, RecordModel, RuleTestSuite


class RuleCoverage:
    def __init__(self, ruleset: RuleSet) -> None:
        self._ruleset = ruleset
        self._statuses: defaultdict[str, set[Status]] = defaultdict(set)
        self._rows: set[tuple[str, int | None]] = set()

    def add(self, entries: Iterable[OutcomeEntry]) -> None:
        """An error says nothing about whether the rule can tell good from bad."""
        for entry in entries:
            if "error" not in entry.details:
                self._statuses[entry.rule].add(entry.status)
                self._rows.add((entry.rule, entry.row))

    @property
    def never_passed(self) -> list[str]:
        return [rule.name for rule in self._ruleset.rules if _can_pass(rule) and not self._saw(rule, Status.PASS)]

    @property
    def never_failed(self) -> list[str]:
        return [rule.name for rule in self._ruleset.rules if _can_fail(rule) and not self._saw(rule, rule.severity)]

    @property
    def never_matched(self) -> list[str]:
        tables = [rule for rule in self._ruleset.rules if isinstance(rule, DecisionTable)]
        rows = [(table.name, row.number) for table in tables for row in table.rows]
        return [f"{name} row {number}" for name, number in rows if (name, number) not in self._rows]

    def lines(self) -> Iterator[str]:
        lists = {"seen to pass": self.never_passed, "seen to fail": self.never_failed, "matched": self.never_matched}
        return (f"never {what}: {', '.join(names)}" for what, names in lists.items() if names)

    def _saw(self, rule: Rule, status: Status) -> bool:
        return status in self._statuses[rule.name]


def _can_pass(rule: Rule) -> bool:
    """A table is judged by its rows."""
    if isinstance(rule, SimpleRule):
        return rule.test is None or getattr(rule.test.tree, "value", None) is not False
    return isinstance(rule, RuleGroup | SchemaRule) and rule.has_entry


def _can_fail(rule: Rule) -> bool:
    """A group of alternatives is judged by each of them."""
    has_test = isinstance(rule, SchemaRule) or (isinstance(rule, SimpleRule) and rule.test is not None)
    return has_test and rule.severity is not Status.PASS


def differences(case: CaseModel, row: Row, result: Result) -> Iterator[str]:
    """How what became of a record differs from what its test expects."""
    counted = [entry for entry in result.entries if entry.counted]
    if case.status and case.status != result.status:
        yield f"status: expected {case.status}, got {result.status}"
        if result.status is not Status.PASS:
            yield from (
                f"  from {entry.rule}: {_describe(entry)}" for entry in counted if entry.status is result.status
            )
    errors = [entry for entry in result.entries if entry.error is not None and (entry.counted or entry.shadow)]
    for name, expected in case.results.items():
        own = [entry for entry in result.entries if f"{entry.rule}/".startswith(f"{name}/")]
        own = [entry for entry in own if entry.rule == name] or own
        if any(one.error for one in (expected if isinstance(expected, list) else [expected])):
            errors = [entry for entry in errors if not f"{name}/".startswith(f"{entry.rule}/") and entry not in own]
        yield from _entry_differences(name, expected, own)
    # A rule that breaks fails too, and a test that expects FAIL would pass for the wrong reason.
    yield from (f"{entry.rule}: unexpected error at {entry.path}: {entry.error}" for entry in errors)
    for text, expected in case.fields.items():
        yield from _value_differences(parse_place(text), expected, row)


def _entry_differences(
    name: str, expected: ExpectedEntry | list[ExpectedEntry], own: list[ResultEntry]
) -> Iterator[str]:
    if not own and expected:
        yield f"{name}: expected an entry, got none"
    elif not isinstance(expected, list):
        candidates = [entry for entry in own if expected.path in (None, entry.path)] or own
        worst = max(candidates, key=lambda entry: RANK[entry.status])
        if not _agrees(expected, worst):
            yield f"{name}: expected {_describe(expected)}, got {_describe(worst)}"
    elif len(expected) != len(own):
        yield f"{name}: expected {len(expected)} entries, got {len(own)}: {'; '.join(map(_describe, own))}"
    else:
        for one, entry in zip(expected, own, strict=True):
            yield from _entry_differences(name, one, [entry])


def _agrees(expected: ExpectedEntry, entry: ResultEntry) -> bool:
    return all(
        expected in (entry.error or "") if key == "error" else expected == getattr(entry, key)
        for key, expected in expected.model_dump(exclude_none=True).items()
    )


def _describe(entry: ResultEntry | ExpectedEntry) -> str:
    parts = {"row": entry.row, "reason": entry.reason, "message": entry.message, "error": entry.error}
    extras = ", ".join(f"{key} {to_json(part)}" for key, part in parts.items() if part is not None)
    return " ".join(filter(None, [entry.status, entry.path and f"at {entry.path}", extras and f"with {extras}"]))


def _value_differences(place: Place, expected: Value, row: Row) -> Iterator[str]:
    """Goes into objects and lists, so as to name the very member that differs."""
    found, holder = value_at(row, place), value_at(row, place[:-1])
    if type(expected) is dict and type(found) is dict:
        for name in expected | found:
            yield from _value_differences((*place, name), expected.get(name), row)
    elif type(expected) is list and type(found) is list and len(expected) == len(found):
        for index, member in enumerate(expected):
            yield from _value_differences((*place, index), member, row)
    elif not _is_same(expected, found):
        is_missing = place and type(holder) is dict and place[-1] not in holder
        got = f"no such field{did_you_mean(str(place[-1]), holder)}" if is_missing else shown(found)
        yield f"{format_field(place)}: expected {shown(expected)}, got {got}"


def _is_same(expected: Value, found: Value) -> bool:
    try:
        return to_json(expected) == to_json(found) or same(expected, found)
    except (EvaluationError, UnavailableError):
        return False


_LETTERS = {op: letter for letter, op in OPS.items()}


@dataclass(frozen=True)
class CaseReport:
    name: str
    line: int
    differences: list[str]
    """Empty if it passed."""


@dataclass(frozen=True)
class SuiteReport:
    file: Path
    cases: list[CaseReport]
    coverage: RuleCoverage

    @property
    def failures(self) -> list[CaseReport]:
        return [case for case in self.cases if case.differences]


def run_suite(suite: RuleTestSuite) -> SuiteReport:
    engine, coverage = Engine(suite.ruleset, trace=True), RuleCoverage(suite.ruleset)
    reports = []
    for case, node in zip(suite.model.tests, suite.document.root["tests"].value, strict=True):
        engine.now = case.now or suite.model.now
        reports.append(CaseReport(case.name, node.line, _run(case, engine, coverage)))
    return SuiteReport(suite.document.path, reports, coverage)


def _run(case: CaseModel, engine: Engine, coverage: RuleCoverage) -> list[str]:
    engine.state = MemoryStore()
    *earlier, processed = engine.process([*map(_message_of, case.earlier, count()), _message_of(case)])
    if failed := next((each for each in earlier if each.error), None):
        return [f"earlier record {earlier.index(failed) + 1}: {failed.error}"]
    outcome, trace = processed.outcome, processed.trace
    if not (outcome and trace):
        return [str(processed.error or "no rules run on this record: it is a delete or a metadata event")]
    coverage.add(outcome.entries)
    ruleset = trace.program.ruleset
    return list(differences(case, trace.output_row, outcome.result(trace.details, ruleset.name, ruleset.version)))


def _message_of(case: RecordModel, position: int | None = None) -> PlainMessage:
    """As Kafka would bring it in JSON, so that `types` and Debezium's placeholder work as they do in a pipeline."""
    origin = case.origin
    source = {"db": origin.database, "schema": origin.schema_, "table": origin.table}
    op = case.op or ("update" if case.before is not None else "insert" if any(source.values()) else None)
    before, after = (case.record, None) if op == "delete" else (case.before, case.record)
    value = {"op": _LETTERS[op], "before": before, "after": after, "source": source} if op else case.record
    key = {"schema": None, "payload": case.key}  # in Connect's wrapper, a key of any kind stays what it is
    return PlainMessage(
        to_json(value).encode(),
        to_json(key).encode(),
        [(name, None if text is None else text.encode()) for name, text in (case.headers or {}).items()],
        case.topic,
        case.timestamp and (case.timestamp - EPOCH) // timedelta(milliseconds=1),
        origin.partition,
        position if origin.offset is None else origin.offset,
    )


def junit_xml(reports: Sequence[SuiteReport]) -> bytes:
    root = ElementTree.Element("testsuites", _counts(reports))
    for report in reports:
        file = _legal(report.file.as_posix())
        suite = ElementTree.SubElement(root, "testsuite", _counts([report]), name=file)
        for case in report.cases:
            about = {"name": _legal(case.name), "classname": file, "file": file, "line": str(case.line)}
            element = ElementTree.SubElement(suite, "testcase", about)
            if lines := list(map(_legal, case.differences)):
                ElementTree.SubElement(element, "failure", message=lines[0]).text = "\n".join(lines)
        ElementTree.SubElement(suite, "system-out").text = "\n".join(report.coverage.lines())
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _counts(reports: Sequence[SuiteReport]) -> dict[str, str]:
    tests, failures = sum(len(each.cases) for each in reports), sum(len(each.failures) for each in reports)
    return {"tests": str(tests), "failures": str(failures), "errors": "0"}


def _legal(text: str) -> str:
    """XML has no way to spell most control characters."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
