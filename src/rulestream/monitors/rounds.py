"""One round of the monitors: it judges what is new in the mart. Nothing is kept in memory between rounds."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from rulestream.findings.finding import Finding
from rulestream.mart.database import Mart, lock
from rulestream.mart.findings import store_finding
from rulestream.mart.tables import monitor_anomalies
from rulestream.monitors.grouping import TOGETHER, SeriesAnomaly, group_anomalies
from rulestream.monitors.readings import ReadingBatch, read_series, watches_and_checks
from rulestream.monitors.series import SeriesOrigin
from rulestream.monitors.settings import MonitorsSettings
from rulestream.monitors.store import JudgedPoint, MonitorCheckpoint, reported_groups, store_group, store_points

_CHECKPOINT_INTERVAL = timedelta(hours=1)
_OLDEST_NEWS = timedelta(days=3)
"""An older anomaly comes from a backfill. A daily check's result is a day or two old when it arrives."""
_MOST_SERIES = 200
"""Of one check or watch, whose dimensions or fields may be without number."""


class Judgement:
    """What one origin's new readings come to."""

    def __init__(self, checkpoint: MonitorCheckpoint, batch: ReadingBatch, settings: MonitorsSettings) -> None:
        self.checkpoint, self.until = checkpoint, batch.until
        self.points: list[JudgedPoint] = []
        self.anomalies: list[SeriesAnomaly] = []
        detectors, judged, zone = checkpoint.detectors, checkpoint.judged, ZoneInfo(settings.timezone)
        wanted = dict.fromkeys(reading.series for reading in batch.readings)
        self.series = {series: series.id for series in wanted if not settings.ignores(series.name)}
        for series in [each for each in self.series if each not in detectors]:
            if checkpoint.origin.kind == "pipeline" or len(detectors) < _MOST_SERIES:
                detectors[series] = series.new_detector()
            else:
                del self.series[series]
        for reading in (each for each in batch.readings if each.series in self.series):
            series, time = reading.series, reading.time
            if (verdict := reading.feed(detectors[series], zone)) is None or (judged and time < judged):
                continue
            low, high = verdict.band or (None, None)
            self.points.append(JudgedPoint(self.series[series], time, reading.value, low, high, verdict.is_unusual))
            if verdict.anomaly and judged:
                self.anomalies.append(SeriesAnomaly(time, series, verdict.anomaly.is_rise, verdict.anomaly.message))

    @property
    def needs_saving(self) -> bool:
        """After an anomaly too: a replay might not find it again, since counts can still change."""
        saved = self.checkpoint.saved
        return bool(self.anomalies) or saved is None or self.until - saved >= _CHECKPOINT_INTERVAL


def run_round(mart: Mart, settings: MonitorsSettings, complete: Mapping[str, datetime], now: datetime) -> list[Finding]:
    """`complete` says of each pipeline until which period's end the mart has all its records.

    Returns the new findings, which wait in the outbox. Raises what the mart raises.
    """
    ends = {SeriesOrigin("pipeline", name): until for name, until in complete.items()}
    ends |= dict.fromkeys(mart.read(watches_and_checks), now)
    judgements = []
    for origin, until in ends.items():
        with mart.reading() as connection:
            checkpoint = MonitorCheckpoint.load(connection, origin)
            batch = read_series(connection, origin, checkpoint.saved, until, now)
        if batch is None or (checkpoint.judged and batch.until <= checkpoint.judged):
            continue
        judgement = Judgement(checkpoint, batch, settings)
        if judgement.anomalies:
            judgements.append(judgement)
        else:
            _commit(mart, [judgement], now)
    return _commit(mart, judgements, now) if judgements else []


def _commit(mart: Mart, judgements: list[Judgement], now: datetime) -> list[Finding]:
    """Findings are stored with the checkpoints behind them, so that neither a crash nor a rival repeats one."""
    with mart.writing() as connection:
        lock(connection, "monitors")
        anomalies = []
        for each in (each for each in judgements if each.checkpoint.is_current(connection)):
            store_points(connection, each.series, each.points)
            (each.checkpoint.save if each.needs_saving else each.checkpoint.advance)(connection, each.until)
            anomalies += [anomaly for anomaly in each.anomalies if now - anomaly.time < _OLDEST_NEWS]
        if not anomalies:
            return []
        is_near = monitor_anomalies.c.time >= min(anomalies).time - TOGETHER
        groups = group_anomalies(anomalies, reported_groups(connection, is_near))
        for group in groups:
            store_group(connection, group)
        findings = [group.finding(now) for group in groups if not group.is_reported]
        return [finding for finding in findings if store_finding(connection, finding)]
