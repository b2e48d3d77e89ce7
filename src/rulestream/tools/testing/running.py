"""Runs a file's tests on the compiled rules."""

from dataclasses import dataclass, replace
from pathlib import Path

from rulestream.codecs.debezium import OPS
from rulestream.errors import BadRecordError
from rulestream.expr.values import to_json
from rulestream.tools.records import Raw, Workbench
from rulestream.tools.testing.coverage import Coverage
from rulestream.tools.testing.judging import differences
from rulestream.tools.testing.model import CaseModel
from rulestream.tools.testing.suites import Suite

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
    coverage: Coverage

    @property
    def failures(self) -> list[CaseReport]:
        return [case for case in self.cases if case.differences]


def run_suite(suite: Suite) -> SuiteReport:
    bench, coverage = Workbench(suite.ruleset, now=suite.model.now), Coverage(suite.ruleset)
    cases = zip(suite.model.tests, suite.document.root["tests"].value, strict=True)
    reports = [CaseReport(case.name, node.line, _run(case, bench, coverage)) for case, node in cases]
    return SuiteReport(suite.document.path, reports, coverage)


def _run(case: CaseModel, bench: Workbench, coverage: Coverage) -> list[str]:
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
