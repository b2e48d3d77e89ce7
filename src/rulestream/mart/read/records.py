"""Queries for one record with its result, and for the earlier versions of a rule."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from typing import Any

import msgspec
from sqlalchemy import Connection, select

from rulestream.expr.paths import Place, format_path
from rulestream.expr.values import Value, to_json
from rulestream.mart.definitions import RULESET, StoredDefinition, versions_of
from rulestream.mart.patterns import restore_entries
from rulestream.mart.read.keys import KeyEvent, superseding
from rulestream.mart.read.selection import Selection
from rulestream.mart.segments import read_segments
from rulestream.mart.tables import current_violations, definitions, outcomes, record_counts, records, rules, streams
from rulestream.results.definition import RuleSetDefinition
from rulestream.results.record_view import RecordView, TableWrite
from rulestream.results.result import Status


@dataclass(frozen=True, kw_only=True)
class StoredEntry:
    """A result entry as the console's page and API show it. The values in it are JSON text."""

    rule: str
    path: str
    status: Status
    message: str | None
    error: str | None
    was: str | None
    row: int | None
    reason: str | None
    counted: bool
    shadow: bool
    seen: str | None
    """What the rule saw at its path."""
    may_be_missing: bool
    """Whether a later rule may have filled in `seen`, or a part of it."""
    written: str | None
    """What the rule wrote there."""
    table_writes: list[TableWrite]
    """What a decision table's row wrote, at any path."""
    value: str | None
    """What the record holds there after all rules ran, if the record is stored and has that path."""
    stands: bool
    """Whether it is an open violation, which still counts towards its key's status."""
    definition: dict[str, Any] | None
    """The rule as it was defined at the time."""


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
    """The row as JSON, masked. None if it was too large, or `keep_content` is off."""
    is_partial: bool
    results: list[StoredEntry]
    superseded_by: KeyEvent | None
    """The key's latest record, if that is another."""


def find_record(connection: Connection, pipeline: str, topic: str, partition: int, offset: int) -> StoredRecord | None:
    """Finds a record by its offset in the pipeline's input. Only records that warned or failed are stored."""
    if not (0 <= partition < 2**31 and 0 <= offset < 2**63):
        return None
    stream = select(streams.c.id).filter_by(pipeline=pipeline, topic=topic).scalar_subquery()
    query = select(records).filter_by(stream_id=stream, source_partition=partition, source_offset=offset)
    query = query.join(outcomes, outcomes.c.id == records.c.outcome_id).add_columns(outcomes.c.entries)
    if not (row := max(connection.execute(query), key=lambda row: row.id, default=None)):
        return None
    ruleset = StoredDefinition(*connection.execute(select(definitions).filter_by(id=row.definition_id)).one())
    open_numbers = set(connection.scalars(select(current_violations.c.number).filter_by(record_id=row.id)))
    content = json.loads(row.content, parse_float=Decimal) if row.content else None
    view = RecordView(
        restore_entries(row.entries, row.details), content, RuleSetDefinition.from_content(ruleset.content)
    )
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
        results=list(_stored_entries(view, open_numbers)),
        superseded_by=superseding(connection, pipeline, topic, row),
    )


def rule_history(connection: Connection, ruleset: str, name: str) -> list[tuple[StoredDefinition, dict[str, Any]]]:
    """Returns each form that a rule has had, newest first, with the first rule-set version that had it."""
    forms: list[tuple[StoredDefinition, dict[str, Any]]] = []
    for version in reversed(versions_of(connection, RULESET, ruleset)):
        rule = RuleSetDefinition.from_content(version.content).rules.get(name)
        if rule and (not forms or rule.content != forms[-1][1]):
            forms.append((version, rule.content))
    return forms[::-1]


def pipeline_rules(connection: Connection, pipeline: str) -> list[tuple[str, str]]:
    """Returns the rule set and name of each rule, in any version of the rule sets that the pipeline has used."""
    used = select(record_counts.c.definition_id).where(Selection(pipeline=pipeline).where(record_counts))
    rulesets = select(definitions.c.name).where(definitions.c.id.in_(used))
    query = select(rules.c.ruleset, rules.c.name).where(rules.c.ruleset.in_(rulesets))
    return [(ruleset, name) for ruleset, name in connection.execute(query)]


def _stored_entries(view: RecordView, open_numbers: set[int]) -> Iterator[StoredEntry]:
    final = dict(_values_by_path(view.masked_row))
    for number, entry in enumerate(view.entries):
        values, rule = view.values(number), view.definition.rules.get(entry.rule)
        yield StoredEntry(
            **msgspec.structs.asdict(entry),
            seen=values.seen,
            may_be_missing=values.may_be_missing,
            written=values.written,
            table_writes=view.table_writes(number),
            value=to_json(final[entry.path]) if entry.path in final else None,
            stands=number in open_numbers,
            definition=rule.content if rule else None,
        )


def _values_by_path(value: Value, place: Place = ()) -> Iterator[tuple[str, Value]]:
    if place:
        yield format_path(place), value
    members = value.items() if type(value) is dict else enumerate(value) if type(value) is list else ()
    for step, member in members:
        yield from _values_by_path(member, (*place, step))
