"""Maintains each record key's current status, its open violations, and the counts of both.

Records may arrive out of order: a pipeline with a quarantine has two topics, and nothing orders the records of one
against those of the other.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import msgspec
from msgspec.structs import replace
from sqlalchemy import Connection, delete, select

from rulestream.expr.values import MASK
from rulestream.mart import bulk
from rulestream.mart.definitions import RULESET
from rulestream.mart.grains import DAY, HOUR, MINUTE, floor
from rulestream.mart.segments import Segment, read_segments, segment_of, store_segments
from rulestream.mart.tables import (
    NO_ATTRIBUTE,
    NO_RULE,
    current_counts,
    current_violations,
    definitions,
    key_changes,
    key_counts,
    key_statuses,
    truncates,
)

_CountKey: TypeAlias = tuple[int, str, Segment, tuple[tuple[int, str], ...]]
"""All that the counts distinguish in a key: its stream, status and segment, and each violation's rule and status."""

_NEVER = -1
_TRUNCATE_PAGE = 10_000
_WILDCARDS = frozenset({"[*]", ".*"})
_PATH_STEP = re.compile(r"\['(?:[^'\\]|\\.)*'\]|\[[^]]*\]|\.[^.[]+")


class ViolationRow(NamedTuple):
    """A row of `violations`."""

    record_id: int
    number: int
    time: datetime
    stream_id: int
    rule_id: int
    segment_id: int
    status: str
    path: str
    message: str | None


class CarriedVerdict(NamedTuple):
    """A rule and path skipped in the latest record because a value was unavailable, so an earlier verdict holds."""

    rule_id: int
    path: str
    evaluated_at: int = _NEVER
    """The source offset of the record whose verdict holds."""

    def covers(self, other: "ViolationRow | CarriedVerdict") -> bool:
        """A whole list may be unavailable, and then its path has wildcards for the indexes or keys."""
        if self.rule_id != other.rule_id:
            return False
        steps, others = _PATH_STEP.findall(self.path.partition("..")[0]), _PATH_STEP.findall(other.path)
        return all(a == b or not _WILDCARDS.isdisjoint((a, b)) for a, b in zip(steps, others, strict=False))


class KeyStatus(msgspec.Struct, gc=False):
    """A key's status as of one record, with that record's place in the input."""

    time: datetime
    stream_id: int
    partition: int
    offset: int
    definition_id: int
    segment: Segment
    status: str | None
    """None once the key is deleted."""
    is_quarantined: bool
    key: str | None
    carried: tuple[CarriedVerdict, ...] = ()
    violations: tuple[ViolationRow, ...] = ()
    unavailable_attributes: tuple[str, ...] = ()


def _merged(known: KeyStatus | None, arrived: KeyStatus) -> KeyStatus:
    """Returns a key's status after another of its records, which may be older if it is from the other topic."""
    if known is None:
        return arrived
    if known.is_quarantined != arrived.is_quarantined and _is_older(arrived, known):
        is_comparable = known.partition == arrived.partition
        return _with_carried_verdicts(known, arrived) if known.carried and is_comparable else known
    if arrived.status is None and known.key and MASK in known.key:
        # A delete has no row to mask its key by. This marks the key as one that must not be looked up.
        arrived = replace(arrived, key=MASK)
    if arrived.unavailable_attributes:
        kept = tuple(pair for pair in known.segment.values if pair[0] in arrived.unavailable_attributes)
        arrived = replace(arrived, segment=segment_of(arrived.segment.values + kept))
    return _with_carried_verdicts(arrived, known) if arrived.carried else arrived


def _is_older(one: KeyStatus, other: KeyStatus) -> bool:
    return one.offset < other.offset if one.partition == other.partition else one.time < other.time


def _with_carried_verdicts(latest: KeyStatus, earlier: KeyStatus) -> KeyStatus:
    """Copies from the earlier status each verdict that the latest lacks, unless it has carried over a newer one."""
    carried, violations = [], list(latest.violations)
    for place in latest.carried:
        evaluated_at = next((each.evaluated_at for each in earlier.carried if place.covers(each)), earlier.offset)
        if evaluated_at >= place.evaluated_at:
            inherited = [each for each in earlier.violations if place.covers(each)]
            violations = [each for each in violations if not place.covers(each)] + inherited
        carried.append(place._replace(evaluated_at=max(evaluated_at, place.evaluated_at)))
    statuses = {violation.status for violation in violations}
    status = "FAIL" if "FAIL" in statuses else "WARN" if statuses else "PASS"
    return replace(latest, status=status, carried=tuple(carried), violations=tuple(dict.fromkeys(violations)))


