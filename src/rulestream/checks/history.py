"""Reads runs and results back from the mart."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

from sqlalchemy import Connection, Row, Select, func, select

from rulestream.checks.results import Limit, Result, Run
from rulestream.checks.selection import named
from rulestream.mart.tables import check_results, check_runs, definitions
from rulestream.results.result import Status


@dataclass(frozen=True, kw_only=True)
class RunFilter:
    checks: Collection[str] = ()
    group: str | None = None
    status: Status | None = None
    occasion: str | None = None
    before: int | None = None
    """A run's id, for the next page."""
    limit: int = 50


@dataclass(frozen=True)
class Point:
    """One result in the history of one dimension."""

    run_id: int
    version: str
    time: datetime
    day: date | None
    result: Result


def find_runs(connection: Connection, wanted: RunFilter) -> list[Run]:
    """Newest first, without their results. Of a day that was run again, only the newest outcome."""
    runs = check_runs.c
    query = _runs().where(~runs.is_replaced)
    for column, value in (
        (runs.group_name, wanted.group),
        (runs.status, wanted.status),
        (runs.occasion, wanted.occasion),
    ):
        query = query.where(column == value) if value else query
    query = query.where(runs.check_name.in_(wanted.checks)) if wanted.checks else query
    query = query.where(runs.id < wanted.before) if wanted.before else query
    return [_run(row) for row in connection.execute(query.order_by(runs.id.desc()).limit(wanted.limit))]


def latest_runs(connection: Connection) -> dict[str, Run]:
    """Each check's newest run, without its results."""
    newest = select(func.max(check_runs.c.id)).group_by(check_runs.c.check_name)
    return {row.check_name: _run(row) for row in connection.execute(_runs().where(check_runs.c.id.in_(newest)))}


def names_with_runs(connection: Connection, names: Collection[str]) -> set[str]:
    """The checks that these names select, among those that have ever run. Raises SetupError."""
    known = connection.execute(select(*check_runs.c["check_name", "group_name"]).distinct()) if names else ()
    return named(names, [(check, group) for check, group in known], "the mart has no run of a")


def find_run(connection: Connection, run_id: int) -> Run | None:
    """With its results."""
    if not (row := connection.execute(_runs().where(check_runs.c.id == run_id)).first()):
        return None
    results = connection.execute(select(check_results).filter_by(run_id=run_id).order_by(check_results.c.number))
    return replace(_run(row), results=tuple(_result(result, row.base_names) for result in results))


def points(connection: Connection, check: str, dimensions: dict[str, Any], limit: int = 400) -> list[Point]:
    """The latest values of one dimension, oldest first: a chart's line, with the limits as its bands."""
    runs = check_runs.c
    query = (
        select(check_results, *runs["started", "day", "base_names"], definitions.c.version)
        .select_from(check_results.join(check_runs).join(definitions))
        .where(runs.check_name == check, ~runs.is_replaced, check_results.c.dimensions == dimensions)
        .order_by(runs.day.desc().nulls_last(), runs.id.desc())
    )
    rows = reversed(connection.execute(query.limit(limit)).all())
    return [Point(row.run_id, row.version, row.started, row.day, _result(row, row.base_names)) for row in rows]


def _runs() -> Select[Any]:
    return select(check_runs, definitions.c.version).select_from(check_runs.join(definitions))


def _run(row: Row[Any]) -> Run:
    stored = {name: value for name, value in row._asdict().items() if name in Run.__dataclass_fields__}
    return replace(Run(check=row.check_name, group=row.group_name, **stored), status=Status(row.status))


def _result(row: Row[Any], base_names: list[str]) -> Result:
    limits = tuple(Limit(**limit | {"severity": Status(limit["severity"])}) for limit in row.limits)
    bases = dict(zip(base_names, (row.base1, row.base2), strict=False))
    return Result(row.dimensions, row.value, bases, Status(row.status), limits)
