import math
import random

import msgspec
import pytest

from rulestream.anomalies.counts import CountDetector
from rulestream.anomalies.values import ValueDetector

DAY = 288


def curve(days, seed=1, weekend=1.0, step=300):
    """Times and values that follow the day, from a Monday on."""
    dice, monday = random.Random(seed), 4 * 86_400
    for second in range(0, days * 86_400, step):
        level = 1000 * (1 + 0.6 * math.sin(2 * math.pi * second / 86_400))
        yield monday + second, level * (weekend if second // 86_400 % 7 >= 5 else 1) + dice.gauss(0, 10)


def changed(points, change, start, stop=math.inf):
    return [(time, change(value) if start <= row < stop else value) for row, (time, value) in enumerate(points)]


def found(detector, points, start=0):
    verdicts = [detector.observe(*point) for point in points]
    return {row: each.anomaly for row, each in enumerate(verdicts) if each.anomaly and row >= start}


def test_a_value_that_is_usual_at_another_time_of_day_is_reported_once():
    peak = 6 * DAY + 72
    assert not found(ValueDetector(), curve(8), 3 * DAY)
    anomalies = found(ValueDetector(), changed(curve(8), lambda _: 900, peak, peak + 30), 3 * DAY)
    assert list(anomalies) == [peak]
    assert anomalies[peak].expected.low < 1600 < anomalies[peak].expected.high
    assert anomalies[peak].message.startswith("the value is 900, where 1,5")
    assert anomalies[peak].message.endswith("was expected at this time of the day")


def test_weekends_become_usual_and_a_tuesday_like_one_is_not():
    tuesday = 22 * 48
    points = changed(curve(24, weekend=0.5, step=1800), lambda value: value / 5, tuesday + 10, tuesday + 14)
    assert list(found(ValueDetector(), points, 15 * 48)) == [tuesday + 10]


def test_a_stuck_sensor_is_found_by_its_steadiness():
    dice = random.Random(1)
    points = changed([(300 * row, dice.gauss(20, 1)) for row in range(1200)], lambda _: 20, 1000)
    [(row, anomaly)] = found(ValueDetector(), points, 1000).items()
    assert (1000 < row < 1048, anomaly.measure, anomaly.is_rise) == (True, "variation", False)


def test_a_new_level_is_reported_once_and_a_later_fault_again():
    points = changed(changed(curve(20), lambda value: value + 3000, 5 * DAY), lambda _: 9000, 19 * DAY, 19 * DAY + 1)
    assert list(found(ValueDetector(), points, 3 * DAY)) == [5 * DAY, 19 * DAY]


def test_gaps_and_uneven_times_are_no_anomalies():
    dice = random.Random(1)
    points = [each for row, each in enumerate(curve(12)) if dice.random() < 0.7 and not 7 * DAY < row < 8.4 * DAY]
    assert not found(ValueDetector(), points, 4 * DAY)


def test_a_constant_is_quiet_despite_rounding_and_any_change_of_it_counts():
    points = [(3600 * row, 0.1 + 0.2 if row % 97 == 96 else 0.3) for row in range(400)]
    [anomaly] = found(ValueDetector(), [*points, (3600 * 400, 0.31)]).values()
    assert anomaly.observed == 0.31


@pytest.mark.parametrize("make", [ValueDetector, lambda: CountDetector(300)])
def test_a_stored_detector_is_small_and_carries_on_as_it_would_have(make):
    points = changed(curve(400, step=3600), lambda value: value / 4, 9590, 9595)
    detector, sizes = make(), []
    for part in (points[:8500], points[8500:9500]):
        found(detector, part)
        sizes.append(len(stored := msgspec.json.encode(detector)))
    assert sizes[1] < 1.02 * sizes[0] < 40_000
    restored = msgspec.json.decode(stored, type=type(detector))
    assert found(restored, points[9500:]) == found(detector, points[9500:]) != {}


def test_an_outage_does_not_hide_a_smaller_drop_on_the_next_day_or_echo_a_week_later():
    points = changed(curve(19), lambda _: 0, 9 * DAY, 9 * DAY + 72)
    points = changed(points, lambda value: value / 2, 10 * DAY + 72, 10 * DAY + 84)
    assert list(found(CountDetector(300), points)) == [9 * DAY, 10 * DAY + 72]


def test_an_outage_on_the_first_day_that_is_judged_does_not_hide_the_next():
    points = changed(curve(4), lambda _: 0, 2 * DAY + 72, 2 * DAY + 84)
    points = changed(points, lambda value: value / 2, 3 * DAY + 144, 3 * DAY + 150)
    assert list(found(CountDetector(300), points)) == [2 * DAY + 72, 3 * DAY + 144]


def test_a_daily_series_forgets_an_extreme_within_seven_months():
    points = [(86_400 * day, 0 if day in (60, 280) else 100 + day % 3) for day in range(300)]
    assert list(found(ValueDetector(), points)) == [60, 280]


def test_a_drop_that_turns_into_silence_is_reported_again():
    points = changed(changed(curve(4), lambda value: value / 2, 3 * DAY), lambda _: 0, 3 * DAY + 40)
    anomalies = found(CountDetector(300), points)
    assert list(anomalies) == [3 * DAY, 3 * DAY + 40]
    assert anomalies[3 * DAY + 40].message.startswith("0 in 5 minutes, where 1,0")


def test_a_count_that_stays_halved_becomes_the_new_normal():
    points = changed(curve(50, weekend=0.5), lambda value: value / 2, 29 * DAY)
    points = changed(points, lambda value: value / 2, 32 * DAY, 32 * DAY + 6)
    assert list(found(CountDetector(300), points, 14 * DAY)) == [29 * DAY, 32 * DAY]


def test_a_share_is_judged_by_how_many_it_is_of():
    detector = CountDetector(300, is_share=True)
    assert not found(detector, [(300 * row, 10, 1000) for row in range(3 * DAY)])
    assert not detector.observe(300 * 3 * DAY, 1, 2).is_unusual
    assert detector.observe(300 * (3 * DAY + 1), 300, 10_000).anomaly.message.startswith("3% (300 of 10,000) in 5 min")
