"""What a key's current status is, given its records in whatever order they arrive.

A pipeline with a quarantine has two topics, and nothing orders the records of one against those of the other.
"""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from rulestream.mart.load.attributes import Segment, segment_of

NEVER = -1


class Violation(NamedTuple):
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


class Held(NamedTuple):
    """A place where a rule could not judge the latest record, because a value was unavailable."""

    rule_id: int
    path: str
    judged_at: int = NEVER
    """The source offset of the record whose verdict stands."""

    def covers(self, other: "Violation | Held") -> bool:
        """A whole list may be unavailable, and then its path has `[*]` for the indexes."""
        if self.rule_id != other.rule_id:
            return False
        steps, others = _STEP.findall(self.path), _STEP.findall(other.path)
        return all(a == b or "[*]" in (a, b) for a, b in zip(steps, others, strict=False))


_STEP = re.compile(r"\['(?:[^'\\]|\\.)*'\]|\[[^]]*\]|\.[^.[]+")


@dataclass(slots=True)
class Verdict:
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
    held: tuple[Held, ...] = ()
    violations: tuple[Violation, ...] = ()
    unavailable_attributes: tuple[str, ...] = ()


def merged(known: Verdict | None, arrived: Verdict) -> Verdict:
    if known is None:
        return arrived
    if known.is_quarantined != arrived.is_quarantined and _is_older(arrived, known):
        return _completed(known, arrived) if known.held and known.partition == arrived.partition else known
    if arrived.unavailable_attributes:
        kept = tuple(pair for pair in known.segment.values if pair[0] in arrived.unavailable_attributes)
        arrived = replace(arrived, segment=segment_of(arrived.segment.values + kept))
    return _completed(arrived, known) if arrived.held else arrived


def _is_older(one: Verdict, other: Verdict) -> bool:
    return one.offset < other.offset if one.partition == other.partition else one.time < other.time


def _completed(latest: Verdict, earlier: Verdict) -> Verdict:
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
