"""Runs a rule set's tests, and reports failures and coverage as text or JUnit XML."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias
from xml.etree import ElementTree

from rulestream.codecs.debezium import OPS
from rulestream.errors import BadRecordError
from rulestream.expr.operators import same
from rulestream.expr.paths import Place, format_field, parse_place, value_at
from rulestream.expr.values import EvaluationError, Row, UnavailableError, Value, to_json
from rulestream.formatting import did_you_mean
from rulestream.results.result import RANK, Status
from rulestream.rules.outcome import OutcomeEntry
from rulestream.rules.ruleset import RuleSet
from rulestream.rules.tree import DecisionTable, Rule, RuleGroup, SimpleRule
from rulestream.tools.places import shown
from rulestream.tools.records import Raw, Workbench
from rulestream.tools.suites import CaseModel, ExpectedEntry, RuleTestSuite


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
    return isinstance(rule, RuleGroup) and rule.has_entry


def _can_fail(rule: Rule) -> bool:
    """A group of alternatives is judged by each of them."""
    return isinstance(rule, SimpleRule) and rule.test is not None and rule.severity is not Status.PASS


Result: TypeAlias = dict[str, Any]
"""An entry of `results`."""


def differences(case: CaseModel, row: Row, status: Status, results: Sequence[Result]) -> Iterator[str]:
    if case.status and case.status != status:
        yield f"status: expected {case.status}, got {status}"
        culprits = [result for result in results if result["status"] == status and result.get("counted", True)]
        yield from (f"  from {result['rule']}: {_spelt(result)}" for result in culprits if status is not Status.PASS)
    errors = [result for result in results if "error" in result and result.get("counted", True)]
    for name, expected in case.results.items():
        own = [result for result in results if f"{result['rule']}/".startswith(f"{name}/")]
        own = [result for result in own if result["rule"] == name] or own
        if any(one.error for one in (expected if isinstance(expected, list) else [expected])):
            errors = [
                result for result in errors if not f"{name}/".startswith(f"{result['rule']}/") and result not in own
            ]
        yield from _entry_differences(name, expected, own)
    # A rule that breaks fails too, and a test that expects FAIL would pass for the wrong reason.
    yield from (f"{result['rule']}: unexpected error at {result['path']}: {result['error']}" for result in errors)
    for text, wanted in case.fields.items():
        place = parse_place(text)
        yield from _value_differences(place, wanted, row)


def _entry_differences(name: str, expected: ExpectedEntry | list[ExpectedEntry], own: list[Result]) -> Iterator[str]:
    if not isinstance(expected, list):
        candidates = [result for result in own if expected.path in (None, result["path"])] or own
        worst = max(candidates, key=lambda result: RANK[result["status"]])
        if not _agrees(expected, worst):
            yield f"{name}: expected {_spelt(expected.model_dump(exclude_none=True))}, got {_spelt(worst)}"
    elif len(expected) != len(own):
        yield f"{name}: expected {len(expected)} entries, got {len(own)}: {'; '.join(map(_spelt, own))}"
    else:
        for one, result in zip(expected, own, strict=True):
            yield from _entry_differences(name, one, [result])


def _agrees(expected: ExpectedEntry, result: Result) -> bool:
    return all(
        wanted in result.get("error", "") if key == "error" else wanted == result.get(key)
        for key, wanted in expected.model_dump(exclude_none=True).items()
    )


def _spelt(result: Result) -> str:
    extras = [f"{key} {to_json(result[key])}" for key in ("row", "reason", "message", "error") if key in result]
    place = f"at {result['path']}" if "path" in result else None
    return " ".join(filter(None, [result.get("status"), place, f"with {', '.join(extras)}" if extras else None]))


def _value_differences(place: Place, wanted: Value, row: Row) -> Iterator[str]:
    """Goes into objects and lists, so as to name the very member that differs."""
    found, holder = value_at(row, place), value_at(row, place[:-1])
    if type(wanted) is dict and type(found) is dict:
        for name in wanted | found:
            yield from _value_differences((*place, name), wanted.get(name), row)
    elif type(wanted) is list and type(found) is list and len(wanted) == len(found):
        for index, member in enumerate(wanted):
            yield from _value_differences((*place, index), member, row)
    elif not _is_same(wanted, found):
        is_missing = place and type(holder) is dict and place[-1] not in holder
        got = f"no such field{did_you_mean(str(place[-1]), holder)}" if is_missing else shown(found)
        yield f"{format_field(place)}: expected {shown(wanted)}, got {got}"


def _is_same(wanted: Value, found: Value) -> bool:
    try:
        return to_json(wanted) == to_json(found) or same(wanted, found)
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
    bench, coverage = Workbench(suite.ruleset, now=suite.model.now), RuleCoverage(suite.ruleset)
    cases = zip(suite.model.tests, suite.document.root["tests"].value, strict=True)
    reports = [CaseReport(case.name, node.line, _run(case, bench, coverage)) for case, node in cases]
    return SuiteReport(suite.document.path, reports, coverage)


def _run(case: CaseModel, bench: Workbench, coverage: RuleCoverage) -> list[str]:
    [record] = bench.records([Raw(case.name, _as_sent(case))])
    if record.row is None:
        return [record.problem or "no rules run on this record: it is a delete or a notice"]
    around = {"key": case.key, "headers": case.headers, "topic": case.topic, "timestamp": case.timestamp}
    context = replace(record.context, now=case.now or record.context.now, **around)
    try:
        outcome, details = bench.program(record).run(record.row, context)
    except BadRecordError as error:
        return [str(error)]
    coverage.add(outcome.entries)
    return list(differences(case, record.row, outcome.status, outcome.results(details)))


def _as_sent(case: CaseModel) -> bytes:
    """As JSON, so that `types` and Debezium's placeholder work as they do in the service."""
    op = case.op or ("update" if case.before is not None else None)
    return to_json({"op": _LETTERS[op], "before": case.before, "after": case.record} if op else case.record).encode()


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
