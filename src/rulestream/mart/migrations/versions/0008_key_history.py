"""The history of keys and of their counts, and the loaders' heartbeats. Records from before have no `key_id`."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column("records", sa.Column("key_id", sa.BigInteger))
    op.drop_index("records_by_key", "records")
    op.create_index("records_by_key", "records", ["record_key", "time"])
    op.create_table(
        "key_changes",
        sa.Column("key_id", sa.BigInteger),
        sa.Column("time", sa.DateTime(timezone=True)),
        sa.Column("source_partition", sa.Integer),
        sa.Column("source_offset", sa.BigInteger),
        sa.Column("status", sa.Text),
        sa.PrimaryKeyConstraint("key_id", "time", "source_partition", "source_offset"),
        sa.Index("key_changes_by_time", "time"),
    )
    op.create_table(
        "key_counts",
        sa.Column("grain", sa.Integer),
        sa.Column("time", sa.DateTime(timezone=True)),
        sa.Column("stream_id", sa.BigInteger),
        sa.Column("status", sa.Text),
        sa.Column("records", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("grain", "time", "stream_id", "status"),
    )
    op.create_table(
        "heartbeats",
        sa.Column("consumer_group", sa.Text),
        sa.Column("member", sa.Text),
        sa.Column("pipeline", sa.Text, nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("caught_up", sa.DateTime(timezone=True)),
        sa.Column("lag", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("consumer_group", "member"),
    )
