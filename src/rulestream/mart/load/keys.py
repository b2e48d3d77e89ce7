"""Sums that are gathered over a batch and then added to a table of counts."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple, TypeAlias

import msgspec
from sqlalchemy import Connection, delete, select

from rulestream.mart import bulk
from rulestream.mart.definitions import RULESET
from rulestream.mart.segments import Segment, read_segments, segment_of, store_segments
from rulestream.mart.tables import NO_RULE, current_counts, current_violations, definitions, key_statuses, truncates

Sums: TypeAlias = defaultdict[tuple[Any, ...], list[int]]
"""A row's counts by its primary key."""


def sums(width: int) -> Sums:
    return defaultdict(lambda: [0] * width)


def by_rule(violations: Iterable[tuple[int, str]]) -> list[tuple[int, str, int, int]]:
    """For one record's violations: each rule and status, how many, and 1 under the rule's worst status."""
    counts = Counter(violations)
    return [
        (rule_id, status, count, int(status == "FAIL" or (rule_id, "FAIL") not in counts))
        for (rule_id, status), count in counts.items()
    ]


NEVER = -1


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
    """A place where a rule could not judge the latest record, because a value was unavailable."""

    rule_id: int
    path: str
    judged_at: int = NEVER
    """The source offset of the record whose verdict stands."""

    def covers(self, other: "ViolationRow | CarriedVerdict") -> bool:
        """A whole list may be unavailable, and then its path has `[*]` for the indexes."""
        if self.rule_id != other.rule_id:
            return False
        steps, others = _STEP.findall(self.path), _STEP.findall(other.path)
        return all(a == b or "[*]" in (a, b) for a, b in zip(steps, others, strict=False))


_STEP = re.compile(r"\['(?:[^'\\]|\\.)*'\]|\[[^]]*\]|\.[^.[]+")


@dataclass(slots=True)
class KeyStatus:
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
    held: tuple[CarriedVerdict, ...] = ()
    violations: tuple[ViolationRow, ...] = ()
    unavailable_attributes: tuple[str, ...] = ()


def merged(known: KeyStatus | None, arrived: KeyStatus) -> KeyStatus:
    if known is None:
        return arrived
    if known.is_quarantined != arrived.is_quarantined and _is_older(arrived, known):
        return _completed(known, arrived) if known.held and known.partition == arrived.partition else known
    if arrived.unavailable_attributes:
        kept = tuple(pair for pair in known.segment.values if pair[0] in arrived.unavailable_attributes)
        arrived = replace(arrived, segment=segment_of(arrived.segment.values + kept))
    return _completed(arrived, known) if arrived.held else arrived


def _is_older(one: KeyStatus, other: KeyStatus) -> bool:
    return one.offset < other.offset if one.partition == other.partition else one.time < other.time


def _completed(latest: KeyStatus, earlier: KeyStatus) -> KeyStatus:
    """Takes from the earlier one each verdict that the latest lacks, unless one from in between stands already."""
    held, violations = [], list(latest.violations)
    for place in latest.held:
        judged_at = next((each.judged_at for each in earlier.held if place.covers(each)), earlier.offset)
        if judged_at >= place.judged_at:
            inherited = [each for each in earlier.violations if place.covers(each)]
            violations = [each for each in violations if not place.covers(each)] + inherited
        held.append(place._replace(judged_at=max(judged_at, place.judged_at)))
    statuses = {violation.status for violation in violations}
    status = "FAIL" if "FAIL" in statuses else "WARN" if statuses else "PASS"
    return replace(latest, status=status, held=tuple(held), violations=tuple(dict.fromkeys(violations)))


Kind = tuple[int, str, Segment, tuple[tuple[int, str], ...]]
"""All that the counts tell apart in a key: its stream, status and segment, and each violation's rule and status."""

_PAGE = 10_000
_decode_held = msgspec.json.Decoder(tuple[CarriedVerdict, ...]).decode


