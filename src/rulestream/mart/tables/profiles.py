"""The tables of `profile watch`."""

from sqlalchemy import BigInteger, Boolean, Column, Double, ForeignKey, Index, Integer, Table

from rulestream.mart.columns import Id, Json, Moment, Words
from rulestream.mart.tables import metadata

profile_watches = Table(
    "profile_watches",
    metadata,
    Column("name", Words, primary_key=True),
    Column("topic", Words, nullable=False),
    Column("windows", BigInteger, nullable=False),
    # Where the last stored window ended, by partition.
    Column("offsets", Json, nullable=False),
    # What has been deviating since a finding told of it.
    Column("reported", Json, nullable=False),
    Column("topic_id", Words),
)

profile_references = Table(
    "profile_references",
    metadata,
    Column("name", Words, primary_key=True),
    Column("season", Words, primary_key=True),
    Column("number", Integer, primary_key=True, autoincrement=False),
    # Null asks the watcher to learn a new one.
    Column("definition_id", Id, ForeignKey("definitions.id")),
    Column("origin", Words, nullable=False),
    Column("author", Words),
    Column("time", Moment, nullable=False),
)

profile_windows = Table(
    "profile_windows",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", Words, nullable=False),
    Column("number", BigInteger, nullable=False),
    Column("season", Words, nullable=False),
    Column("definition_id", Id, ForeignKey("definitions.id"), nullable=False),
    Column("started", Moment, nullable=False),
    Column("ended", Moment, nullable=False),
    Column("stored", Moment, nullable=False),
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
    Column("field", Words, primary_key=True),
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
    Column("histogram", Json),
    Column("frequent", Json, nullable=False),
    Column("checks", Json, nullable=False),
)
