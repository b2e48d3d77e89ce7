from datetime import UTC, datetime, timedelta

import pytest

from rulestream.console.charts import Band, ChartPoint, history_chart, trend_chart
from rulestream.console.rendering import share
from rulestream.mart.read.counts import StatusCounts, Trend

NOON, HOUR = datetime(2025, 1, 1, 12, tzinfo=UTC), timedelta(hours=1)


def samples(values, **bands):
    return [ChartPoint(NOON + number * HOUR, value, "pass", bands) for number, value in enumerate(values)]


def test_bars_stack_from_the_failures_up():
    chart = trend_chart(Trend(HOUR, {NOON: StatusCounts(passed=70, warned=10, failed=20), NOON + HOUR: StatusCounts()}))
    assert [(bar.tone, bar.y, bar.height) for bar in chart.bars] == [
        ("fail", 80, 20),
        ("warn", 70, 10),
        ("pass", 0, 70),
    ]
    assert [tick.label for tick in chart.y_ticks] == ["0", "50", "100"]


def test_a_line_breaks_at_a_missing_value_and_an_open_band_runs_to_the_edge():
    chart = history_chart(samples([0, 4, None, 2], fail=Band(None, 3)))
    assert dict(chart.paths) == {
        "band": "M0.0 25.0H100.0V100H0.0Z",
        "edge fail": "M0.0 25.0H100.0",
        "line": "M12.5 100.0L37.5 0.0M87.5 50.0",
    }


@pytest.mark.parametrize(
    "values", [[0], [5, 5], [-3], [1e308, -1e308], [1e-320], [1, 1 + 1e-15], [float("inf")], [1e15, 1e15 + 1e7]]
)
def test_any_values_stay_within_the_chart(values):
    assert all(0 <= dot.y <= 100 for dot in history_chart(samples(values)).dots)


def test_a_share_is_never_rounded_to_none_or_all():
    assert [share(value) for value in (0, 1e-9, 0.29, 0.999999, 1)] == ["0%", "<0.01%", "29%", "99.99%", "100%"]


def test_a_charts_values_are_also_text_with_the_limit_that_they_break():
    chart = history_chart(samples([99.996, None, 100], fail=Band(100, None)))
    assert [each.text for each in chart.readings] == ["99.996, below 100", "100"]
