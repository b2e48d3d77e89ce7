"""An unexpected exception is the error of one record or one alert, and the route goes on."""

import pytest

from tests.alerts.support import Bench, finding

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
    bench = Bench(when="date(valid_to) + days(30) > today()", status=["PASS", "FAIL"], digest="none")
    bench.send(*(record | {"valid_to": "9999-12-31"} for record in (PASSED, FAILED)))
    assert ([alert.rule for alert in bench.alerts], bench.doubts) == (["quantity"], 2)
    assert len(caplog.records) == 1


@pytest.mark.parametrize(
    ("step", "rule"),
    [
        ("engine.reader.RecordReader.read", None),
        ("alerts.rulebook.Rulebook.of", None),
        ("language.interpreter.Interpreter.evaluate", "quantity"),
        ("alerts.evidence.value_at", "quantity"),
    ],
)
def test_a_violation_is_still_reported_counted_and_logged(crash_once, caplog, step, rule):
    bench = Bench(when="qty < 5", digest="none")
    crash_once(step)
    bench.send(FAILED, FAILED)
    reported = [(alert.rule, alert.status, alert.examples[0].source) for alert in bench.alerts]
    assert (reported, bench.doubts) == ([(rule, "FAIL", "raw/0/0"), ("quantity", "FAIL", "raw/0/1")], 1)
    assert "cannot handle good/0/0: unexpected KeyError at alerts/" in caplog.text
    assert SECRET not in caplog.text + repr(bench.alerts)


def test_a_record_that_passed_starts_no_workflow(crash_once):
    bench = Bench(when="qty < 5", status="PASS", digest="none")
    crash_once("engine.reader.RecordReader.read")
    assert [alert.examples[0].source for alert in bench.send(PASSED, PASSED).alerts] == ["raw/0/1"]


@pytest.mark.parametrize("step", ["stream.findings.Finding.decode", "alerts.links.Links.finding"])
def test_a_finding_is_reported_as_unreadable(crash_once, step):
    bench = Bench()
    crash_once(step)
    assert [alert.rule for alert in bench.find(finding(1), finding(2)).alerts] == ["unreadable", "ledger"]


@pytest.mark.parametrize(
    ("step", "digest"), [("alerts.links.Links.rule", "5m"), ("alerts.evidence.Evidence.record", "none")]
)
def test_an_alert_that_cannot_be_composed_goes_out_with_its_count(crash_once, caplog, step, digest):
    bench = Bench(digest=digest)
    crash_once(step)
    first, second = bench.send(FAILED, FAILED).flush().parcels
    assert (first.alert.title, first.alert.count, first.held) == ("FAIL quantity in orders", 1, {("good", 0): 0})
    assert "good/0/0 cannot be shown: unexpected KeyError" in first.alert.summary
    assert (first.is_fallback, second.is_fallback) == (True, False)
    assert SECRET not in caplog.text
