"""Finding single violations by all that a selection can say."""

from dataclasses import replace

from sqlalchemy import Connection, Table, and_, exists, select

from rulestream.mart.read.selection import Condition, Selection
from rulestream.mart.tables.records import current_violations, records, segments, violations


def table_of(selection: Selection) -> Table:
    return current_violations if selection.current else violations


def narrowed(connection: Connection, selection: Selection, table: Table) -> Condition:
    """`Selection.where` with the rules' ids themselves, which an index can use and the planner has statistics of."""
    if (selection.ruleset, selection.rule) == (None, None):
        return selection.where(table)
    rule_ids = connection.scalars(selection.rule_ids()).all()
    return replace(selection, ruleset=None, rule=None).where(table) & table.c.rule_id.in_(rule_ids)


def matching(connection: Connection, selection: Selection) -> Condition:
    table = table_of(selection)
    conditions = [narrowed(connection, selection, table)]
    if selection.newest_from:
        conditions.append(table.c.time >= selection.newest_from)
    if selection.key is not None:
        conditions.append(table.c.record_id.in_(select(records.c.id).filter_by(record_key=selection.key)))
    for attribute, value in selection.attributes.items():
        if value is None:
            conditions.append(
                ~exists().where(segments.c.attribute == attribute, segments.c.id == table.c.segment_id).correlate(table)
            )
        else:
            conditions.append(table.c.segment_id.in_(select(segments.c.id).filter_by(attribute=attribute, value=value)))
    return and_(*conditions)
