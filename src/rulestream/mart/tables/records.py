"""What the loader makes of the output topics.

The ids of streams, rules, segments, outcomes and keys are hashes of what they name, so a batch needs no look-ups.
No foreign keys guard these tables: one transaction writes both ends, and checking would halve the loader's speed.
"""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, Table

from rulestream.mart.columns import Id, Moment, Words
from rulestream.mart.tables import metadata

EXPIRES = {"expires_by": "time"}
NO_RULE = NO_DEFINITION = 0
NO_ATTRIBUTE = ""
"""In a table of counts, the rows that count everything, whatever its attributes."""


def _key(name: str, kind: Any = BigInteger) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _given(name: str, kind: Any = BigInteger) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _violation_columns() -> list[Column[Any]]:
    """`number` is the entry's place in the record's results."""
    ids = [_given(name) for name in ("stream_id", "rule_id", "segment_id")]
    texts = [_given("status", Words), _given("path", Words), Column("message", Words)]
    return [_key("record_id"), _key("number", Integer), _given("time", Moment), *ids, *texts]


def _violation_indexes(table: str) -> list[Index]:
    """Each gives a page in order, and holds all that a filter asks for."""
    order = ("time", "record_id", "number")
    return [
        Index(f"{table}_by_time", *order, "stream_id", "rule_id", "segment_id", "status"),
        Index(f"{table}_by_rule", "rule_id", *order, "stream_id", "segment_id", "status"),
        Index(f"{table}_by_segment", "segment_id", "time"),
    ]


offsets = Table(
    "offsets",
    metadata,
    _key("pipeline", Words),  # empty for the findings topic
    _key("topic", Words),
    _key("partition", Integer),
    _given("next_offset"),
    Column("topic_id", Words),
)

streams = Table("streams", metadata, _key("id", Id), _given("pipeline", Words), _given("topic", Words))

rules = Table("rules", metadata, _key("id", Id), _given("ruleset", Words), _given("name", Words))

rule_versions = Table(
    "rule_versions",
    metadata,
    _key("definition_id"),
    _key("rule_id"),
    Column("stage", Words),
    Column("severity", Words),
    Column("description", Words),
    Column("tags", Words),
)

# A segment is one combination of attribute values.
segments = Table(
    "segments",
    metadata,
    _key("id"),
    _key("attribute", Words),
    _given("value", Words),
    Index("segments_by_value", "attribute", "value", "id"),
)

# A list of results without its texts, which many records of one day share.
outcomes = Table("outcomes", metadata, _key("id", Id), _given("time", Moment), _given("entries", Words))

records = Table(
    "records",
    metadata,
    _key("id", Id),
    _given("time", Moment),
    _given("stream_id"),
    _given("source_partition", Integer),
    _given("source_offset"),
    _given("definition_id"),
    _given("segment_id"),
    _given("outcome_id"),
    _given("status", Words),
    _given("is_partial", Boolean),
    Column("op", Words),
    Column("record_key", Words),
    _given("details", Words),
    Column("content", Words),
    Index("records_by_source", "stream_id", "source_partition", "source_offset"),
    Index("records_by_key", "record_key"),
    Index("records_by_time", "time"),
)

violations = Table("violations", metadata, *_violation_columns(), *_violation_indexes("violations"), info=EXPIRES)

key_statuses = Table(
    "key_statuses",
    metadata,
    _key("id", Id),
    _given("time", Moment),
    _given("stream_id"),
    _given("source_partition", Integer),
    _given("source_offset"),
    _given("definition_id"),
    _given("segment_id"),
    # Null after a delete. The row stays, so that an older record from the other topic is known to be older.
    Column("status", Words),
    _given("is_quarantined", Boolean),
    Column("record_key", Words),
    Column("held", Words),
)

current_violations = Table(
    "current_violations",
    metadata,
    *_violation_columns(),
    _given("key_id"),
    *_violation_indexes("current_violations"),
    Index("current_violations_by_key", "key_id"),
)

truncates = Table("truncates", metadata, _key("stream_id"), _key("ruleset", Words), _given("time", Moment))

# In the counts, `grain` is how many seconds a row covers from its `time` on.
record_counts = Table(
    "record_counts",
    metadata,
    _key("grain", Integer),
    _key("time", Moment),
    _key("stream_id"),
    _key("definition_id"),
    _key("status", Words),
    _given("records"),
    _given("partial_records"),
    info=EXPIRES,
)

rule_counts = Table(
    "rule_counts",
    metadata,
    _key("grain", Integer),
    _key("time", Moment),
    _key("stream_id"),
    _key("definition_id"),
    _key("rule_id"),
    _key("status", Words),
    _given("results"),
    info=EXPIRES,
)

# In these two, `records` counts a record once for each rule that it violates, under its worst status.
violation_counts = Table(
    "violation_counts",
    metadata,
    _key("attribute", Words),
    _key("grain", Integer),
    _key("time", Moment),
    _key("rule_id"),
    _key("stream_id"),
    _key("status", Words),
    _key("value", Words),
    _given("violations"),
    _given("records"),
    info=EXPIRES,
)

# Under NO_RULE it counts keys by their own status.
current_counts = Table(
    "current_counts",
    metadata,
    _key("attribute", Words),
    _key("rule_id"),
    _key("stream_id"),
    _key("status", Words),
    _key("value", Words),
    _given("violations"),
    _given("records"),
)

indicator_values = Table(
    "indicator_values",
    metadata,
    _key("indicator", Words),
    _key("time", Moment),
    _given("definition_id"),
    Column("value", Double),
    _given("light", Words),
    info=EXPIRES,
)
