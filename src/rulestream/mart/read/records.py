"""One record with its results, and rules as they stood."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

from sqlalchemy import Connection, select

from rulestream.expr.paths import format_path
from rulestream.expr.values import Value, to_json
from rulestream.mart.definitions import RULESET, StoredDefinition, versions_of
from rulestream.mart.load.parser import TEXTS
from rulestream.mart.read.selection import Selection
from rulestream.mart.segments import read_segments
from rulestream.mart.tables import current_violations, definitions, outcomes, record_counts, records, rules, streams


@dataclass(frozen=True, kw_only=True)
class StoredEntry:
    rule: str
    path: str
    status: str
    message: str | None = None
    error: str | None = None
    was: str | None = None
    """The JSON text of what the rule overwrote."""
    value: str | None = None
    """The JSON text of what the record holds there after all rules, where it is kept and has that place."""
    row: int | None = None
    reason: str | None = None
    counted: bool = True
    stands: bool = False
    """Whether it is a violation that still counts towards its key's status."""
    definition: dict[str, Any] | None = None
    """The rule as it stood then."""


@dataclass(frozen=True, kw_only=True)
class StoredRecord:
    pipeline: str
    topic: str
    partition: int
    offset: int
    time: datetime
    key: str | None
    op: str | None
    status: str
    ruleset: StoredDefinition
    attributes: dict[str, str]
    content: str | None
    """The row as JSON, masked. None if it was too large, or the settings keep none."""
    is_partial: bool
    results: list[StoredEntry]


def find_record(connection: Connection, pipeline: str, topic: str, partition: int, offset: int) -> StoredRecord | None:
    """By its place in the pipeline's input. Only records that warned or failed are kept."""
    if not (0 <= partition < 2**31 and 0 <= offset < 2**63):
        return None
    stream = select(streams.c.id).filter_by(pipeline=pipeline, topic=topic).scalar_subquery()
    query = select(records).filter_by(stream_id=stream, source_partition=partition, source_offset=offset)
    query = query.join(outcomes, outcomes.c.id == records.c.outcome_id).add_columns(outcomes.c.entries)
    if not (row := max(connection.execute(query), key=lambda row: row.id, default=None)):
        return None
    ruleset = StoredDefinition(*connection.execute(select(definitions).filter_by(id=row.definition_id)).one())
    standing = set(connection.scalars(select(current_violations.c.number).filter_by(record_id=row.id)))
    forms, texts = rules_in(ruleset), iter(json.loads(row.details))
    values = dict(_places(json.loads(row.content, parse_float=Decimal))) if row.content else {}
    results = [
        StoredEntry(
            **entry | {name: next(texts) for name in TEXTS if name in entry},
            value=to_json(values[entry["path"]]) if entry["path"] in values else None,
            stands=number in standing,
            definition=forms.get(entry["rule"]),
        )
        for number, entry in enumerate(json.loads(row.entries))
    ]
    return StoredRecord(
        pipeline=pipeline,
        topic=topic,
        partition=partition,
        offset=offset,
        time=row.time,
        key=row.record_key,
        op=row.op,
        status=row.status,
        ruleset=ruleset,
        attributes=dict(read_segments(connection, [row.segment_id])[row.segment_id].values),
        content=row.content,
        is_partial=row.is_partial,
        results=results,
    )


def rules_in(ruleset: StoredDefinition) -> dict[str, dict[str, Any]]:
    """Each rule, group and member by its full name: its stage, its tags and what the file said of it."""
    index = ruleset.content.get("rules", {})
    found = (rule for stage in ruleset.content.get("stages", ()) for rule in _with_members(stage["rules"]))
    return {rule["name"]: rule | index.get(rule["name"], {}) for rule in found}


def rule_history(connection: Connection, ruleset: str, rule: str) -> list[tuple[StoredDefinition, dict[str, Any]]]:
    """Each form that a rule has had, newest first, with the first version that had it."""
    forms: list[tuple[StoredDefinition, dict[str, Any]]] = []
    for version in reversed(versions_of(connection, RULESET, ruleset)):
        if (form := rules_in(version).get(rule)) and (not forms or form != forms[-1][1]):
            forms.append((version, form))
    return forms[::-1]


def rulesets_with(connection: Connection, pipeline: str, rule: str) -> list[str]:
    """The rule sets that the pipeline has used, and that have had this rule."""
    used = select(record_counts.c.definition_id).where(Selection(pipeline=pipeline).where(record_counts))
    names = select(definitions.c.name).where(definitions.c.id.in_(used))
    return list(connection.scalars(select(rules.c.ruleset).where(rules.c.name == rule, rules.c.ruleset.in_(names))))


def _with_members(listed: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for rule in listed:
        yield rule
        for mode in ("all", "until_fail", "until_pass"):
            yield from _with_members(rule.get(mode, ()))


def _places(value: Value, place: tuple[str | int, ...] = ()) -> Iterator[tuple[str, Value]]:
    if place:
        yield format_path(place), value
    members = value.items() if type(value) is dict else enumerate(value) if type(value) is list else ()
    for step, member in members:
        yield from _places(member, (*place, step))
