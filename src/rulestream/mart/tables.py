"""The mart's tables, a module for each role. A change to one needs a migration."""

from hashlib import blake2b
from typing import Any

import msgspec
from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Date,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Table,
    UniqueConstraint,
)

from rulestream.mart.columns import Id, JsonText, SafeText, UtcDateTime

metadata = MetaData()


_encode = msgspec.msgpack.Encoder().encode


def id_of(*parts: str | int | bytes) -> int:
    """63 bits of a hash."""
    return int.from_bytes(blake2b(_encode(parts), digest_size=8).digest()) >> 1


definitions = Table(
    "definitions",
    metadata,
    Column("id", Id, primary_key=True),
    Column("kind", SafeText, nullable=False),
    Column("name", SafeText, nullable=False),
    Column("version", SafeText, nullable=False),
    Column("first_seen", UtcDateTime, nullable=False),
    Column("content", JsonText, nullable=False),
    UniqueConstraint("kind", "name", "version", name="definitions_version"),
)

findings = Table(
    "findings",
    metadata,
    Column("id", SafeText, primary_key=True),
    Column("kind", SafeText, nullable=False),
    Column("name", SafeText, nullable=False),
    Column("version", SafeText, nullable=False),
    Column("status", SafeText, nullable=False),
    Column("time", UtcDateTime, nullable=False),
    Column("message", SafeText, nullable=False),
    Column("details", JsonText, nullable=False),
    # Null once sent. Until then, the time from which a sender may take it.
    Column("send_after", UtcDateTime),
    # The routes and channels that have it already, while others have not.
    Column("delivered", JsonText),
    Index("findings_by_time", "time"),
    Index("findings_by_name", "kind", "name", "time"),
    Index("findings_unsent", "send_after"),
)

scores = Table(
    "scores",
    metadata,
    Column("kind", SafeText, primary_key=True),
    Column("name", SafeText, primary_key=True),
    Column("period", SafeText, primary_key=True),
    Column("version", SafeText, nullable=False),
    Column("time", UtcDateTime, nullable=False),
    Column("good", Double, nullable=False),
    Column("total", Double, nullable=False),
    Column("incremental", Boolean, nullable=False),
    Index("scores_by_time", "kind", "name", "time"),
)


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
    texts = [_given("status", SafeText), _given("path", SafeText), Column("message", SafeText)]
    return [_key("record_id"), _key("number", Integer), _given("time", UtcDateTime), *ids, *texts]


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
    _key("pipeline", SafeText),  # empty for the findings topic
    _key("topic", SafeText),
    _key("partition", Integer),
    _given("next_offset"),
    Column("topic_id", SafeText),
)

streams = Table("streams", metadata, _key("id", Id), _given("pipeline", SafeText), _given("topic", SafeText))

rules = Table("rules", metadata, _key("id", Id), _given("ruleset", SafeText), _given("name", SafeText))

rule_versions = Table(
    "rule_versions",
    metadata,
    _key("definition_id"),
    _key("rule_id"),
    Column("stage", SafeText),
    Column("severity", SafeText),
    Column("description", SafeText),
    Column("tags", SafeText),
)

# A segment is one combination of attribute values.
segments = Table(
    "segments",
    metadata,
    _key("id"),
    _key("attribute", SafeText),
    _given("value", SafeText),
    Index("segments_by_value", "attribute", "value", "id"),
)

# A list of results without its texts, which many records of one day share.
outcomes = Table("outcomes", metadata, _key("id", Id), _given("time", UtcDateTime), _given("entries", SafeText))

records = Table(
    "records",
    metadata,
    _key("id", Id),
    _given("time", UtcDateTime),
    _given("stream_id"),
    _given("source_partition", Integer),
    _given("source_offset"),
    _given("definition_id"),
    _given("segment_id"),
    _given("outcome_id"),
    _given("status", SafeText),
    _given("is_partial", Boolean),
    Column("op", SafeText),
    Column("record_key", SafeText),
    _given("details", SafeText),
    Column("content", SafeText),
    Index("records_by_source", "stream_id", "source_partition", "source_offset"),
    Index("records_by_key", "record_key"),
    Index("records_by_time", "time"),
)

violations = Table("violations", metadata, *_violation_columns(), *_violation_indexes("violations"), info=EXPIRES)

