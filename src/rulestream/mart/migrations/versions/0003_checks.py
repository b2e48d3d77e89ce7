"""The tables of checks."""

import sqlalchemy as sa
from alembic import op

from rulestream.mart.columns import Id

revision = "0003"
down_revision = "0002"

_FACT_CHECK_RUN = """
CREATE VIEW fact_check_run AS
SELECT id AS run_id, definition_id, group_name, check_name, cause, started, finished, day, parameters,
       status, error, passed, warned, failed, skipped
FROM check_runs
WHERE NOT is_replaced
"""

_FACT_CHECK_RESULT = """
CREATE VIEW fact_check_result AS
SELECT run.run_id, run.definition_id, run.group_name, run.check_name, run.started, run.day,
       result.dimensions, result.value, result.base1, result.base2, result.low, result.high, result.status
FROM check_results result JOIN fact_check_run run ON run.run_id = result.run_id
"""


def upgrade() -> None:
    op.create_table(
        "check_runs",
        sa.Column("id", Id, primary_key=True),
        sa.Column("definition_id", Id, sa.ForeignKey("definitions.id"), nullable=False),
        sa.Column("check_name", sa.Text, nullable=False),
        sa.Column("group_name", sa.Text, nullable=False),
        sa.Column("cause", sa.Text, nullable=False),
        sa.Column("occasion", sa.Text, nullable=False),
        sa.Column("started", sa.DateTime(timezone=True), nullable=False),
        sa.Column("finished", sa.DateTime(timezone=True), nullable=False),
        sa.Column("parameters", sa.Text, nullable=False),
        sa.Column("day", sa.Date),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("error", sa.Text),
        sa.Column("passed", sa.BigInteger, nullable=False),
        sa.Column("warned", sa.BigInteger, nullable=False),
        sa.Column("failed", sa.BigInteger, nullable=False),
        sa.Column("skipped", sa.BigInteger, nullable=False),
        sa.Column("base_names", sa.Text, nullable=False),
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("is_replaced", sa.Boolean, nullable=False),
        sa.Index("check_runs_by_check", "check_name", "id"),
        sa.Index("check_runs_by_day", "check_name", "day"),
        sa.Index("check_runs_by_occasion", "occasion", "check_name"),
        sa.Index("check_runs_by_time", "started"),
    )
    op.create_table(
        "check_results",
        sa.Column("run_id", Id, sa.ForeignKey("check_runs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("dimensions", sa.Text, nullable=False),
        sa.Column("value", sa.Double),
        sa.Column("base1", sa.Double),
        sa.Column("base2", sa.Double),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("low", sa.Double),
        sa.Column("high", sa.Double),
        sa.Column("limits", sa.Text, nullable=False),
    )
    op.create_table(
        "check_fits",
        sa.Column("check_name", sa.Text, primary_key=True),
        sa.Column("subject", sa.Text, primary_key=True),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        sa.Column("model", sa.Text, nullable=False),
    )
    op.create_table(
        "check_residuals",
        sa.Column("check_name", sa.Text, primary_key=True),
        sa.Column("series", sa.Text, primary_key=True),
        sa.Column("day", sa.Date, primary_key=True),
        sa.Column("value", sa.Double, nullable=False),
        sa.Column("residual", sa.Double, nullable=False),
    )
    op.create_table(
        "check_schedules",
        sa.Column("group_name", sa.Text, primary_key=True),
        sa.Column("done_until", sa.DateTime(timezone=True), nullable=False),
    )
    op.execute(_FACT_CHECK_RUN)
    op.execute(_FACT_CHECK_RESULT)
