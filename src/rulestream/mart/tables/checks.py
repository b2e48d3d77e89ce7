"""The tables of checks."""

from sqlalchemy import BigInteger, Boolean, Column, Date, Double, ForeignKey, Index, Integer, Table

from rulestream.mart.columns import Id, Json, Moment, Words
from rulestream.mart.tables import metadata

check_runs = Table(
    "check_runs",
    metadata,
    Column("id", Id, primary_key=True),
    Column("definition_id", Id, ForeignKey("definitions.id"), nullable=False),
    Column("check_name", Words, nullable=False),
    Column("group_name", Words, nullable=False),
    Column("cause", Words, nullable=False),
    Column("occasion", Words, nullable=False),
    Column("started", Moment, nullable=False),
    Column("finished", Moment, nullable=False),
    Column("parameters", Json, nullable=False),
    Column("day", Date),
    Column("status", Words, nullable=False),
    Column("error", Words),
    Column("passed", BigInteger, nullable=False),
    Column("warned", BigInteger, nullable=False),
    Column("failed", BigInteger, nullable=False),
    Column("skipped", BigInteger, nullable=False),
    Column("base_names", Json, nullable=False),
    Column("digest", Words, nullable=False),
    # A day that was run again, with another outcome.
    Column("is_replaced", Boolean, nullable=False),
    Index("check_runs_by_check", "check_name", "id"),
    Index("check_runs_by_day", "check_name", "day"),
    Index("check_runs_by_occasion", "occasion", "check_name"),
    Index("check_runs_by_time", "started"),
    info={"expires_by": "started"},
)

check_results = Table(
    "check_results",
    metadata,
    Column("run_id", Id, ForeignKey("check_runs.id", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True),
    Column("dimensions", Json, nullable=False),
    Column("value", Double),
    Column("base1", Double),
    Column("base2", Double),
    Column("status", Words, nullable=False),
    Column("low", Double),
    Column("high", Double),
    Column("limits", Json, nullable=False),
)

check_fits = Table(
    "check_fits",
    metadata,
    Column("check_name", Words, primary_key=True),
    Column("subject", Words, primary_key=True),
    Column("time", Moment, nullable=False),
    Column("model", Json, nullable=False),
)

check_residuals = Table(
    "check_residuals",
    metadata,
    Column("check_name", Words, primary_key=True),
    Column("series", Words, primary_key=True),
    Column("day", Date, primary_key=True),
    Column("value", Double, nullable=False),
    Column("residual", Double, nullable=False),
)

check_schedules = Table(
    "check_schedules",
    metadata,
    Column("group_name", Words, primary_key=True),
    Column("done_until", Moment, nullable=False),
)
