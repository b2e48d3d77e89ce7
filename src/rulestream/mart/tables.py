"""The mart's tables. A change to one needs a migration.

A table with `expires_by` in its `info` is subject to retention, by that column.
"""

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

_EXPIRES = {"expires_by": "time"}
NO_RULE = NO_DEFINITION = 0
NO_ATTRIBUTE = ""
"""In a table of counts, the rows that count everything, whatever its attributes."""

_encode = msgspec.msgpack.Encoder().encode


def id_of(*parts: str | int | bytes) -> int:
    """Returns a 63-bit hash. Marts store these ids, so they must never change."""
    return int.from_bytes(blake2b(_encode(parts), digest_size=8).digest()) >> 1


def _table(name: str, *parts: Any, **options: Any) -> Table:
    return Table(name, metadata, *parts, **options)


def _key(name: str, kind: Any = BigInteger) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any = BigInteger) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _record_columns() -> list[Column[Any]]:
    source = [_required("stream_id"), _required("source_partition", Integer), _required("source_offset")]
    ids = [_required("definition_id"), _required("segment_id")]
    return [_key("id", Id), _required("time", UtcDateTime), *source, *ids]


def _violation_columns() -> list[Column[Any]]:
    """`number` is the entry's index in the record's result."""
    ids = [_required(name) for name in ("stream_id", "rule_id", "segment_id")]
    texts = [_required("status", SafeText), _required("path", SafeText), Column("message", SafeText)]
    return [_key("record_id"), _key("number", Integer), _required("time", UtcDateTime), *ids, *texts]


def _result_count_columns() -> list[Column[Any]]:
    ids = [_key(name) for name in ("stream_id", "definition_id", "rule_id")]
    return [_key("grain", Integer), _key("time", UtcDateTime), *ids, _key("status", SafeText), _required("results")]


def _violation_indexes(table: str) -> list[Index]:
    """Each returns a page in order, and covers every column that a filter uses."""
    order = ("time", "record_id", "number")
    return [
        Index(f"{table}_by_time", *order, "stream_id", "rule_id", "segment_id", "status"),
        Index(f"{table}_by_rule", "rule_id", *order, "stream_id", "segment_id", "status"),
        Index(f"{table}_by_segment", "segment_id", "time"),
    ]


# Tables that every service writes.

definitions = _table(
    "definitions",
    Column("id", Id, primary_key=True),
    _required("kind", SafeText),
    _required("name", SafeText),
    _required("version", SafeText),
    _required("first_seen", UtcDateTime),
    _required("content", JsonText),
    UniqueConstraint("kind", "name", "version", name="definitions_version"),
)

findings = _table(
    "findings",
    _key("id", SafeText),
    _required("kind", SafeText),
    _required("name", SafeText),
    _required("version", SafeText),
    _required("status", SafeText),
    _required("time", UtcDateTime),
    _required("message", SafeText),
    _required("details", JsonText),
    # Null once sent. Until then, the time from which a sender may claim it.
    Column("send_after", UtcDateTime),
    # The routes and channels that have it already, while others have not.
    Column("delivered", JsonText),
    Index("findings_by_time", "time"),
    Index("findings_by_name", "kind", "name", "time"),
    Index("findings_unsent", "send_after"),
)

scores = _table(
    "scores",
    _key("kind", SafeText),
    _key("name", SafeText),
    _key("period", SafeText),
    _required("version", SafeText),
    _required("time", UtcDateTime),
    _required("good", Double),
    _required("total", Double),
    _required("incremental", Boolean),
    Index("scores_by_time", "kind", "name", "time"),
)


# The loader's tables.
#
# The ids of streams, rules, segments, outcomes and keys are hashes of what they name, so a batch needs no lookups.
# There are no foreign keys: one transaction writes both ends, and checking them would halve the loader's speed.

offsets = _table(
    "offsets",
    _key("pipeline", SafeText),  # empty for the findings topic
    _key("topic", SafeText),
    _key("partition", Integer),
    _required("next_offset"),
    Column("topic_id", SafeText),
)

