"""The tables that every role writes."""

from sqlalchemy import Boolean, Column, Double, Index, Table, UniqueConstraint

from rulestream.mart.columns import Id, Json, Moment, Words
from rulestream.mart.tables import metadata

definitions = Table(
    "definitions",
    metadata,
    Column("id", Id, primary_key=True),
    Column("kind", Words, nullable=False),
    Column("name", Words, nullable=False),
    Column("version", Words, nullable=False),
    Column("first_seen", Moment, nullable=False),
    Column("content", Json, nullable=False),
    UniqueConstraint("kind", "name", "version", name="definitions_version"),
)

findings = Table(
    "findings",
    metadata,
    Column("id", Words, primary_key=True),
    Column("kind", Words, nullable=False),
    Column("name", Words, nullable=False),
    Column("version", Words, nullable=False),
    Column("status", Words, nullable=False),
    Column("time", Moment, nullable=False),
    Column("message", Words, nullable=False),
    Column("details", Json, nullable=False),
    # Null once sent. Until then, the time from which a sender may take it.
    Column("send_after", Moment),
    # The routes and channels that have it already, while others have not.
    Column("delivered", Json),
    Index("findings_by_time", "time"),
    Index("findings_by_name", "kind", "name", "time"),
    Index("findings_unsent", "send_after"),
)

scores = Table(
    "scores",
    metadata,
    Column("kind", Words, primary_key=True),
    Column("name", Words, primary_key=True),
    Column("period", Words, primary_key=True),
    Column("version", Words, nullable=False),
    Column("time", Moment, nullable=False),
    Column("good", Double, nullable=False),
    Column("total", Double, nullable=False),
    Column("incremental", Boolean, nullable=False),
    Index("scores_by_time", "kind", "name", "time"),
)