key_statuses = Table(
    "key_statuses",
    metadata,
    _key("id", Id),
    _given("time", UtcDateTime),
    _given("stream_id"),
    _given("source_partition", Integer),
    _given("source_offset"),
    _given("definition_id"),
    _given("segment_id"),
    # Null after a delete. The row stays, so that an older record from the other topic is known to be older.
    Column("status", SafeText),
    _given("is_quarantined", Boolean),
    Column("record_key", SafeText),
    Column("held", SafeText),
)

current_violations = Table(
    "current_violations",
    metadata,
    *_violation_columns(),
    _given("key_id"),
    *_violation_indexes("current_violations"),
    Index("current_violations_by_key", "key_id"),
)

truncates = Table("truncates", metadata, _key("stream_id"), _key("ruleset", SafeText), _given("time", UtcDateTime))

# In the counts, `grain` is how many seconds a row covers from its `time` on.
record_counts = Table(
    "record_counts",
    metadata,
    _key("grain", Integer),
    _key("time", UtcDateTime),
    _key("stream_id"),
    _key("definition_id"),
    _key("status", SafeText),
    _given("records"),
    _given("partial_records"),
    info=EXPIRES,
)

rule_counts = Table(
    "rule_counts",
    metadata,
    _key("grain", Integer),
    _key("time", UtcDateTime),
    _key("stream_id"),
    _key("definition_id"),
    _key("rule_id"),
    _key("status", SafeText),
    _given("results"),
    info=EXPIRES,
)

# In these two, `records` counts a record once for each rule that it violates, under its worst status.
violation_counts = Table(
    "violation_counts",
    metadata,
    _key("attribute", SafeText),
    _key("grain", Integer),
    _key("time", UtcDateTime),
    _key("rule_id"),
    _key("stream_id"),
    _key("status", SafeText),
    _key("value", SafeText),
    _given("violations"),
    _given("records"),
    info=EXPIRES,
)

# Under NO_RULE it counts keys by their own status.
current_counts = Table(
    "current_counts",
    metadata,
    _key("attribute", SafeText),
    _key("rule_id"),
    _key("stream_id"),
    _key("status", SafeText),
    _key("value", SafeText),
    _given("violations"),
    _given("records"),
)

indicator_values = Table(
    "indicator_values",
    metadata,
    _key("indicator", SafeText),
    _key("time", UtcDateTime),
    _given("definition_id"),
    Column("value", Double),
    _given("light", SafeText),
    info=EXPIRES,
)


check_runs = Table(
    "check_runs",
    metadata,
    Column("id", Id, primary_key=True),
    Column("definition_id", Id, ForeignKey("definitions.id"), nullable=False),
    Column("check_name", SafeText, nullable=False),
    Column("group_name", SafeText, nullable=False),
    Column("cause", SafeText, nullable=False),
    Column("occasion", SafeText, nullable=False),
    Column("started", UtcDateTime, nullable=False),
    Column("finished", UtcDateTime, nullable=False),
    Column("parameters", JsonText, nullable=False),
    Column("day", Date),
    Column("status", SafeText, nullable=False),
    Column("error", SafeText),
    Column("passed", BigInteger, nullable=False),
    Column("warned", BigInteger, nullable=False),
    Column("failed", BigInteger, nullable=False),
    Column("skipped", BigInteger, nullable=False),
    Column("base_names", JsonText, nullable=False),
    Column("digest", SafeText, nullable=False),
    # A day that was run again, with another outcome.
    Column("is_replaced", Boolean, nullable=False),
    Index("check_runs_by_check", "check_name", "id"),
    Index("check_runs_by_day", "check_name", "day"),
    Index("check_runs_by_occasion", "occasion", "check_name"),
    Index("check_runs_by_time", "started"),
    info={"expires_by": "started"},
)

