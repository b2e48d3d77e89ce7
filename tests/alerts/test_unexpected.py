"""An unexpected exception is the error of one record or one alert, and the route goes on."""

import pytest

from tests.alerts.support import Harness, finding

FAILED, PASSED = {"qty": 0}, {"qty": 1}
SECRET = "4111 1111"


@pytest.fixture
def crash_once(monkeypatch):
    def apply(target):
        def crash(*_):
            monkeypatch.undo()
            raise KeyError(SECRET)

        monkeypatch.setattr(f"rulestream.{target}", crash)

    return apply


def test_a_date_that_overflows_in_when_leaves_the_record_unjudged(caplog):
    harness = Harness(when="date(valid_to) + days(30) > today()", status=["PASS", "FAIL"], digest="none")
    harness.send(*(record | {"valid_to": "9999-12-31"} for record in (PASSED, FAILED)))
    assert ([alert.rule for alert in harness.alerts], harness.unevaluated) == (["quantity"], 2)
    assert len(caplog.records) == 1


@pytest.mark.parametrize(
    ("step", "rule"),
    [
        ("engine.reader.RecordReader.read", None),
        ("results.definition.RuleSetDefinition.from_content", None),
        ("expr.expression.Expression.holds", "quantity"),
        ("results.record_view.value_at", "quantity"),
    ],
)
def test_a_violation_is_still_reported_counted_and_logged(crash_once, caplog, step, rule):
    harness = Harness(when="qty < 5", digest="none")
    crash_once(step)
    harness.send(FAILED, FAILED)
    reported = [(alert.rule, alert.status, alert.examples[0].source) for alert in harness.alerts]
    assert (reported, harness.unevaluated) == ([(rule, "FAIL", "raw/0/0"), ("quantity", "FAIL", "raw/0/1")], 1)
    assert "cannot handle good/0/0: unexpected KeyError at " in caplog.text
    assert SECRET not in caplog.text + repr(harness.alerts)


def test_a_record_that_passed_starts_no_workflow(crash_once):
    harness = Harness(when="qty < 5", status="PASS", digest="none")
    crash_once("engine.reader.RecordReader.read")
    assert [alert.examples[0].source for alert in harness.send(PASSED, PASSED).alerts] == ["raw/0/1"]


@pytest.mark.parametrize("step", ["findings.finding.Finding.decode", "alerts.alert.ConsoleLinks.finding"])
def test_a_finding_is_reported_as_unreadable(crash_once, step):
    harness = Harness()
    crash_once(step)
    assert [alert.rule for alert in harness.find(finding(1), finding(2)).alerts] == ["unreadable", "ledger"]


@pytest.mark.parametrize(
    ("step", "digest"), [("alerts.alert.ConsoleLinks.rule", "5m"), ("alerts.matcher.OutputRecord.masked_json", "none")]
)
def test_an_alert_that_cannot_be_composed_goes_out_with_its_count(crash_once, caplog, step, digest):
    harness = Harness(digest=digest)
    crash_once(step)
    first, second = harness.send(FAILED, FAILED).flush().pending
    assert (first.alert.title, first.alert.count, first.held) == ("FAIL quantity in orders", 1, {("good", 0): 0})
    assert "good/0/0 cannot be shown: unexpected KeyError" in first.alert.summary
    assert (first.is_fallback, second.is_fallback) == (True, False)
    assert SECRET not in caplog.text