heartbeats = _table(
    "heartbeats",
    _key("consumer_group", SafeText),
    _key("member", SafeText),
    _required("pipeline", SafeText),
    _required("time", UtcDateTime),
    # When it last had nothing left to load. Null if it has not got that far.
    Column("caught_up", UtcDateTime),
    _required("lag"),
)

streams = _table("streams", _key("id", Id), _required("pipeline", SafeText), _required("topic", SafeText))

rules = _table("rules", _key("id", Id), _required("ruleset", SafeText), _required("name", SafeText))

rule_versions = _table(
    "rule_versions",
    _key("definition_id"),
    _key("rule_id"),
    Column("stage", SafeText),
    Column("severity", SafeText),
    Column("description", SafeText),
    Column("tags", SafeText),
)

# A segment is one combination of attribute values.
segments = _table(
    "segments",
    _key("id"),
    _key("attribute", SafeText),
    _required("value", SafeText),
    Index("segments_by_value", "attribute", "value", "id"),
)

# Result patterns (see patterns.py), which many records of one day share.
outcomes = _table("outcomes", _key("id", Id), _required("time", UtcDateTime), _required("entries", SafeText))

records = _table(
    "records",
    *_record_columns(),
    _required("outcome_id"),
    _required("status", SafeText),
    _required("is_partial", Boolean),
    Column("op", SafeText),
    Column("record_key", SafeText),
    _required("details", SafeText),
    Column("content", SafeText),
    Column("key_id", BigInteger),
    Index("records_by_source", "stream_id", "source_partition", "source_offset"),
    Index("records_by_key", "record_key", "time"),
    Index("records_by_time", "time"),
)

violations = _table("violations", *_violation_columns(), *_violation_indexes("violations"), info=_EXPIRES)

key_statuses = _table(
    "key_statuses",
    *_record_columns(),
    # Null after a delete. The row stays, so that an older record from the other topic is known to be older.
    Column("status", SafeText),
    _required("is_quarantined", Boolean),
    Column("record_key", SafeText),
    # The verdicts that were carried over, as JSON.
    Column("held", SafeText),
)

# The passes and deletes on either side of a change in a key's status. With `records`, they make its history.
key_changes = _table(
    "key_changes",
    _key("key_id"),
    _key("time", UtcDateTime),
    _key("source_partition", Integer),
    _key("source_offset"),
    Column("status", SafeText),
    Index("key_changes_by_time", "time"),
    info=_EXPIRES,
)

current_violations = _table(
    "current_violations",
    *_violation_columns(),
    _required("key_id"),
    *_violation_indexes("current_violations"),
    Index("current_violations_by_key", "key_id"),
)

truncates = _table("truncates", _key("stream_id"), _key("ruleset", SafeText), _required("time", UtcDateTime))

# In the counts, `grain` is how many seconds a row covers from its `time` on.
record_counts = _table(
    "record_counts",
    _key("grain", Integer),
    _key("time", UtcDateTime),
    _key("stream_id"),
    _key("definition_id"),
    _key("status", SafeText),
    _required("records"),
    _required("partial_records"),
    info=_EXPIRES,
)

rule_counts = _table("rule_counts", *_result_count_columns(), info=_EXPIRES)

# In these two, `records` counts a record once for each rule that it violates, under its worst status.
violation_counts = _table(
    "violation_counts",
    _key("attribute", SafeText),
    _key("grain", Integer),
    _key("time", UtcDateTime),
    _key("rule_id"),
    _key("stream_id"),
    _key("status", SafeText),
    _key("value", SafeText),
    _required("violations"),
    _required("records"),
    info=_EXPIRES,
)

# The checked records of each hour. Under NO_ATTRIBUTE, "" counts all, and an attribute's name those that have it.
attribute_counts = _table(
    "attribute_counts",
    _key("attribute", SafeText),
    _key("value", SafeText),
    _key("time", UtcDateTime),
    _key("stream_id"),
    _required("records"),
    info=_EXPIRES,
)

