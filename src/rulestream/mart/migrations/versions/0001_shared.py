"""Definitions, findings and scores."""

import sqlalchemy as sa
from alembic import op

from rulestream.mart.columns import Id

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "definitions",
        sa.Column("id", Id, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("first_seen", sa.DateTime(timezone=True), nullable=False),
        sa.Column("content", sa.Text, nullable=False),
        sa.UniqueConstraint("kind", "name", "version", name="definitions_version"),
    )
    op.create_table(
        "findings",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("kind", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("message", sa.Text, nullable=False),
        sa.Column("details", sa.Text, nullable=False),
        sa.Column("send_after", sa.DateTime(timezone=True)),
        sa.Column("delivered", sa.Text),
        sa.Index("findings_by_time", "time"),
        sa.Index("findings_by_name", "kind", "name", "time"),
        sa.Index("findings_unsent", "send_after"),
    )
    op.create_table(
        "scores",
        sa.Column("kind", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("period", sa.Text, primary_key=True),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("good", sa.Double, nullable=False),
        sa.Column("total", sa.Double, nullable=False),
        sa.Column("incremental", sa.Boolean, nullable=False),
        sa.Index("scores_by_time", "kind", "name", "time"),
    )
    op.execute(
        "CREATE VIEW dim_definition AS SELECT id AS definition_id, kind, name, version, first_seen, content "
        "FROM definitions"
    )
    op.execute(
        """CREATE VIEW fact_finding AS
        SELECT f.id AS finding_id, f.time, d.id AS definition_id, f.kind, f.name, f.version, f.status, f.message,
               f.details
        FROM findings f LEFT JOIN definitions d ON d.kind = f.kind AND d.name = f.name AND d.version = f.version"""
    )
