"""The results of shadow rules, with their views."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "shadow_counts",
        sa.Column("grain", sa.Integer),
        sa.Column("time", sa.DateTime(timezone=True)),
        sa.Column("stream_id", sa.BigInteger),
        sa.Column("definition_id", sa.BigInteger),
        sa.Column("rule_id", sa.BigInteger),
        sa.Column("status", sa.Text),
        sa.Column("results", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("grain", "time", "stream_id", "definition_id", "rule_id", "status"),
    )
    op.create_table(
        "shadow_violations",
        sa.Column("time", sa.DateTime(timezone=True)),
        sa.Column("stream_id", sa.BigInteger),
        sa.Column("source_partition", sa.Integer),
        sa.Column("source_offset", sa.BigInteger),
        sa.Column("definition_id", sa.BigInteger),
        sa.Column("number", sa.Integer),
        sa.Column("rule_id", sa.BigInteger, nullable=False),
        sa.Column("segment_id", sa.BigInteger, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("path", sa.Text, nullable=False),
        sa.Column("record_key", sa.Text),
        sa.Column("message", sa.Text),
        sa.PrimaryKeyConstraint("time", "stream_id", "source_partition", "source_offset", "definition_id", "number"),
        sa.Index("shadow_violations_by_rule", "rule_id", "time"),
    )
    op.execute("""
        CREATE VIEW fact_shadow_count AS
        SELECT time AS hour, stream_id, definition_id, rule_id, status, results
        FROM shadow_counts WHERE grain = 3600""")
    op.execute("""
        CREATE VIEW fact_shadow_violation AS
        SELECT time, stream_id, definition_id, rule_id, segment_id, status, record_key, source_partition,
               source_offset, path, message
        FROM shadow_violations""")
