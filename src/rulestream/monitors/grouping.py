"""Makes one finding of the anomalies of series that move together."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

from rulestream.findings.finding import Finding, stable_id
from rulestream.monitors.series import Series
from rulestream.results.result import Status

KIND = "anomaly"
TOGETHER = timedelta(minutes=15)

_METHOD_VERSION = "1"
_IN_MESSAGE, _IN_DETAILS = 3, 20


class SeriesAnomaly(NamedTuple):
    time: datetime
    series: Series
    is_rise: bool
    message: str

    @property
    def is_harmful(self) -> bool:
        return (self.series.kind, self.is_rise) in (("volume", False), ("failures", True))


@dataclass
class AnomalyGroup:
    finding_id: str
    anomalies: list[SeriesAnomaly] = field(default_factory=list)
    is_reported: bool = False

    def accepts(self, anomaly: SeriesAnomaly) -> bool:
        """Once it is reported, only a series that follows the others may join, so that no other news is hidden."""
        if abs(anomaly.time - self.anomalies[0].time) > TOGETHER:
            return False
        if not self.is_reported:
            return True
        kind, is_rise = anomaly.series.kind, anomaly.is_rise
        alike = [each.series for each in self.anomalies if (each.series.kind, each.is_rise) == (kind, is_rise)]
        origins = {series.origin for series in alike}
        return anomaly.series not in alike and (anomaly.series.origin in origins or len(origins) > 1)

    @property
    def by_importance(self) -> list[SeriesAnomaly]:
        return sorted(self.anomalies, key=lambda each: (not each.is_harmful, each.series.kind != "volume"))

    def finding(self, now: datetime) -> Finding:
        ordered = self.by_importance
        origins, count = {each.series.origin for each in ordered}, len({each.series for each in ordered})
        message = "; ".join(f"{each.series.title}: {each.message}" for each in ordered[:_IN_MESSAGE])
        if count > 1:
            lead = ", among them" if count > _IN_MESSAGE else ":"
            message = f"{count} series left their usual course{lead} {message}"
        listed = [{"series": each.series.name, "time": each.time, "message": each.message} for each in ordered]
        return Finding(
            id=self.finding_id,
            kind=KIND,
            name=origins.pop() if len(origins) == 1 else "several",
            version=_METHOD_VERSION,
            status=Status.FAIL if ordered[0].is_harmful else Status.WARN,
            time=now,
            message=message,
            details={"count": count, "anomalies": listed[:_IN_DETAILS]},
        )


def group_anomalies(new: Iterable[SeriesAnomaly], reported: Sequence[AnomalyGroup]) -> list[AnomalyGroup]:
    """Adds each anomaly to a group that was reported lately or to a new one, and returns all of those."""
    groups = list(reported)
    for anomaly in sorted(new):
        if (group := next((each for each in groups if each.accepts(anomaly)), None)) is None:
            groups.append(group := AnomalyGroup(stable_id(KIND, anomaly.series.name, anomaly.time.isoformat())))
        group.anomalies.append(anomaly)
    return groups
