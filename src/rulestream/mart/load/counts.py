"""A batch's counts by time."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import lru_cache

from sqlalchemy import Connection

from rulestream.mart import bulk
from rulestream.mart.grains import DAY, HOUR, MINUTE, MINUTES_KEPT
from rulestream.mart.load.arrivals import Arrival
from rulestream.mart.load.results import Outcome
from rulestream.mart.load.tallies import by_rule, sums
from rulestream.mart.load.versions import Version
from rulestream.mart.tables.records import NO_DEFINITION, record_counts, rule_counts, violation_counts
from rulestream.rules.outcome import Results


class Counts:
    def __init__(self, arrivals: list[Arrival], stream_ids: Mapping[str, int], listed: Results) -> None:
        self._listed = listed
        self._records, self._results, self._violations = sums(2), sums(1), sums(2)
        self._oldest_minute = (time.time() - MINUTES_KEPT.total_seconds()) // MINUTE
        self._count_records(arrivals, stream_ids)
        self._count_violations([each for each in arrivals if each.status != "PASS"], stream_ids)

    def store(self, connection: Connection) -> None:
        bulk.add_up(connection, record_counts, self._records)
        bulk.add_up(connection, rule_counts, self._results)
        bulk.add_up(connection, violation_counts, self._violations)

    def _count_records(self, arrivals: list[Arrival], stream_ids: Mapping[str, int]) -> None:
        alike = Counter(
            (each.milliseconds // 60_000, each.topic, each.version, each.status, each.outcome) for each in arrivals
        )
        results: Counter[tuple[int, int, int, int, str]] = Counter()
        for (minute, topic, version, status, outcome), records in alike.items():
            place = stream_ids[topic], version.definition_id if version else NO_DEFINITION
            lacking = records * is_partial(outcome, version, self._listed)
            for period in self._periods(minute):
                counts = self._records[*period, *place, status]
                counts[0] += records
                counts[1] += lacking
            for (rule_id, rule_status), count in outcome.counts.items() if outcome else ():
                results[minute, *place, rule_id, rule_status] += count * records
        for (minute, *rest), count in results.items():
            for period in self._periods(minute):
                self._results[*period, *rest][0] += count

    def _count_violations(self, arrivals: list[Arrival], stream_ids: Mapping[str, int]) -> None:
        alike = Counter(
            (each.milliseconds // 3_600_000, each.topic, each.outcome, group)
            for each in arrivals
            if each.outcome
            for group in each.segment.groups
        )
        violated = {
            outcome: by_rule((each.rule_id, each.status) for each in outcome.violations)
            for outcome in {outcome for _, _, outcome, _ in alike}
        }
        for (hour, topic, outcome, (attribute, value)), times in alike.items():
            for period in _coarse_periods(hour):
                for rule_id, status, violations, records in violated[outcome]:
                    counts = self._violations[attribute, *period, rule_id, stream_ids[topic], status, value]
                    counts[0] += violations * times
                    counts[1] += records * times

    def _periods(self, minute: int) -> Iterable[tuple[int, datetime]]:
        coarse = _coarse_periods(minute // 60)
        return coarse if minute < self._oldest_minute else (*coarse, _period(MINUTE, minute * MINUTE))


def is_partial(outcome: Outcome | None, version: Version | None, listed: Results) -> bool:
    """Whether entries were left out. The setting alone cannot tell: it may have changed, and large outputs are cut."""
    if outcome is None or version is None or outcome.shows_everything:
        return False
    return listed != "all" or not version.certain_rules <= {name.partition("/")[0] for name in outcome.rule_ids}


@lru_cache(maxsize=1000)
def _coarse_periods(hour: int) -> tuple[tuple[int, datetime], ...]:
    return _period(HOUR, hour * HOUR), _period(DAY, hour * HOUR)


def _period(grain: int, seconds: int) -> tuple[int, datetime]:
    return grain, datetime.fromtimestamp(seconds - seconds % grain, UTC)