check_results = Table(
    "check_results",
    metadata,
    Column("run_id", Id, ForeignKey("check_runs.id", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("dimensions", JsonText, nullable=False),
    Column("value", Double),
    Column("base1", Double),
    Column("base2", Double),
    Column("status", SafeText, nullable=False),
    Column("low", Double),
    Column("high", Double),
    Column("limits", JsonText, nullable=False),
)

check_fits = Table(
    "check_fits",
    metadata,
    Column("check_name", SafeText, primary_key=True),
    Column("subject", SafeText, primary_key=True),
    Column("time", UtcDateTime, nullable=False),
    Column("model", JsonText, nullable=False),
)

check_residuals = Table(
    "check_residuals",
    metadata,
    Column("check_name", SafeText, primary_key=True),
    Column("series", SafeText, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("value", Double, nullable=False),
    Column("residual", Double, nullable=False),
)

check_schedules = Table(
    "check_schedules",
    metadata,
    Column("group_name", SafeText, primary_key=True),
    Column("done_until", UtcDateTime, nullable=False),
)


profile_watches = Table(
    "profile_watches",
    metadata,
    Column("name", SafeText, primary_key=True),
    Column("topic", SafeText, nullable=False),
    Column("windows", BigInteger, nullable=False),
    # Where the last stored window ended, by partition.
    Column("offsets", JsonText, nullable=False),
    # What has been deviating since a finding told of it.
    Column("reported", JsonText, nullable=False),
    Column("topic_id", SafeText),
)

profile_references = Table(
    "profile_references",
    metadata,
    Column("name", SafeText, primary_key=True),
    Column("season", SafeText, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    # Null asks the watcher to learn a new one.
    Column("definition_id", Id, ForeignKey("definitions.id")),
    Column("origin", SafeText, nullable=False),
    Column("author", SafeText),
    Column("time", UtcDateTime, nullable=False),
)

profile_windows = Table(
    "profile_windows",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", SafeText, nullable=False),
    Column("number", BigInteger, nullable=False),
    Column("season", SafeText, nullable=False),
    Column("definition_id", Id, ForeignKey("definitions.id"), nullable=False),
    Column("started", UtcDateTime, nullable=False),
    Column("ended", UtcDateTime, nullable=False),
    Column("stored", UtcDateTime, nullable=False),
    Column("records", BigInteger, nullable=False),
    Column("unreadable", BigInteger, nullable=False),
    Column("conformance", Double, nullable=False),
    Column("deviates", Boolean, nullable=False),
    Index("profile_windows_by_name", "name", "number", unique=True),
    Index("profile_windows_by_age", "stored"),
    info={"expires_by": "stored"},
)

profile_statistics = Table(
    "profile_statistics",
    metadata,
    Column("window_id", Id, ForeignKey("profile_windows.id", ondelete="CASCADE"), primary_key=True),
    Column("field", SafeText, primary_key=True),
    Column("conformance", Double, nullable=False),
    Column("size", BigInteger, nullable=False),
    Column("nulls", BigInteger, nullable=False),
    Column("distinct_values", BigInteger, nullable=False),
    Column("minimum", Double),
    Column("maximum", Double),
    Column("mean", Double),
    Column("median", Double),
    Column("stddev", Double),
    Column("mad", Double),
    # Counts below the reference's classes, in each of them, and above them.
    Column("histogram", JsonText),
    Column("frequent", JsonText, nullable=False),
    Column("checks", JsonText, nullable=False),
)


console_users = Table(
    "console_users",
    metadata,
    Column("name", SafeText, primary_key=True),
    Column("role", SafeText, nullable=False),
    # Null for someone who logs in by a link only.
    Column("password_hash", SafeText),
    Column("created", UtcDateTime, nullable=False),
)

# Sessions, API tokens and login links, each by the hash of its secret.
console_keys = Table(
    "console_keys",
    metadata,
    Column("digest", SafeText, primary_key=True),
    Column("kind", SafeText, nullable=False),
    Column("user_name", SafeText, ForeignKey("console_users.name", ondelete="CASCADE"), nullable=False),
    Column("label", SafeText, nullable=False),
    Column("created", UtcDateTime, nullable=False),
    Column("expires", UtcDateTime),
)

console_attempts = Table(
    "console_attempts",
    metadata,
    Column("id", Id, primary_key=True),
    # A hash, since people type passwords into the wrong box.
    Column("name_digest", SafeText, nullable=False),
    Column("address", SafeText, nullable=False),
    Column("time", UtcDateTime, nullable=False),
)

console_revisions = Table(
    "console_revisions",
    metadata,
    Column("id", Id, primary_key=True),
    Column("kind", SafeText, nullable=False),
    Column("file", SafeText, nullable=False),
    Column("text", SafeText, nullable=False),
    # Null for a text that the console found in the file.
    Column("author", SafeText),
    Column("note", SafeText, nullable=False),
    Column("time", UtcDateTime, nullable=False),
    Index("console_revisions_by_file", "kind", "file", "id"),
)
