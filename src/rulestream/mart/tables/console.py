"""The console's tables. No view shows them, since they are not for reports."""

from sqlalchemy import Column, ForeignKey, Index, Table

from rulestream.mart.columns import Id, Moment, Words
from rulestream.mart.tables import metadata

console_users = Table(
    "console_users",
    metadata,
    Column("name", Words, primary_key=True),
    Column("role", Words, nullable=False),
    # Null for someone who logs in by a link only.
    Column("password_hash", Words),
    Column("created", Moment, nullable=False),
)

# Sessions, API tokens and login links, each by the hash of its secret.
console_keys = Table(
    "console_keys",
    metadata,
    Column("digest", Words, primary_key=True),
    Column("kind", Words, nullable=False),
    Column("user_name", Words, ForeignKey("console_users.name", ondelete="CASCADE"), nullable=False),
    Column("label", Words, nullable=False),
    Column("created", Moment, nullable=False),
    Column("expires", Moment),
)

console_attempts = Table(
    "console_attempts",
    metadata,
    Column("id", Id, primary_key=True),
    # A hash, since people type passwords into the wrong box.
    Column("name_digest", Words, nullable=False),
    Column("address", Words, nullable=False),
    Column("time", Moment, nullable=False),
)

console_revisions = Table(
    "console_revisions",
    metadata,
    Column("id", Id, primary_key=True),
    Column("kind", Words, nullable=False),
    Column("file", Words, nullable=False),
    Column("text", Words, nullable=False),
    # Null for a text that the console found in the file.
    Column("author", Words),
    Column("note", Words, nullable=False),
    Column("time", Moment, nullable=False),
    Index("console_revisions_by_file", "kind", "file", "id"),
)
