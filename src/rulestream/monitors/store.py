"""Monitors in the mart: their detectors, the points that they have judged, and their anomalies."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import msgspec
from sqlalchemy import ColumnElement, Connection, delete, select, update

from rulestream.errors import SetupError
from rulestream.mart import bulk
from rulestream.mart.database import upsert
from rulestream.mart.tables import monitor_anomalies, monitor_checkpoints, monitor_points, monitor_series
from rulestream.monitors.grouping import AnomalyGroup, SeriesAnomaly
from rulestream.monitors.series import Series, SeriesDetector, SeriesOrigin

FORMAT = 1
POINTS_KEPT = 4032
"""Of each series: two weeks of periods."""

_Detectors = list[tuple[Series, SeriesDetector]]
_OF_A_SERIES = monitor_series.c["kind", "origin", "subject"]


class JudgedPoint(NamedTuple):
    series_id: int
    time: datetime
    value: float
    low: float | None
    high: float | None
    is_unusual: bool


@dataclass
class MonitorCheckpoint:
    """The detectors of one origin. They have seen what is before `saved`, and are brought up to date by a replay."""

    origin: SeriesOrigin
    judged: datetime | None = None
    """What is before it has been reported, or was history at the first start."""
    saved: datetime | None = None
    detectors: dict[Series, SeriesDetector] = field(default_factory=dict)

    @classmethod
    def load(cls, connection: Connection, origin: SeriesOrigin) -> "MonitorCheckpoint":
        """Raises SetupError."""
        if not (row := connection.execute(select(monitor_checkpoints).filter_by(**origin._asdict())).first()):
            return cls(origin)
        if row.format != FORMAT:
            raise SetupError(
                f"the mart's monitors have format {row.format}, and this release reads {FORMAT}; upgrade it"
            )
        return cls(origin, row.judged, row.saved, dict(msgspec.json.decode(row.detectors, type=_Detectors)))

    def is_current(self, connection: Connection) -> bool:
        """False if another process has judged further since it was loaded."""
        stored = connection.scalar(select(monitor_checkpoints.c.judged).filter_by(**self.origin._asdict()))
        return bool(stored == self.judged)

    def advance(self, connection: Connection, until: datetime) -> None:
        connection.execute(update(monitor_checkpoints).filter_by(**self.origin._asdict()).values(judged=until))

    def save(self, connection: Connection, until: datetime) -> None:
        """Also removes the oldest points of its series."""
        detectors = msgspec.json.encode(list(self.detectors.items())).decode()
        row = {"format": FORMAT, "judged": until, "saved": until, "detectors": detectors}
        upsert(connection, monitor_checkpoints, [self.origin._asdict() | row])
        points = monitor_points.c
        for series in self.detectors:
            newest = select(points.time).filter_by(series_id=series.id).order_by(points.time.desc())
            cutoff = newest.offset(POINTS_KEPT).limit(1).correlate(None).scalar_subquery()
            connection.execute(delete(monitor_points).filter_by(series_id=series.id).where(points.time <= cutoff))


def store_points(connection: Connection, series: Iterable[Series], points: list[JudgedPoint]) -> None:
    bulk.add_missing(connection, monitor_series, [(each.id, *each) for each in series])
    bulk.add_missing(connection, monitor_points, points)


def store_group(connection: Connection, group: AnomalyGroup) -> None:
    rows = [(each.series.id, each.time, group.finding_id, each.is_rise, each.message) for each in group.anomalies]
    bulk.add_missing(connection, monitor_anomalies, rows)


def reported_groups(connection: Connection, where: ColumnElement[bool]) -> list[AnomalyGroup]:
    """The whole of each group that has an anomaly for which the condition holds, oldest first."""
    anomalies = monitor_anomalies.c
    query = select(*_OF_A_SERIES, monitor_anomalies).join(monitor_series, monitor_series.c.id == anomalies.series_id)
    query = query.where(anomalies.finding_id.in_(select(anomalies.finding_id).where(where).correlate(None)))
    groups: dict[str, AnomalyGroup] = {}
    for row in connection.execute(query.order_by(anomalies.time, *_OF_A_SERIES)):
        group = groups.setdefault(row.finding_id, AnomalyGroup(row.finding_id, is_reported=True))
        group.anomalies.append(SeriesAnomaly(row.time, Series(*row[:3]), row.is_rise, row.message))
    return list(groups.values())