# When each schema of the outputs first came.
stream_schemas = _table("stream_schemas", _key("stream_id"), _key("fingerprint"), _required("time", UtcDateTime))

# Under NO_RULE it counts keys by their own status.
current_counts = _table(
    "current_counts",
    _key("attribute", SafeText),
    _key("rule_id"),
    _key("stream_id"),
    _key("status", SafeText),
    _key("value", SafeText),
    _required("violations"),
    _required("records"),
)

# The keys by their status, as they were last counted within each period.
key_counts = _table(
    "key_counts",
    _key("grain", Integer),
    _key("time", UtcDateTime),
    _key("stream_id"),
    _key("status", SafeText),
    _required("records"),
    info=_EXPIRES,
)

# What shadow rules found. It is kept apart, and whatever the record's own status.
shadow_counts = _table("shadow_counts", *_result_count_columns(), info=_EXPIRES)

shadow_violations = _table(
    "shadow_violations",
    _key("time", UtcDateTime),
    _key("stream_id"),
    _key("source_partition", Integer),
    _key("source_offset"),
    _key("definition_id"),
    _key("number", Integer),
    _required("rule_id"),
    _required("segment_id"),
    _required("status", SafeText),
    _required("path", SafeText),
    Column("record_key", SafeText),
    Column("message", SafeText),
    Index("shadow_violations_by_rule", "rule_id", "time"),
    info=_EXPIRES,
)

indicator_values = _table(
    "indicator_values",
    _key("indicator", SafeText),
    _key("time", UtcDateTime),
    _required("definition_id"),
    Column("value", Double),
    _required("light", SafeText),
    info=_EXPIRES,
)


# The tables of checks.

check_runs = _table(
    "check_runs",
    Column("id", Id, primary_key=True),
    Column("definition_id", Id, ForeignKey("definitions.id"), nullable=False),
    _required("check_name", SafeText),
    _required("group_name", SafeText),
    _required("cause", SafeText),
    _required("occasion", SafeText),
    _required("started", UtcDateTime),
    _required("finished", UtcDateTime),
    _required("parameters", JsonText),
    Column("day", Date),
    _required("status", SafeText),
    Column("error", SafeText),
    _required("passed"),
    _required("warned"),
    _required("failed"),
    _required("skipped"),
    _required("base_names", JsonText),
    _required("digest", SafeText),
    # A day that was run again, with another outcome.
    _required("is_replaced", Boolean),
    Index("check_runs_by_check", "check_name", "id"),
    Index("check_runs_by_day", "check_name", "day"),
    Index("check_runs_by_occasion", "occasion", "check_name"),
    Index("check_runs_by_time", "started"),
    info={"expires_by": "started"},
)

check_results = _table(
    "check_results",
    Column("run_id", Id, ForeignKey("check_runs.id", ondelete="CASCADE"), primary_key=True),
    _key("number", Integer),
    _required("dimensions", JsonText),
    Column("value", Double),
    Column("base1", Double),
    Column("base2", Double),
    _required("status", SafeText),
    Column("low", Double),
    Column("high", Double),
    _required("limits", JsonText),
)

check_fits = _table(
    "check_fits",
    _key("check_name", SafeText),
    _key("subject", SafeText),
    _required("time", UtcDateTime),
    _required("model", JsonText),
)

check_residuals = _table(
    "check_residuals",
    _key("check_name", SafeText),
    _key("series", SafeText),
    _key("day", Date),
    _required("value", Double),
    _required("residual", Double),
)

check_schedules = _table(
    "check_schedules",
    _key("group_name", SafeText),
    _required("done_until", UtcDateTime),
)


# The tables of `profile watch`.

profile_watches = _table(
    "profile_watches",
    _key("name", SafeText),
    _required("topic", SafeText),
    _required("windows"),
    # Where the last stored window ended, by partition.
    _required("offsets", JsonText),
    # What has been deviating since a finding reported it.
    _required("reported", JsonText),
    Column("topic_id", SafeText),
)

