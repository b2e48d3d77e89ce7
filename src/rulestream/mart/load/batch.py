"""Stores a batch of one pipeline's records."""

from datetime import UTC, datetime, timedelta
from typing import Any

import msgspec
from sqlalchemy import Connection, func, select

from rulestream.mart import bulk
from rulestream.mart.grains import DAY, floor
from rulestream.mart.ids import id_of
from rulestream.mart.load.arrivals import Arrival
from rulestream.mart.load.attributes import store_segments
from rulestream.mart.load.counts import Counts, is_partial
from rulestream.mart.load.keys import Keys
from rulestream.mart.load.results import Outcome
from rulestream.mart.load.verdicts import Held, Verdict, Violation
from rulestream.mart.tables import records as tables
from rulestream.settings.model import PipelineSettings

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


class Batch:
    """For one try at storing it."""

    def __init__(self, pipeline: PipelineSettings, arrivals: list[Arrival]) -> None:
        self._pipeline = pipeline
        self._arrivals = arrivals
        self._stream_ids = {topic: id_of(pipeline.name, topic) for topic in {each.topic for each in arrivals}}
        self._counts = Counts(arrivals, self._stream_ids, pipeline.results)
        self._outcomes: dict[tuple[Outcome, int], tuple[int, datetime, str]] = {}
        self._records: list[tuple[Any, ...]] = []
        self._violations: list[Violation] = []

    def store(self, connection: Connection) -> None:
        """Only in a loader's turn."""
        first_id = (connection.scalar(select(func.max(tables.records.c.id))) or 0) + 1
        keys = Keys(connection)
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

    def _keep(self, arrival: Arrival, record_id: int) -> tuple[Violation, ...]:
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
            Violation(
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

    def _outcome_id(self, outcome: Outcome, time: datetime) -> int:
        """Each day has its own copy, so that retention can remove it with that day's records."""
        if (key := (outcome, time.toordinal())) not in self._outcomes:
            entries = msgspec.json.encode(outcome.entries)
            self._outcomes[key] = id_of(key[1], entries), floor(time, DAY), entries.decode()
        return self._outcomes[key][0]

    def _verdict(self, arrival: Arrival, violations: tuple[Violation, ...]) -> Verdict:
        outcome = arrival.outcome
        return Verdict(
            _time_of(arrival),
            self._stream_ids[arrival.topic],
            arrival.partition,
            arrival.offset,
            arrival.version.definition_id if arrival.version else tables.NO_DEFINITION,
            arrival.segment,
            outcome.status if outcome else None,
            arrival.is_quarantined,
            arrival.key,
            tuple(Held(*place) for place in outcome.unavailable) if outcome and outcome.unavailable else (),
            violations,
            arrival.unavailable_attributes,
        )


def _time_of(arrival: Arrival) -> datetime:
    return _EPOCH + arrival.milliseconds * _MILLISECOND
