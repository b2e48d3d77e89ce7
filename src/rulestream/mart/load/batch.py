"""Stores a batch of one pipeline's records."""

import time
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

import msgspec
from sqlalchemy import Connection, func, select

from rulestream.mart import bulk, tables
from rulestream.mart.grains import DAY, HOUR, MINUTE, MINUTES_KEPT, floor
from rulestream.mart.load.keys import CarriedVerdict, KeyStatus, KeyStatusUpdate, ViolationRow, by_rule, sums
from rulestream.mart.load.parser import ParsedOutput, ResultPattern, RuleSetVersion
from rulestream.mart.segments import store_segments
from rulestream.mart.tables import NO_DEFINITION, id_of, record_counts, rule_counts, violation_counts
from rulestream.rules.outcome import Results
from rulestream.settings.model import PipelineSettings

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


class OutputBatch:
    """For one try at storing it."""

    def __init__(self, pipeline: PipelineSettings, arrivals: list[ParsedOutput]) -> None:
        self._pipeline = pipeline
        self._arrivals = arrivals
        self._stream_ids = {topic: id_of(pipeline.name, topic) for topic in {each.topic for each in arrivals}}
        self._counts = BatchCounts(arrivals, self._stream_ids, pipeline.results)
        self._outcomes: dict[tuple[ResultPattern, int], tuple[int, datetime, str]] = {}
        self._records: list[tuple[Any, ...]] = []
        self._violations: list[ViolationRow] = []

    def store(self, connection: Connection) -> None:
        """Only in a loader's turn."""
        first_id = (connection.scalar(select(func.max(tables.records.c.id))) or 0) + 1
        keys = KeyStatusUpdate(connection)
        for arrival in self._arrivals:
            violations = self._keep(arrival, first_id + len(self._records)) if arrival.status != "PASS" else ()
            if arrival.key_id is not None:
                keys.add(arrival.key_id, self._verdict(arrival, violations))
            elif arrival.op == "truncate" and arrival.version:
                keys.truncate(arrival.version.ruleset, self._verdict(arrival, ()))
        self._store_dimensions(connection)
        bulk.add_missing(connection, tables.outcomes, self._outcomes.values())
        bulk.append(connection, tables.records, self._records)
        bulk.append(connection, tables.violations, self._violations)
        self._counts.store(connection)
        keys.store()

    def _store_dimensions(self, connection: Connection) -> None:
        streams = [(stream_id, self._pipeline.name, topic) for topic, stream_id in self._stream_ids.items()]
        outcomes = {each.outcome for each in self._arrivals if each.outcome}
        rules = {(rule_id, each.ruleset, name) for each in outcomes for name, rule_id in each.rule_ids.items()}
        bulk.add_missing(connection, tables.streams, streams)
        bulk.add_missing(connection, tables.rules, rules)
        store_segments(connection, (each.segment for each in self._arrivals))

    def _keep(self, arrival: ParsedOutput, record_id: int) -> tuple[ViolationRow, ...]:
        outcome, version = arrival.outcome, arrival.version
        if outcome is None or version is None:
            return ()
        time, stream_id, segment_id = _time_of(arrival), self._stream_ids[arrival.topic], arrival.segment.id
        details = b"[%b]" % b",".join(arrival.texts)
        self._records.append(
            (
                *(record_id, time, stream_id, arrival.partition, arrival.offset),
                *(version.definition_id, segment_id, self._outcome_id(outcome, time)),
                *(arrival.status, is_partial(outcome, version, self._pipeline.results)),
                *(arrival.op, arrival.key, details.decode(), arrival.content),
            )
        )
        texts = msgspec.json.decode(details)
        violations = tuple(
            ViolationRow(
                record_id,
                number,
                time,
                stream_id,
                rule_id,
                segment_id,
                status,
                path,
                None if text is None else texts[text],
            )
            for number, rule_id, status, path, text in outcome.violations
        )
        self._violations += violations
        return violations

    def _outcome_id(self, outcome: ResultPattern, time: datetime) -> int:
        """Each day has its own copy, so that retention can remove it with that day's records."""
        if (key := (outcome, time.toordinal())) not in self._outcomes:
            entries = msgspec.json.encode(outcome.entries)
            self._outcomes[key] = id_of(key[1], entries), floor(time, DAY), entries.decode()
        return self._outcomes[key][0]

    def _verdict(self, arrival: ParsedOutput, violations: tuple[ViolationRow, ...]) -> KeyStatus:
        outcome = arrival.outcome
        return KeyStatus(
            _time_of(arrival),
            self._stream_ids[arrival.topic],
            arrival.partition,
            arrival.offset,
            arrival.version.definition_id if arrival.version else tables.NO_DEFINITION,
            arrival.segment,
            outcome.status if outcome else None,
            arrival.is_quarantined,
            arrival.key,
            tuple(CarriedVerdict(*place) for place in outcome.unavailable) if outcome and outcome.unavailable else (),
            violations,
            arrival.unavailable_attributes,
        )


def _time_of(arrival: ParsedOutput) -> datetime:
    return _EPOCH + arrival.milliseconds * _MILLISECOND


class BatchCounts:
    def __init__(self, arrivals: list[ParsedOutput], stream_ids: Mapping[str, int], listed: Results) -> None:
        self._listed = listed
        self._records, self._results, self._violations = sums(2), sums(1), sums(2)
        self._oldest_minute = (time.time() - MINUTES_KEPT.total_seconds()) // MINUTE
        self._count_records(arrivals, stream_ids)
        self._count_violations([each for each in arrivals if each.status != "PASS"], stream_ids)

    def store(self, connection: Connection) -> None:
        bulk.add_up(connection, record_counts, self._records)
        bulk.add_up(connection, rule_counts, self._results)
        bulk.add_up(connection, violation_counts, self._violations)

    def _count_records(self, arrivals: list[ParsedOutput], stream_ids: Mapping[str, int]) -> None:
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

    def _count_violations(self, arrivals: list[ParsedOutput], stream_ids: Mapping[str, int]) -> None:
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


def is_partial(outcome: ResultPattern | None, version: RuleSetVersion | None, listed: Results) -> bool:
    """Whether entries were left out. The setting alone cannot tell: it may have changed, and large outputs are cut."""
    if outcome is None or version is None or outcome.shows_everything:
        return False
    return listed != "all" or not version.certain_rules <= {name.partition("/")[0] for name in outcome.rule_ids}


@lru_cache(maxsize=1000)
def _coarse_periods(hour: int) -> tuple[tuple[int, datetime], ...]:
    return _period(HOUR, hour * HOUR), _period(DAY, hour * HOUR)


def _period(grain: int, seconds: int) -> tuple[int, datetime]:
    return grain, datetime.fromtimestamp(seconds - seconds % grain, UTC)
