import json

import pytest

from rulestream.io.items import ReadOptions
from rulestream.profiles.drift.detector import DriftDetector, DriftOptions
from rulestream.profiles.learning import compare, learn
from rulestream.profiles.sources.files import FileSource
from tests.profiles.support import learned, rows

NAMES = {"rows": "count", "sd": "stddev", "median_abs_dev": "mad"}
SAME = ("nulls", "distinct", "min", "max", "mean", "median", "digits", "decimals", "key_candidate")


@pytest.mark.parametrize("name", ["machine_temperature_system_failure.csv", "nyc_taxi.csv", "speed_6005.csv"])
def test_real_streams_give_the_textbook_figures(test_data, name):
    expected = json.loads((test_data / "nab" / "expected.json").read_text())[name]
    source = FileSource(test_data / "nab" / name, ReadOptions(), {}, print)
    [profile] = learn(source, (), 1000, frozenset())
    field = profile.fields["value"]
    for theirs in (*NAMES, *SAME):
        assert getattr(field, NAMES.get(theirs, theirs)) == pytest.approx(expected["profile"][theirs], rel=1e-12)
    assert field.histogram.counts == expected["profile"]["histogram"]
    assert field.histogram.width == pytest.approx(expected["profile"]["class_range"])
    for batch, figures in expected["conformance_by_batch_size"].items():
        [report] = compare([profile], source, DriftOptions("published", batch=int(batch))).tables
        score = report.fields["value"]
        assert (report.batches, score.passed, score.checks) == (
            figures["batches"],
            figures["passed"],
            figures["checks"],
        )


def score(records, batch):
    report = DriftDetector(learned(rows([10, 20, 30, 40])), DriftOptions("published", batch=batch)).report(
        rows(records)
    )
    failed = {statistic for statistic, each in report.statistics["v"].items() if each.example}
    return report.fields["v"].passed, report.fields["v"].checks, failed


def test_a_batch_has_fourteen_checks_and_a_short_last_one_is_dropped():
    assert score([11, 21, 31, 42, 999], 4) == (14, 14, set())
    assert score([20, 30, 40, 50], 4) == (11, 14, {"mean", "median", "max"})


def test_a_record_has_seven_checks():
    assert score([9, 44, 45, None], 1) == (25, 28, {"digits", "max", "nulls"})


def test_the_reference_is_skipped_where_a_stream_starts_with_it():
    assert score([10, 20, 30, 40, 20, 30, 40, 50], 4)[:2] == (11, 14)
    assert score([10, 20, 30, 40], 4)[:2] == (14, 14)
