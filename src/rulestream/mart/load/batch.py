"""Stores a batch of one pipeline's outputs: its records, violations, counts and key statuses."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any

import msgspec
from sqlalchemy import Connection, func, select

from rulestream.expr.times import EPOCH
from rulestream.mart import bulk, tables
from rulestream.mart.grains import DAY, HOUR, MINUTE, MINUTES_KEPT, floor
from rulestream.mart.load.keys import CarriedVerdict, KeyStatus, KeyStatusUpdate, ViolationRow, count_by_rule
from rulestream.mart.load.parser import ParsedOutput, RuleSetVersion
from rulestream.mart.patterns import PatternEntry, ResultPattern
from rulestream.mart.segments import store_segments
from rulestream.mart.tables import NO_ATTRIBUTE, NO_DEFINITION, id_of
from rulestream.results.result import VIOLATION_STATUSES
from rulestream.settings.model import PipelineSettings

_MILLISECOND = timedelta(milliseconds=1)


class OutputBatch:
    """Serves one attempt to store the outputs. The counts are computed first, before the write lock is taken."""

    def __init__(self, pipeline: PipelineSettings, outputs: list[ParsedOutput]) -> None:
        self._pipeline = pipeline
        self._outputs = outputs
        self._stream_ids = {topic: id_of(pipeline.name, topic) for topic in {each.topic for each in outputs}}
        self._counts = _BatchCounts(pipeline, outputs, self._stream_ids)
        self._shadow = _ShadowResults(outputs, self._stream_ids)
        self._patterns: dict[tuple[ResultPattern, int], tuple[int, datetime, str]] = {}
        self._records: list[tuple[Any, ...]] = []
        self._violations: list[ViolationRow] = []

    def store(self, connection: Connection) -> None:
        """The caller must hold the write lock."""
        first_id = (connection.scalar(select(func.max(tables.records.c.id))) or 0) + 1
        keys = KeyStatusUpdate(connection)
        for output in self._outputs:
            violations = self._add_record(output, first_id + len(self._records)) if output.status != "PASS" else ()
            if output.key_id is not None:
                keys.add(output.key_id, self._key_status(output, violations))
            elif output.op == "truncate" and output.version:
                keys.truncate(output.version.ruleset, self._key_status(output, ()))
        self._store_dimensions(connection)
        self._store_patterns(connection)
        bulk.append(connection, tables.records, self._records)
        bulk.append(connection, tables.violations, self._violations)
        self._counts.store(connection)
        self._shadow.store(connection)
        keys.store()

    def _store_dimensions(self, connection: Connection) -> None:
        streams = [(stream_id, self._pipeline.name, topic) for topic, stream_id in self._stream_ids.items()]
        patterns = {each.pattern for each in self._outputs if each.pattern}
        rules = {(rule_id, each.ruleset, name) for each in patterns for name, rule_id in each.rule_ids.items()}
        bulk.add_missing(connection, tables.streams, streams)
        bulk.add_missing(connection, tables.rules, rules)
        firsts = {(each.topic, each.schema): each for each in reversed(self._outputs) if each.schema is not None}
        schemas = [(self._stream_ids[topic], schema, _time_of(each)) for (topic, schema), each in firsts.items()]
        bulk.add_missing(connection, tables.stream_schemas, schemas)
        store_segments(connection, (each.segment for each in self._outputs))

    def _store_patterns(self, connection: Connection) -> None:
        """They are long and nearly all stored already, so asking is cheaper than sending them."""
        rows, column = {row[0]: row for row in self._patterns.values()}, tables.outcomes.c.id
        stored = set(connection.scalars(select(column).where(bulk.is_in(connection, column, rows))))
        bulk.append(connection, tables.outcomes, [row for row in rows.values() if row[0] not in stored])

    def _add_record(self, output: ParsedOutput, record_id: int) -> tuple[ViolationRow, ...]:
        """Adds a row for the record and one for each of its violations, and returns the latter."""
        pattern, version = output.pattern, output.version
        if pattern is None or version is None:
            return ()
        at, stream_id, segment_id = _time_of(output), self._stream_ids[output.topic], output.segment.id
        details = b"[%b]" % b",".join(output.texts)
        self._records.append(
            (
                *(record_id, at, stream_id, output.partition, output.offset),
                *(version.definition_id, segment_id, self._pattern_id(pattern, at)),
                *(output.status, _is_partial(pattern, version, self._pipeline)),
                *(output.op, output.key, details.decode(), output.content, output.key_id),
            )
        )
        texts, violations = msgspec.json.decode(details), []
        for number, rule_id, status, path, text in pattern.violations:
            message = None if text is None else texts[text]
            violations.append(
                ViolationRow(record_id, number, at, stream_id, rule_id, segment_id, status, path, message)
            )
        self._violations += violations
        return tuple(violations)

    def _pattern_id(self, pattern: ResultPattern, at: datetime) -> int:
        """Each day has its own copy of a pattern, so that retention can remove it with that day's records."""
        day, entries = at.toordinal(), pattern.stored_entries
        if (pattern, day) not in self._patterns:
            self._patterns[pattern, day] = id_of(day, entries), floor(at, DAY), entries.decode()
        return self._patterns[pattern, day][0]

    def _key_status(self, output: ParsedOutput, violations: tuple[ViolationRow, ...]) -> KeyStatus:
        pattern = output.pattern
        return KeyStatus(
            _time_of(output),
            self._stream_ids[output.topic],
            output.partition,
            output.offset,
            output.version.definition_id if output.version else NO_DEFINITION,
            output.segment,
            pattern.status if pattern else None,
            output.is_quarantined,
            output.key,
            tuple(CarriedVerdict(*each) for each in pattern.unavailable) if pattern and pattern.unavailable else (),
            violations,
            output.unavailable_attributes,
        )


