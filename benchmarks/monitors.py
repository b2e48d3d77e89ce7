"""How quiet monitors are on healthy traffic, and how soon they find a fault: `python -m benchmarks.monitors`.

It feeds the monitors' detectors and their grouping the readings that they would get from the mart.
"""

import argparse
import copy
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
from scipy.signal import lfilter

from benchmarks.report import progress, table
from rulestream.monitors.grouping import SeriesAnomaly, group_anomalies
from rulestream.monitors.series import PERIOD, Series, SeriesReading
from rulestream.monitors.settings import MonitorsSettings

START = datetime(2024, 1, 1, tzinfo=UTC)
DAY, WEEK = 288, 2016
"""In periods."""
WAIT = MonitorsSettings().delay + timedelta(seconds=10)
"""From a period's end to its finding: the default delay, and two polls."""
DEADLINE = timedelta(minutes=15)
RULES = 7


@dataclass
class Traffic:
    """One series, a period after another."""

    series: Series
    amounts: np.ndarray
    wholes: np.ndarray

    def reading(self, period, amount=None):
        amount = self.amounts[period] if amount is None else amount
        return SeriesReading(self.series, START + period * PERIOD, float(amount), float(self.wholes[period]))

    def history(self, periods):
        """As the mart holds it: counts by the hour, but for the last two days."""
        fine = 0 if self.series.kind == "mean" else periods - 2 * DAY
        for first in range(0, fine, 12):
            hour = slice(first, first + 12)
            sums = float(self.amounts[hour].sum()), float(self.wholes[hour].sum())
            yield SeriesReading(self.series, START + first * PERIOD, *sums, is_coarse=True)
        yield from map(self.reading, range(fine, periods))


def pipeline(name, random, periods, noise, slowest):
    """Ten series: the volume, seven rules' violations, and a field's nulls and mean."""
    days = np.arange(periods) / DAY

    def cycle(swing):
        phase = 2 * np.pi * (days - random.uniform())
        return 1 + swing * (0.8 * np.sin(phase) + 0.2 * np.sin(2 * phase))

    def wobble():
        """Noise of each period's own, and as much again that lasts for hours."""
        lasting = lfilter([np.sqrt(1 - 0.97**2)], [1, -0.97], random.normal(size=periods))
        return np.exp(noise * (random.normal(size=periods) + lasting))

    weekends = np.where(days % 7 >= 5, random.uniform(0.4, 1), 1)
    growth = (1 + random.uniform(-0.01, 0.03)) ** (days / 7)
    rate = 5 * slowest * 30 ** random.uniform() * cycle(random.uniform(0.3, 0.8)) * weekends * growth
    records, ones = np.maximum(random.poisson(rate * wobble()), 1), np.ones(periods)
    found = [Traffic(Series("volume", name), records, ones)]
    for number in range(RULES + 1):
        share = 10 ** random.uniform(-2.3, -1) * cycle(random.uniform(0, 0.3)) * wobble()
        series = Series("failures", name, f"rule-{number}") if number < RULES else Series("nulls", name, "note")
        found.append(Traffic(series, random.binomial(records, share), records))
    return [*found, Traffic(Series("mean", name, "total"), 50 * cycle(0.2) * wobble(), ones)]


@dataclass
class Trial:
    kind: str
    usual: float
    """The count in the fault's first period, had there been no fault."""
    delay: timedelta | None


def trial(traffic, detector, period, random):
    """Halves a volume or triples a share, from some moment within the period."""
    detector, part = copy.deepcopy(detector), random.uniform()
    kind, onset = traffic.series.kind, START + (period + 1 - part) * PERIOD
    for later in range(period, period + 12):
        amount, affected = traffic.amounts[later], part if later == period else 1
        if kind == "volume":
            amount = random.binomial(amount, 1 - affected / 2)
        else:
            share = traffic.amounts[period - 12 : period].sum() / traffic.wholes[period - 12 : period].sum()
            amount += random.poisson(2 * affected * share * traffic.wholes[later])
        if traffic.reading(later, amount).feed(detector).anomaly:
            return Trial(kind, traffic.amounts[period], START + (later + 1) * PERIOD + WAIT - onset)
    return Trial(kind, traffic.amounts[period], None)


def simulate(seed, pipelines, history_weeks, weeks, trials_each, noise=0.04, slowest=300):
    """Returns the findings on healthy traffic, and the trials of each kind of fault in each pipeline."""
    random, first, last = np.random.default_rng(seed), history_weeks * WEEK, (history_weeks + weeks) * WEEK
    anomalies, trials = defaultdict(list), []
    for number in range(pipelines):
        all_traffic = pipeline(f"pipeline-{number}", random, last + 12, noise, slowest)
        faulty = [0] * trials_each + list(random.integers(1, RULES + 1, trials_each))
        onsets = list(zip(faulty, random.integers(first, last, len(faulty)), strict=True))
        for index, traffic in enumerate(all_traffic):
            detector, own = traffic.series.new_detector(), {period for each, period in onsets if each == index}
            for reading in traffic.history(first):
                reading.feed(detector)
            for period in range(first, last):
                if period in own:
                    trials.append(trial(traffic, detector, period, random))
                reading = traffic.reading(period)
                if found := reading.feed(detector).anomaly:
                    anomalies[period].append(SeriesAnomaly(reading.time, traffic.series, found.is_rise, found.message))
    groups = []
    for period in sorted(anomalies):
        groups = group_anomalies(anomalies[period], groups)
        for group in groups:
            group.is_reported = True
    return groups, trials


def in_time(trials, kind, least=0, below=np.inf):
    """How many of these trials were found by the deadline, and how many there were."""
    chosen = [each for each in trials if each.kind == kind and least <= each.usual < below]
    return sum(each.delay is not None and each.delay <= DEADLINE for each in chosen), len(chosen)


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.monitors")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--history", type=int, default=4, help="weeks in the mart at the start")
    parser.add_argument("--weeks", type=int, default=4)
    parser.add_argument("--noise", type=float, default=0.04, help="of each of its two parts, beyond sampling error")
    parser.add_argument("--slowest", type=float, default=300, help="records a minute; the fastest has 30 times as many")
    options = parser.parse_args()
    groups, trials = simulate(options.seed, 20, options.history, options.weeks, 50, options.noise, options.slowest)
    for group in groups:
        progress(f"{group.anomalies[0].time:%a %d %b %H:%M} {group.finding(START).message}")
    rows = [("Findings on 200 healthy series", f"{len(groups)} in {options.weeks} weeks")]
    for fault, kind, edges in (("Halved volume", "volume", (200,)), ("Tripled share", "failures", (10, 25))):
        rows.append((f"{fault}, within 15 minutes", "{} of {}".format(*in_time(trials, kind))))
        for least, below in zip((0, *edges), (*edges, np.inf), strict=True):
            found = in_time(trials, kind, least, below)
            rows.append((f"  usually from {least} to under {below} a period", "{} of {}".format(*found)))
    table("Monitors", ("Measure", "Result"), rows)


if __name__ == "__main__":
    main()