_rule_and_status = attrgetter("rule_id", "status")
_decode_carried = msgspec.json.Decoder(tuple[CarriedVerdict, ...]).decode


class KeyStatusUpdate:
    """Collects a batch's key statuses and truncates. The caller must hold the write lock."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._arrived: list[tuple[int, KeyStatus]] = []
        self._truncates: list[tuple[str, KeyStatus]] = []

    def add(self, key_id: int, latest: KeyStatus) -> None:
        self._arrived.append((key_id, latest))

    def truncate(self, ruleset: str, event: KeyStatus) -> None:
        self._truncates.append((ruleset, event))

    def store(self) -> None:
        if self._arrived:
            self._merge(self._not_truncated())
        for ruleset, event in self._truncates:
            self._clear(ruleset, event)

    def _merge(self, arrived: list[tuple[int, KeyStatus]]) -> None:
        before = self._read(sorted({key_id for key_id, _ in arrived}))
        after, changes = dict(before), list[tuple[Any, ...]]()
        for key_id, latest in arrived:
            known = after.get(key_id)
            merged = after[key_id] = _merged(known, latest)
            if known and known.status != latest.status:
                changes += _changes(key_id, known, latest if merged is known else merged)
        bulk.add_missing(self._connection, key_changes, changes)
        # An attribute that was carried over makes a segment that no record has.
        store_segments(self._connection, (each.segment for each in after.values() if each.unavailable_attributes))
        new = sorted(after.keys() - before.keys())
        bulk.append(self._connection, key_statuses, [_row(key_id, after[key_id]) for key_id in new])
        bulk.overwrite(self._connection, key_statuses, [_row(key_id, after[key_id]) for key_id in sorted(before)])
        self._replace(before, after)

    def _not_truncated(self) -> list[tuple[int, KeyStatus]]:
        """A truncate goes to one partition, so records that it removed may still come from others."""
        versions = (definitions.c.kind == RULESET) & (definitions.c.name == truncates.c.ruleset)
        query = select(truncates.c.stream_id, definitions.c.id, truncates.c.time).join(definitions, versions)
        times: dict[tuple[int, int], datetime] = {(row[0], row[1]): row[2] for row in self._connection.execute(query)}
        if not times:
            return self._arrived
        return [
            (key_id, each)
            for key_id, each in self._arrived
            if each.time >= times.get((each.stream_id, each.definition_id), each.time)
        ]

    def _clear(self, ruleset: str, event: KeyStatus) -> None:
        """Removes the keys of the truncated table whose latest record came before the truncate."""
        connection, key = self._connection, key_statuses.c
        earlier = connection.scalar(select(truncates.c.time).filter_by(stream_id=event.stream_id, ruleset=ruleset))
        bulk.overwrite(connection, truncates, [(event.stream_id, ruleset, max(event.time, earlier or event.time))])
        in_partition = key.source_partition == event.partition
        is_before = (in_partition & (key.source_offset < event.offset)) | (~in_partition & (key.time < event.time))
        versions = select(definitions.c.id).filter_by(kind=RULESET, name=ruleset)
        removed = select(key.id).where(key.stream_id == event.stream_id, key.definition_id.in_(versions), is_before)
        last = -1
        while ids := connection.scalars(removed.where(key.id > last).order_by(key.id).limit(_TRUNCATE_PAGE)).all():
            self._replace(self._read(ids), {})
            connection.execute(delete(key_statuses).where(bulk.is_in(connection, key.id, ids)))
            last = ids[-1]

    def _read(self, ids: Collection[int]) -> dict[int, KeyStatus]:
        connection = self._connection
        rows = connection.execute(select(key_statuses).where(bulk.is_in(connection, key_statuses.c.id, ids))).all()
        segments = read_segments(connection, {row[6] for row in rows})
        violated = bulk.is_in(connection, current_violations.c.key_id, [row[0] for row in rows if row[7] != "PASS"])
        violations = defaultdict(list)
        for *violation, key_id in connection.execute(select(current_violations).where(violated)):
            violations[key_id].append(ViolationRow(*violation))
        return {row[0]: _key_status(row, segments, violations.get(row[0], ())) for row in rows}

    def _replace(self, before: dict[int, KeyStatus], after: dict[int, KeyStatus]) -> None:
        """Updates the open violations and the counts from one state of some keys to another."""
        connection = self._connection
        if violated := [key_id for key_id, latest in before.items() if latest.violations]:
            connection.execute(
                delete(current_violations).where(bulk.is_in(connection, current_violations.c.key_id, violated))
            )
        # A verdict that was carried over now belongs to the key's latest attributes.
        rows = [
            (*(each._replace(segment_id=latest.segment.id) if latest.carried else each), key_id)
            for key_id, latest in after.items()
            for each in latest.violations
        ]
        bulk.append(connection, current_violations, rows)
        change = Counter(_count_keys(after.values()))
        change.subtract(Counter(_count_keys(before.values())))
        bulk.increment(connection, current_counts, _sums_of(change))


def store_key_counts(connection: Connection, now: datetime) -> None:
    """Adds how many keys have each status to the history. The caller must hold the write lock."""
    query = select(*current_counts.c["stream_id", "status", "records"])
    counts = connection.execute(query.filter_by(attribute=NO_ATTRIBUTE, rule_id=NO_RULE)).all()
    rows = [(grain, floor(now, grain), *each) for grain in (MINUTE, HOUR, DAY) for each in counts]
    bulk.overwrite(connection, key_counts, rows)


def count_by_rule(violations: Iterable[tuple[int, str]]) -> list[tuple[int, str, int, int]]:
    """Counts one record's violations, given as rule id and status.

    Returns each rule id and status with its number of violations, and of records: 1 under the rule's worst status.
    """
    counts = Counter(violations)
    return [
        (rule_id, status, count, int(status == "FAIL" or (rule_id, "FAIL") not in counts))
        for (rule_id, status), count in counts.items()
    ]


def _changes(key_id: int, one: KeyStatus, other: KeyStatus) -> list[tuple[Any, ...]]:
    """Returns the rows for `key_changes`. Records that warn or fail are stored anyway."""
    unstored = [each for each in (one, other) if each.status in ("PASS", None) and one.status != other.status]
    return [(key_id, each.time, each.partition, each.offset, each.status) for each in unstored]


def _row(key_id: int, each: KeyStatus) -> tuple[Any, ...]:
    carried = msgspec.json.encode(each.carried).decode() if each.carried else None
    return (
        key_id,
        each.time,
        each.stream_id,
        each.partition,
        each.offset,
        each.definition_id,
        each.segment.id,
        each.status,
        each.is_quarantined,
        each.key,
        carried,
    )


def _key_status(row: Sequence[Any], segments: dict[int, Segment], violations: Iterable[ViolationRow]) -> KeyStatus:
    _, time, stream_id, partition, offset, definition_id, segment_id, status, is_quarantined, key, carried = row
    segment, carried = segments[segment_id], _decode_carried(carried) if carried else ()
    return KeyStatus(
        time, stream_id, partition, offset, definition_id, segment, status, is_quarantined, key, carried, (*violations,)
    )


def _count_keys(statuses: Iterable[KeyStatus]) -> Iterator[_CountKey]:
    for each in statuses:
        if each.status:
            yield each.stream_id, each.status, each.segment, tuple(map(_rule_and_status, each.violations))


def _sums_of(change: Counter[_CountKey]) -> bulk.Sums:
    totals = bulk.sums(2)
    for (stream_id, own_status, segment, violated), keys in change.items():
        if keys:
            whole_key = NO_RULE, own_status, len(violated), 1
            for rule_id, status, violations, records in (*count_by_rule(violated), whole_key):
                for attribute, value in segment.groups:
                    counts = totals[attribute, rule_id, stream_id, status, value]
                    counts[0] += violations * keys
                    counts[1] += records * keys
    return totals
