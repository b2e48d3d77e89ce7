"""Queries on what shadow rules found. Of a selection they use the period, the pipeline and the rule."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection, select

from rulestream.mart.read.counts import RuleCount
from rulestream.mart.read.selection import Selection, indexed_where, total
from rulestream.mart.read.violations import StoredViolation
from rulestream.mart.segments import read_segments
from rulestream.mart.tables import definitions, rules, shadow_counts, shadow_violations, streams


@dataclass(frozen=True)
class ShadowCount(RuleCount):
    passed: int
    skipped: int
    """These two are too low where results are partial."""


def shadow_rules(connection: Connection, selection: Selection, limit: int = 50) -> list[ShadowCount]:
    """Returns the rules that would fail most first."""
    counts = shadow_counts.c
    warned, failed, *others = (
        total(counts.results, counts.status == each) for each in ("WARN", "FAIL", "PASS", "SKIP")
    )
    names = streams.c.pipeline, rules.c.ruleset, rules.c.name
    query = (
        select(warned, failed, *names, *others)
        .join_from(shadow_counts, rules, rules.c.id == counts.rule_id)
        .join(streams, streams.c.id == counts.stream_id)
        .where(_of_any_status(selection).where(shadow_counts))
        .group_by(*names)
        .order_by(failed.desc(), warned.desc(), *names)
    )
    return [ShadowCount(*row) for row in connection.execute(query.limit(limit))]


def newest_shadow_violations(connection: Connection, selection: Selection, limit: int = 20) -> list[StoredViolation]:
    found = shadow_violations.c
    source = streams.c.pipeline, streams.c.topic, found.source_partition, found.source_offset
    rule = definitions.c.name, definitions.c.version, rules.c.name
    query = (
        select(found.time, *source, found.record_key, *rule, found.status, found.path, found.message, found.segment_id)
        .join_from(shadow_violations, streams, streams.c.id == found.stream_id)
        .join(rules, rules.c.id == found.rule_id)
        .join(definitions, definitions.c.id == found.definition_id)
        .where(indexed_where(connection, _of_any_status(selection), shadow_violations))
        .order_by(found.time.desc(), found.source_offset.desc(), found.number)
    )
    rows = connection.execute(query.limit(limit)).all()
    segments = read_segments(connection, {row.segment_id for row in rows})
    return [StoredViolation(*row[:-1], attributes=dict(segments[row.segment_id].values)) for row in rows]


def _of_any_status(selection: Selection) -> Selection:
    return replace(selection, status=None, current=False)