class _BatchCounts:
    """What a batch adds to the counts of records, results and violations in each period."""

    def __init__(self, pipeline: PipelineSettings, outputs: list[ParsedOutput], stream_ids: Mapping[str, int]) -> None:
        self._pipeline = pipeline
        self._stream_ids = stream_ids
        self._records, self._results, self._violations = bulk.sums(2), bulk.sums(1), bulk.sums(2)
        self._oldest_minute = (time.time() - MINUTES_KEPT.total_seconds()) // MINUTE
        self._by_attribute = bulk.sums(1)
        self._count_records(outputs)
        self._count_by_attribute(outputs)
        self._count_violations([each for each in outputs if each.status != "PASS"])

    def store(self, connection: Connection) -> None:
        bulk.increment(connection, tables.record_counts, self._records)
        bulk.increment(connection, tables.rule_counts, self._results)
        bulk.increment(connection, tables.violation_counts, self._violations)
        bulk.increment(connection, tables.attribute_counts, self._by_attribute)

    def _count_by_attribute(self, outputs: list[ParsedOutput]) -> None:
        alike = Counter((each.milliseconds // 3_600_000, each.topic, each.segment) for each in outputs if each.pattern)
        for (hour, topic, segment), records in alike.items():
            where = _hour_and_day(hour)[0][1], self._stream_ids[topic]
            for group in (*segment.groups, *((NO_ATTRIBUTE, name) for name, _ in segment.values)):
                self._by_attribute[*group, *where][0] += records

    def _count_records(self, outputs: list[ParsedOutput]) -> None:
        alike = Counter(
            (each.milliseconds // 60_000, each.topic, each.version, each.status, each.pattern) for each in outputs
        )
        results: Counter[tuple[int, int, int, int, str]] = Counter()
        for (minute, topic, version, status, pattern), records in alike.items():
            source = self._stream_ids[topic], version.definition_id if version else NO_DEFINITION
            partial = records if _is_partial(pattern, version, self._pipeline) else 0
            for period in self._periods(minute):
                counts = self._records[*period, *source, status]
                counts[0] += records
                counts[1] += partial
            for (rule_id, rule_status), count in pattern.counts.items() if pattern else ():
                results[minute, *source, rule_id, rule_status] += count * records
        for (minute, *rest), count in results.items():
            for period in self._periods(minute):
                self._results[*period, *rest][0] += count

    def _count_violations(self, outputs: list[ParsedOutput]) -> None:
        alike = Counter(
            (each.milliseconds // 3_600_000, each.topic, each.pattern, group)
            for each in outputs
            if each.pattern
            for group in each.segment.groups
        )
        by_rule = {
            pattern: count_by_rule((each.rule_id, each.status) for each in pattern.violations)
            for pattern in {pattern for _, _, pattern, _ in alike}
        }
        for (hour, topic, pattern, (attribute, value)), times in alike.items():
            for period in _hour_and_day(hour):
                for rule_id, status, violations, records in by_rule[pattern]:
                    counts = self._violations[attribute, *period, rule_id, self._stream_ids[topic], status, value]
                    counts[0] += violations * times
                    counts[1] += records * times

    def _periods(self, minute: int) -> Iterable[tuple[int, datetime]]:
        coarse = _hour_and_day(minute // 60)
        return coarse if minute < self._oldest_minute else (*coarse, _period(MINUTE, minute * MINUTE))


class _ShadowResults:
    """What a batch adds to the tables of shadow rules. As for other rules, alternatives are left out."""

    def __init__(self, outputs: list[ParsedOutput], stream_ids: Mapping[str, int]) -> None:
        self._counts = bulk.sums(1)
        self._violations: list[tuple[Any, ...]] = []
        alike = defaultdict(list)
        for each in outputs:
            if each.pattern and each.pattern.shadow and each.version:
                alike[each.milliseconds // 3_600_000, stream_ids[each.topic], each.version, each.pattern].append(each)
        for (hour, stream_id, version, pattern), records in alike.items():
            for rule, entry in pattern.shadow:
                if not version.definition.is_under_until_pass(rule):
                    self._add(hour, stream_id, version.definition_id, entry, records)

    def store(self, connection: Connection) -> None:
        bulk.increment(connection, tables.shadow_counts, self._counts)
        bulk.add_missing(connection, tables.shadow_violations, self._violations)

    def _add(
        self, hour: int, stream_id: int, definition_id: int, entry: PatternEntry, records: list[ParsedOutput]
    ) -> None:
        for period in _hour_and_day(hour):
            self._counts[*period, stream_id, definition_id, entry.rule_id, entry.status][0] += len(records)
        for each in records if entry.status in VIOLATION_STATUSES else ():
            message = None if entry.text is None else msgspec.json.decode(each.texts[entry.text])
            key = _time_of(each), stream_id, each.partition, each.offset, definition_id, entry.number
            self._violations.append((*key, entry.rule_id, each.segment.id, entry.status, entry.path, each.key, message))


def _is_partial(pattern: ResultPattern | None, version: RuleSetVersion | None, pipeline: PipelineSettings) -> bool:
    """Whether entries were left out. The setting alone cannot tell: it may have changed, and large outputs are cut."""
    if pattern is None or version is None or pattern.is_complete:
        return False
    listed = {name.partition("/")[0] for name in pattern.rule_ids}
    return pipeline.results != "all" or not version.definition.unconditional_rules <= listed


def _time_of(output: ParsedOutput) -> datetime:
    return EPOCH + output.milliseconds * _MILLISECOND


@lru_cache(maxsize=1000)
def _hour_and_day(hour: int) -> tuple[tuple[int, datetime], ...]:
    return _period(HOUR, hour * HOUR), _period(DAY, hour * HOUR)


def _period(grain: int, seconds: int) -> tuple[int, datetime]:
    return grain, datetime.fromtimestamp(seconds - seconds % grain, UTC)
