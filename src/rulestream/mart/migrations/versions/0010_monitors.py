"""The monitors' checkpoints, series, points and anomalies."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "monitor_checkpoints",
        sa.Column("kind", sa.Text),
        sa.Column("name", sa.Text),
        sa.Column("format", sa.Integer, nullable=False),
        sa.Column("judged", sa.DateTime(timezone=True), nullable=False),
        sa.Column("saved", sa.DateTime(timezone=True), nullable=False),
        sa.Column("detectors", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("kind", "name"),
    )
    op.create_table(
        "monitor_series",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("origin", sa.Text, nullable=False),
        sa.Column("subject", sa.Text, nullable=False),
    )
    op.create_table(
        "monitor_points",
        sa.Column("series_id", sa.BigInteger),
        sa.Column("time", sa.DateTime(timezone=True)),
        sa.Column("value", sa.Double, nullable=False),
        sa.Column("low", sa.Double),
        sa.Column("high", sa.Double),
        sa.Column("is_unusual", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("series_id", "time"),
    )
    op.create_table(
        "monitor_anomalies",
        sa.Column("series_id", sa.BigInteger),
        sa.Column("time", sa.DateTime(timezone=True)),
        sa.Column("finding_id", sa.Text, nullable=False),
        sa.Column("is_rise", sa.Boolean, nullable=False),
        sa.Column("message", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("series_id", "time"),
        sa.Index("monitor_anomalies_by_time", "time"),
        sa.Index("monitor_anomalies_by_finding", "finding_id"),
    )
