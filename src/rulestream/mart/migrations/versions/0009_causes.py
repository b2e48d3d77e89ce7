"""What likely causes are found from: records by attribute value, and when each schema first came."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "attribute_counts",
        sa.Column("attribute", sa.Text),
        sa.Column("value", sa.Text),
        sa.Column("time", sa.DateTime(timezone=True)),
        sa.Column("stream_id", sa.BigInteger),
        sa.Column("records", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("attribute", "value", "time", "stream_id"),
    )
    op.create_table(
        "stream_schemas",
        sa.Column("stream_id", sa.BigInteger),
        sa.Column("fingerprint", sa.BigInteger),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("stream_id", "fingerprint"),
    )
