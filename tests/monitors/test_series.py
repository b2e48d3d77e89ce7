from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from rulestream.monitors.series import PERIOD, Series, SeriesReading

VIENNA = ZoneInfo("Europe/Vienna")


@pytest.mark.parametrize("change", [datetime(2024, 3, 31, tzinfo=UTC), datetime(2024, 10, 27, tzinfo=UTC)])
def test_the_cycles_move_with_the_clocks_of_the_time_zone(change):
    def anomalies(zone):
        series = Series("volume", "orders")
        times = [change - timedelta(days=5) + number * PERIOD for number in range(8 * 288)]
        readings = [SeriesReading(series, at, 5000 if 8 <= at.astimezone(VIENNA).hour < 18 else 500) for at in times]
        detector = series.new_detector()
        return [each.time for each in readings if each.feed(detector, zone).anomaly]

    assert anomalies(VIENNA) == []
    assert anomalies(UTC)[0].date() == change.date()
