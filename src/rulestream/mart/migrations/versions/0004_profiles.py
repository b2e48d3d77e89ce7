"""The tables of profiles."""

import sqlalchemy as sa
from alembic import op

from rulestream.mart.columns import Id

revision = "0004"
down_revision = "0003"

_STATISTICS_VIEW = """
CREATE VIEW fact_profile_statistic AS
SELECT w.name AS profile, w.number AS window_number, w.season, w.definition_id, w.started, w.ended, s.field,
       s.conformance, s.size, s.nulls, s.distinct_values, s.minimum, s.maximum, s.mean, s.median, s.stddev, s.mad
FROM profile_statistics s JOIN profile_windows w ON w.id = s.window_id
"""
_WINDOWS_VIEW = """
CREATE VIEW fact_profile_window AS
SELECT name AS profile, number AS window_number, season, definition_id, started, ended, records, unreadable,
       conformance, deviates
FROM profile_windows
"""


def upgrade() -> None:
    op.create_table(
        "profile_watches",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("topic", sa.Text, nullable=False),
        sa.Column("windows", sa.BigInteger, nullable=False),
        sa.Column("offsets", sa.Text, nullable=False),
        sa.Column("reported", sa.Text, nullable=False),
    )
    op.create_table(
        "profile_references",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("season", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("definition_id", Id, sa.ForeignKey("definitions.id")),
        sa.Column("origin", sa.Text, nullable=False),
        sa.Column("author", sa.Text),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "profile_windows",
        sa.Column("id", Id, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("number", sa.BigInteger, nullable=False),
        sa.Column("season", sa.Text, nullable=False),
        sa.Column("definition_id", Id, sa.ForeignKey("definitions.id"), nullable=False),
        sa.Column("started", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended", sa.DateTime(timezone=True), nullable=False),
        sa.Column("stored", sa.DateTime(timezone=True), nullable=False),
        sa.Column("records", sa.BigInteger, nullable=False),
        sa.Column("unreadable", sa.BigInteger, nullable=False),
        sa.Column("conformance", sa.Double, nullable=False),
        sa.Column("deviates", sa.Boolean, nullable=False),
        sa.Index("profile_windows_by_name", "name", "number", unique=True),
        sa.Index("profile_windows_by_age", "stored"),
    )
    op.create_table(
        "profile_statistics",
        sa.Column("window_id", Id, sa.ForeignKey("profile_windows.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("field", sa.Text, primary_key=True),
        sa.Column("conformance", sa.Double, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("nulls", sa.BigInteger, nullable=False),
        sa.Column("distinct_values", sa.BigInteger, nullable=False),
        *(sa.Column(name, sa.Double) for name in ("minimum", "maximum", "mean", "median", "stddev", "mad")),
        sa.Column("histogram", sa.Text),
        sa.Column("frequent", sa.Text, nullable=False),
        sa.Column("checks", sa.Text, nullable=False),
    )
    op.execute(_WINDOWS_VIEW)
    op.execute(_STATISTICS_VIEW)
