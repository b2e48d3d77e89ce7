"""Where the marks of a chart go, in percent of its width and height. The templates draw them as SVG."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import groupby
from typing import NamedTuple

from rulestream.console.rendering import moment, number
from rulestream.formatting import told_apart
from rulestream.mart.read.counts import Trend

_TICKS = 4
_LABELS = 5
_MOST_PLAIN_DOTS = 60
_LARGEST = 1e300


class Tick(NamedTuple):
    at: float
    label: str


class Mark(NamedTuple):
    x: float
    y: float
    tone: str
    title: str
    width: float = 0
    height: float = 0
    link: str | None = None


class Band(NamedTuple):
    """The values that pass. An end that is None is open."""

    low: float | None
    high: float | None


@dataclass(frozen=True)
class ChartPoint:
    time: datetime
    value: float | None
    tone: str
    bands: dict[str, Band] = field(default_factory=dict)
    """By the tone of a value that lies outside."""
    link: str | None = None
    series: str | None = ""
    """What the value is of, where that changes within a chart. No line joins two series, or a None to anything."""


class ChartReading(NamedTuple):
    """A point or a bar in words, for the table under its chart."""

    time: str
    text: str
    link: str | None = None


@dataclass(frozen=True)
class Chart:
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    readings: list[ChartReading]
    bars: list[Mark] = field(default_factory=list)
    dots: list[Mark] = field(default_factory=list)
    paths: list[tuple[str, str]] = field(default_factory=list)
    """Each with its class."""

    @property
    def is_dense(self) -> bool:
        """Whether the line can stand in for the dots, which it cannot where it is broken often."""
        joins = dict(self.paths).get("line", "").count("L")
        return len(self.dots) > _MOST_PLAIN_DOTS and joins > 0.9 * len(self.dots)


class _Axis:
    """Runs between round numbers."""

    def __init__(self, values: Iterable[float], *, is_whole: bool = False) -> None:
        values = list(map(_drawable, values))
        low, high = min(values), max(values)
        if math.isclose(low, high, abs_tol=1e-300):
            low, high = (min(low, 0), max(high, 0)) if abs(low) > 1e-300 else (0, 1)
        power = 10.0 ** math.floor(math.log10((high - low) / _TICKS))
        step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor * _TICKS >= high - low)
        step = max(step, 1) if is_whole else step
        first, last = math.floor(round(low / step, 9)), math.ceil(round(high / step, 9))
        self._steps = [float(f"{count * step:.12g}") for count in range(first, last + 1)]

    def at(self, value: float) -> float:
        low, high = self._steps[0], self._steps[-1]
        return round(100 * (high - _drawable(value)) / (high - low), 2)

    def ticks(self, format_value: Callable[[float], str]) -> list[Tick]:
        return [Tick(self.at(value), format_value(value)) for value in self._steps]


def trend_chart(trend: Trend, tones: Sequence[str] = ("fail", "warn", "pass")) -> Chart | None:
    """Stacked bars, with the failures at the foot, where they can be compared. None if all is zero."""
    counts = {
        start: {"fail": totals.failed, "warn": totals.warned, "pass": totals.passed}
        for start, totals in trend.points.items()
    }
    if not (highest := max((sum(each[tone] for tone in tones) for each in counts.values()), default=0)):
        return None
    axis, slot, bars, readings = _Axis([0, highest], is_whole=True), 100 / len(counts), [], []
    for place, (start, each) in enumerate(counts.items()):
        reading = ChartReading(moment(start)[:-3], ", ".join(f"{each[tone]:,} {tone.upper()}" for tone in tones))
        title, below = f"{reading.time}: {reading.text}", 0
        if any(map(each.get, tones)):
            readings.append(reading)
        for tone in filter(each.get, tones):
            top = axis.at(below + each[tone])
            height = round(axis.at(below) - top, 2)
            bars.append(Mark(round((place + 0.12) * slot, 3), top, tone, title, round(0.76 * slot, 3), height))
            below += each[tone]
    return Chart(_time_ticks(list(counts)), axis.ticks(_short), readings, bars=bars)


def history_chart(points: Sequence[ChartPoint], format_value: Callable[[float], str] | None = None) -> Chart | None:
    """A line over its bands, with an equal step for each point. None without a value."""
    values = [point.value for point in points if point.value is not None]
    if not values:
        return None
    ends = [end for point in points for band in point.bands.values() for end in band if end is not None]
    axis, slot = _Axis(values + ends), 100 / len(points)
    readings = {
        place: ChartReading(moment(each.time), _in_words(each, each.value, format_value), each.link)
        for place, each in enumerate(points)
        if each.value is not None
    }
    dots = {
        place: Mark(
            round((place + 0.5) * slot, 3),
            axis.at(each.value),
            each.tone,
            f"{readings[place].time}: {readings[place].text}",
            link=each.link,
        )
        for place, each in enumerate(points)
        if each.value is not None
    }
    joined = {at for at in dots if at - 1 in dots and points[at].series == points[at - 1].series is not None}
    line = "".join(f"{'L' if place in joined else 'M'}{dot.x} {dot.y}" for place, dot in dots.items())
    paths = [path for tone in ("fail", "warn") for path in _band_paths(points, tone, axis)] + [("line", line)]
    x_ticks = _time_ticks([point.time for point in points])
    return Chart(x_ticks, axis.ticks(format_value or _short), [*readings.values()], dots=[*dots.values()], paths=paths)


def _in_words(point: ChartPoint, value: float, format_value: Callable[[float], str] | None) -> str:
    """Names the limit that the value is beyond, which otherwise only a colour shows."""
    text, beyond = (format_value or number)(value), ""
    for band in filter(None, map(point.bands.get, ("warn", "fail"))):
        side = "below" if band.low is not None and value < band.low else "above"
        if (end := band.low if side == "below" else band.high) is not None and (side == "below" or value > end):
            text, limit = map(format_value, (value, end)) if format_value else told_apart([value, end])
            beyond = f", {side} {limit}"
    return (f"{point.series}: " if point.series else "") + text + beyond


def _band_paths(points: Sequence[ChartPoint], tone: str, axis: _Axis) -> Iterator[tuple[str, str]]:
    slot, start, area, edges = 100 / len(points), 0.0, "", ""
    for band, alike in groupby(point.bands.get(tone) for point in points):
        left, right = round(start, 3), round(start := start + slot * len(list(alike)), 3)
        if band and band != (None, None):
            top = 0 if band.high is None else axis.at(band.high)
            foot = 100 if band.low is None else axis.at(band.low)
            area += f"M{left} {top}H{right}V{foot}H{left}Z"
            edges += "".join(f"M{left} {axis.at(end)}H{right}" for end in band if end is not None)
    if area:
        yield from (("band", area), (f"edge {tone}", edges))


def _time_ticks(times: Sequence[datetime]) -> list[Tick]:
    span = max(times) - min(times)
    if all(time.hour == time.minute == time.second == 0 for time in times) or span > timedelta(days=5):
        form = "%d %b" if span < timedelta(days=330) else "%b %Y"
    else:
        form = "%d %b %H:%M" if span > timedelta(days=1) else "%H:%M" if span > timedelta(minutes=5) else "%H:%M:%S"
    step = math.ceil(len(times) / _LABELS)
    places = range(step // 2, len(times), step)
    return [Tick(round(100 * (place + 0.5) / len(times), 2), times[place].strftime(form)) for place in places]


def _drawable(value: float) -> float:
    return 0 if math.isnan(value) else min(max(value, -_LARGEST), _LARGEST)


def _short(value: float) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if size <= abs(value) < 1000 * size:
            return f"{value / size:.6g}{suffix}"
    return f"{value:.6g}"