profile_references = _table(
    "profile_references",
    _key("name", SafeText),
    _key("season", SafeText),
    _key("number", Integer),
    # Null asks the watcher to learn a new one.
    Column("definition_id", Id, ForeignKey("definitions.id")),
    _required("origin", SafeText),
    Column("author", SafeText),
    _required("time", UtcDateTime),
)

profile_windows = _table(
    "profile_windows",
    Column("id", Id, primary_key=True),
    _required("name", SafeText),
    _required("number"),
    _required("season", SafeText),
    Column("definition_id", Id, ForeignKey("definitions.id"), nullable=False),
    _required("started", UtcDateTime),
    _required("ended", UtcDateTime),
    _required("stored", UtcDateTime),
    _required("records"),
    _required("unreadable"),
    _required("conformance", Double),
    _required("deviates", Boolean),
    Index("profile_windows_by_name", "name", "number", unique=True),
    Index("profile_windows_by_age", "stored"),
    info={"expires_by": "stored"},
)

profile_statistics = _table(
    "profile_statistics",
    Column("window_id", Id, ForeignKey("profile_windows.id", ondelete="CASCADE"), primary_key=True),
    _key("field", SafeText),
    _required("conformance", Double),
    _required("size"),
    _required("nulls"),
    _required("distinct_values"),
    Column("minimum", Double),
    Column("maximum", Double),
    Column("mean", Double),
    Column("median", Double),
    Column("stddev", Double),
    Column("mad", Double),
    # Counts below the reference's classes, in each of them, and above them.
    Column("histogram", JsonText),
    _required("frequent", JsonText),
    _required("checks", JsonText),
)


# The tables of monitors.

monitor_checkpoints = _table(
    "monitor_checkpoints",
    _key("kind", SafeText),
    _key("name", SafeText),
    _required("format", Integer),
    _required("judged", UtcDateTime),
    _required("saved", UtcDateTime),
    _required("detectors", SafeText),
)

monitor_series = _table(
    "monitor_series",
    _key("id"),
    _required("kind", SafeText),
    _required("origin", SafeText),
    _required("subject", SafeText),
)

monitor_points = _table(
    "monitor_points",
    _key("series_id"),
    _key("time", UtcDateTime),
    _required("value", Double),
    # Null while the detector is learning.
    Column("low", Double),
    Column("high", Double),
    _required("is_unusual", Boolean),
    info=_EXPIRES,
)

monitor_anomalies = _table(
    "monitor_anomalies",
    _key("series_id"),
    _key("time", UtcDateTime),
    _required("finding_id", SafeText),
    _required("is_rise", Boolean),
    _required("message", SafeText),
    Index("monitor_anomalies_by_time", "time"),
    Index("monitor_anomalies_by_finding", "finding_id"),
    info=_EXPIRES,
)


# The console's tables. No view shows them, since they are not for reports.

console_users = _table(
    "console_users",
    _key("name", SafeText),
    _required("role", SafeText),
    # Null for someone who logs in by a link only.
    Column("password_hash", SafeText),
    _required("created", UtcDateTime),
)

# Sessions, API tokens and login links, each by the hash of its secret.
console_keys = _table(
    "console_keys",
    _key("digest", SafeText),
    _required("kind", SafeText),
    Column("user_name", SafeText, ForeignKey("console_users.name", ondelete="CASCADE"), nullable=False),
    _required("label", SafeText),
    _required("created", UtcDateTime),
    Column("expires", UtcDateTime),
)

console_attempts = _table(
    "console_attempts",
    Column("id", Id, primary_key=True),
    # A hash, since people type passwords into the wrong box.
    _required("name_digest", SafeText),
    _required("address", SafeText),
    _required("time", UtcDateTime),
)

console_revisions = _table(
    "console_revisions",
    Column("id", Id, primary_key=True),
    _required("kind", SafeText),
    _required("file", SafeText),
    _required("text", SafeText),
    # Null for a text that the console found in the file.
    Column("author", SafeText),
    _required("note", SafeText),
    _required("time", UtcDateTime),
    Index("console_revisions_by_file", "kind", "file", "id"),
)
