"""Fitted models, and the residuals that a forecast carries from day to day."""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import Any

from sqlalchemy import Connection, func, select

from rulestream.checks.check import Check
from rulestream.checks.methods.base import Observed
from rulestream.mart.database import upsert
from rulestream.mart.tables import check_fits, check_residuals


def fitted_for(connection: Connection, check: Check) -> dict[str, Any] | None:
    """The file's model, or else the one that was last fitted to what the check measures now."""
    if check.fitted:
        return check.fitted
    row = connection.execute(select(check_fits).filter_by(check_name=check.name, subject=check.subject)).first()
    return dict(row.model) if row else None


def store_fit(connection: Connection, check: Check, model: dict[str, Any]) -> None:
    row = {"check_name": check.name, "subject": check.subject, "time": datetime.now(UTC), "model": model}
    upsert(connection, check_fits, [row])


@dataclass(frozen=True)
class Residuals:
    check_name: str
    series: str
    """A digest of the model and of what it is applied to."""

    def last_day(self, connection: Connection) -> date | None:
        day: date | None = connection.scalar(select(func.max(check_residuals.c.day)).filter_by(**vars(self)))
        return day

    def since(self, connection: Connection, first: date) -> dict[date, Observed]:
        query = select(check_residuals).filter_by(**vars(self)).where(check_residuals.c.day >= first)
        return {row.day: Observed(row.value, row.residual) for row in connection.execute(query)}

    def store(self, connection: Connection, day: date, observed: Observed) -> None:
        upsert(connection, check_residuals, [{**vars(self), "day": day, **observed._asdict()}])
