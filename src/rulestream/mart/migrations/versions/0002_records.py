"""Counts, violations, the current status of keys and indicators, with their views."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from rulestream.mart.columns import Id

revision = "0002"
down_revision = "0001"

_TIME = sa.DateTime(timezone=True)
_VIEWS = {
    "dim_stream": "SELECT id AS stream_id, pipeline, topic FROM streams",
    "dim_rule": "SELECT id AS rule_id, ruleset, name AS rule FROM rules",
    "dim_rule_version": "SELECT definition_id, rule_id, stage, severity, description, tags FROM rule_versions",
    "dim_attribute": "SELECT id AS segment_id, attribute, value FROM segments",
    "fact_record_count": """
        SELECT time AS hour, stream_id, definition_id, status, records, partial_records
        FROM record_counts WHERE grain = 3600""",
    "fact_rule_count": """
        SELECT c.time AS hour, c.stream_id, c.definition_id, c.rule_id, c.status, c.results,
               EXISTS (
                   SELECT 1 FROM record_counts r
                   WHERE r.grain = 3600 AND r.time = c.time AND r.stream_id = c.stream_id
                     AND r.definition_id = c.definition_id AND r.partial_records > 0
               ) AS is_partial
        FROM rule_counts c WHERE c.grain = 3600""",
    "fact_violation": """
        SELECT v.time, v.stream_id, r.definition_id, v.rule_id, v.segment_id, v.status, r.record_key,
               r.source_partition, r.source_offset, v.path, v.message
        FROM violations v JOIN records r ON r.id = v.record_id""",
    "fact_current_status": """
        SELECT id AS key_id, time, stream_id, definition_id, segment_id, status, record_key, source_partition,
               source_offset
        FROM key_statuses WHERE status IS NOT NULL""",
    "fact_current_violation": """
        SELECT v.key_id, v.time, v.stream_id, r.definition_id, v.rule_id, v.segment_id, v.status, r.record_key,
               r.source_partition, r.source_offset, v.path, v.message
        FROM current_violations v JOIN records r ON r.id = v.record_id""",
    "fact_indicator": "SELECT time, definition_id, indicator, value, light FROM indicator_values",
    "invalid_now": """
        WITH totals AS (
            SELECT s.pipeline, c.rule_id, c.attribute, c.value, SUM(c.records) AS records,
                   SUM(CASE WHEN c.status = 'FAIL' THEN c.records ELSE 0 END) AS invalid
            FROM current_counts c JOIN streams s ON s.id = c.stream_id
            GROUP BY s.pipeline, c.rule_id, c.attribute, c.value
        )
        SELECT t.pipeline, r.ruleset, r.name AS rule, NULLIF(t.attribute, '') AS attribute,
               CASE WHEN t.attribute <> '' THEN t.value END AS value,
               CAST(t.invalid AS BIGINT) AS invalid, CAST(whole.records AS BIGINT) AS total,
               CAST(t.invalid AS DOUBLE PRECISION) / whole.records AS share
        FROM totals t
        JOIN totals whole ON whole.rule_id = 0 AND whole.pipeline = t.pipeline
                         AND whole.attribute = t.attribute AND whole.value = t.value
        LEFT JOIN rules r ON r.id = t.rule_id
        WHERE whole.records > 0 AND (t.rule_id = 0 OR t.invalid > 0)""",
}


def upgrade() -> None:
    _dimensions()
    _history()
    _current_status()
    _counts()
    for name, query in _VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {query}")


def _dimensions() -> None:
    op.create_table("streams", *_keys(id=Id), *_given(pipeline=sa.Text, topic=sa.Text))
    op.create_table("rules", *_keys(id=Id), *_given(ruleset=sa.Text, name=sa.Text))
    described = _optional("stage", "severity", "description", "tags")
    op.create_table("rule_versions", *_keys("definition_id", "rule_id"), *described)
    op.create_table("segments", *_keys("id", attribute=sa.Text), *_given(value=sa.Text))
    op.create_index("segments_by_value", "segments", ["attribute", "value", "id"])


def _history() -> None:
    op.create_table("offsets", *_keys(pipeline=sa.Text, topic=sa.Text, partition=sa.Integer), *_given("next_offset"))
    op.create_table("outcomes", *_keys(id=Id), *_given(time=_TIME, entries=sa.Text))
    op.create_table(
        "records",
        *_record_columns(),
        *_given("outcome_id", status=sa.Text, is_partial=sa.Boolean),
        *_optional("op", "record_key"),
        *_given(details=sa.Text),
        *_optional("content"),
        sa.Index("records_by_source", "stream_id", "source_partition", "source_offset"),
        sa.Index("records_by_key", "record_key"),
        sa.Index("records_by_time", "time"),
    )
    _violations("violations")
    op.create_table(
        "indicator_values",
        *_keys(indicator=sa.Text, time=_TIME),
        *_given("definition_id"),
        sa.Column("value", sa.Double),
        *_given(light=sa.Text),
    )


def _current_status() -> None:
    op.create_table(
        "key_statuses",
        *_record_columns(),
        *_optional("status"),
        *_given(is_quarantined=sa.Boolean),
        *_optional("record_key", "held"),
    )
    _violations("current_violations", *_given("key_id"))
    op.create_index("current_violations_by_key", "current_violations", ["key_id"])
    op.create_table("truncates", *_keys("stream_id", ruleset=sa.Text), *_given(time=_TIME))


def _counts() -> None:
    op.create_table(
        "record_counts",
        *_keys(grain=sa.Integer, time=_TIME),
        *_keys("stream_id", "definition_id", status=sa.Text),
        *_given("records", "partial_records"),
    )
    op.create_table(
        "rule_counts",
        *_keys(grain=sa.Integer, time=_TIME),
        *_keys("stream_id", "definition_id", "rule_id", status=sa.Text),
        *_given("results"),
    )
    for name, period in (("violation_counts", {"grain": sa.Integer, "time": _TIME}), ("current_counts", {})):
        op.create_table(
            name,
            *_keys(attribute=sa.Text, **period),
            *_keys("rule_id", "stream_id", status=sa.Text, value=sa.Text),
            *_given("violations", "records"),
        )


def _record_columns() -> list[sa.Column[Any]]:
    source = _given(time=_TIME, stream_id=sa.BigInteger, source_partition=sa.Integer)
    return [*_keys(id=Id), *source, *_given("source_offset", "definition_id", "segment_id")]


def _violations(name: str, *more: sa.Column[Any]) -> None:
    order = ("time", "record_id", "number")
    op.create_table(
        name,
        *_keys("record_id", number=sa.Integer),
        *_given(time=_TIME),
        *_given("stream_id", "rule_id", "segment_id", status=sa.Text, path=sa.Text),
        *_optional("message"),
        *more,
        sa.Index(f"{name}_by_time", *order, "stream_id", "rule_id", "segment_id", "status"),
        sa.Index(f"{name}_by_rule", "rule_id", *order, "stream_id", "segment_id", "status"),
        sa.Index(f"{name}_by_segment", "segment_id", "time"),
    )


def _keys(*integers: str, **others: Any) -> list[sa.Column[Any]]:
    kinds = dict.fromkeys(integers, sa.BigInteger) | others
    return [sa.Column(name, kind, primary_key=True, autoincrement=False) for name, kind in kinds.items()]


def _given(*integers: str, **others: Any) -> list[sa.Column[Any]]:
    kinds = dict.fromkeys(integers, sa.BigInteger) | others
    return [sa.Column(name, kind, nullable=False) for name, kind in kinds.items()]


def _optional(*texts: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.Text) for name in texts]