class KeyStatusUpdate:
    """Gathers a batch's verdicts, and stores them within a loader's turn."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._arrived: list[tuple[int, KeyStatus]] = []
        self._truncates: list[tuple[str, KeyStatus]] = []

    def add(self, key_id: int, verdict: KeyStatus) -> None:
        self._arrived.append((key_id, verdict))

    def truncate(self, ruleset: str, place: KeyStatus) -> None:
        self._truncates.append((ruleset, place))

    def store(self) -> None:
        if self._arrived:
            self._merge(self._since_truncates())
        for ruleset, place in self._truncates:
            self._empty(ruleset, place)

    def _merge(self, arrived: list[tuple[int, KeyStatus]]) -> None:
        before = self._read({key_id for key_id, _ in arrived})
        after = dict(before)
        for key_id, verdict in arrived:
            after[key_id] = merged(after.get(key_id), verdict)
        # An attribute that was carried over makes a segment that no record has.
        store_segments(self._connection, (each.segment for each in after.values() if each.unavailable_attributes))
        bulk.overwrite(self._connection, key_statuses, [_row(*each) for each in sorted(after.items())])
        self._replace(before, after)

    def _since_truncates(self) -> list[tuple[int, KeyStatus]]:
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

    def _empty(self, ruleset: str, place: KeyStatus) -> None:
        connection, key = self._connection, key_statuses.c
        earlier = connection.scalar(select(truncates.c.time).filter_by(stream_id=place.stream_id, ruleset=ruleset))
        bulk.overwrite(connection, truncates, [(place.stream_id, ruleset, max(place.time, earlier or place.time))])
        is_beside = key.source_partition == place.partition
        is_before = (is_beside & (key.source_offset < place.offset)) | (~is_beside & (key.time < place.time))
        versions = select(definitions.c.id).filter_by(kind=RULESET, name=ruleset)
        removed = select(key.id).where(key.stream_id == place.stream_id, key.definition_id.in_(versions), is_before)
        last = -1
        while ids := connection.scalars(removed.where(key.id > last).order_by(key.id).limit(_PAGE)).all():
            self._replace(self._read(ids), {})
            connection.execute(delete(key_statuses).where(bulk.among(connection, key.id, ids)))
            last = ids[-1]

    def _read(self, ids: Collection[int]) -> dict[int, KeyStatus]:
        connection = self._connection
        rows = connection.execute(select(key_statuses).where(bulk.among(connection, key_statuses.c.id, ids))).all()
        segments = read_segments(connection, {row[6] for row in rows})
        violated = bulk.among(connection, current_violations.c.key_id, [row[0] for row in rows if row[7] != "PASS"])
        violations = defaultdict(list)
        for *violation, key_id in connection.execute(select(current_violations).where(violated)):
            violations[key_id].append(ViolationRow(*violation))
        return {row[0]: _verdict(row, segments, violations.get(row[0], ())) for row in rows}

    def _replace(self, before: dict[int, KeyStatus], after: dict[int, KeyStatus]) -> None:
        """Brings the current violations and the counts from one state of some keys to another."""
        connection = self._connection
        if violated := [key_id for key_id, verdict in before.items() if verdict.violations]:
            connection.execute(
                delete(current_violations).where(bulk.among(connection, current_violations.c.key_id, violated))
            )
        # A verdict that was held over now belongs to the key's latest attributes.
        rows = [
            (*(each._replace(segment_id=verdict.segment.id) if verdict.held else each), key_id)
            for key_id, verdict in after.items()
            for each in verdict.violations
        ]
        bulk.append(connection, current_violations, rows)
        change = Counter(_counted(after.values()))
        change.subtract(Counter(_counted(before.values())))
        bulk.add_up(connection, current_counts, _sums_of(change))


def _row(key_id: int, each: KeyStatus) -> tuple[Any, ...]:
    held = msgspec.json.encode(each.held).decode() if each.held else None
    source = each.time, each.stream_id, each.partition, each.offset
    return key_id, *source, each.definition_id, each.segment.id, each.status, each.is_quarantined, each.key, held


def _verdict(row: Sequence[Any], segments: dict[int, Segment], violations: Iterable[ViolationRow]) -> KeyStatus:
    _, time, stream_id, partition, offset, definition_id, segment_id, status, is_quarantined, key, held = row
    segment, held = segments[segment_id], _decode_held(held) if held else ()
    return KeyStatus(
        time, stream_id, partition, offset, definition_id, segment, status, is_quarantined, key, held, (*violations,)
    )


def _counted(verdicts: Iterable[KeyStatus]) -> Iterator[Kind]:
    for each in verdicts:
        if each.status:
            violated = tuple([(violation.rule_id, violation.status) for violation in each.violations])
            yield each.stream_id, each.status, each.segment, violated


def _sums_of(change: Counter[Kind]) -> Sums:
    totals = sums(2)
    for (stream_id, own_status, segment, violated), keys in change.items():
        if keys:
            for rule_id, status, violations, records in (*by_rule(violated), (NO_RULE, own_status, len(violated), 1)):
                for attribute, value in segment.groups:
                    counts = totals[attribute, rule_id, stream_id, status, value]
                    counts[0] += violations * keys
                    counts[1] += records * keys
    return totals
