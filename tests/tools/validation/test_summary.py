from rulestream.codecs.messages import FileRecord
from rulestream.results.result import Status
from rulestream.rules.outcome import Outcome, OutcomeEntry
from rulestream.tools.validate import ValidationSummary


def test_skips_and_errors_stand_apart_from_passes_and_failures():
    summary = ValidationSummary()
    entries = [
        OutcomeEntry("qty", "$", Status.PASS),
        OutcomeEntry("qty", "$", Status.SKIP),
        OutcomeEntry("qty", "$", Status.FAIL, details=("error",)),
        OutcomeEntry("qty", "$", Status.FAIL, changes=(("qty",),)),
    ]
    for line, entry in enumerate(entries * 300, 1):
        summary.count(Outcome([entry]), FileRecord(b"", "in.jsonl", line))
    summary.count(None, FileRecord(b"", "in.jsonl", 1201))
    assert summary.table() == [
        "rule  PASS  WARN  FAIL  error  SKIP  changed  first at",
        "qty    300     -   300    300   300      300  in.jsonl:3",
    ]
    assert summary.totals() == "1,201 records: 600 PASS, 0 WARN, 600 FAIL, 1 passed through unchecked"


def test_an_alternative_that_was_not_met_is_no_failure():
    summary = ValidationSummary()
    tried = [
        OutcomeEntry("size/low", "$", Status.FAIL, counted=False),
        OutcomeEntry("size/high", "$", Status.PASS, counted=False),
    ]
    outcome = Outcome([*tried, OutcomeEntry("size", "$", Status.PASS)])
    for line in (1, 2):
        summary.count(outcome, FileRecord(b"", "in.jsonl", line))
    assert [row.split()[:4] for row in summary.table()[1:]] == [
        ["size/low", "-", "-", "-"],
        ["size/high", "2", "-", "-"],
        ["size", "2", "-", "-"],
    ]
    assert not summary.failed
