"""Checks in the mart: runs with their results, findings and scores, and fitted models."""

from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from datetime import UTC, date, datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, func, insert, select, update

from rulestream.checks.check import DAY, Check
from rulestream.checks.loader import select_names
from rulestream.checks.methods.base import Observation
from rulestream.checks.results import CheckResult, CheckRun, Limit, digest_of
from rulestream.findings.finding import Finding, stable_id
from rulestream.mart.database import lock, upsert
from rulestream.mart.findings import store_finding
from rulestream.mart.indicators import QualityScore, store_score
from rulestream.mart.tables import check_fits, check_residuals, check_results, check_runs, definitions
from rulestream.results.result import Status

_RESULTS_IN_FINDING = 20
_COPIED_FIELDS = (
    *("cause", "occasion", "started", "finished", "parameters", "day"),
    *("status", "error", "passed", "warned", "failed", "skipped"),
)


def store_run(connection: Connection, run: CheckRun, definition_id: int, score: QualityScore) -> tuple[CheckRun, bool]:
    """Returns the run as stored, and whether it is new. A rerun of a day with the same outcome is not."""
    lock(connection, f"check {run.check}")
    digest, same_slice = _digest(run), _same_slice(run)
    earlier = connection.execute(select(*check_runs.c["id", "digest", "error"]).where(*same_slice)).all()
    for other in earlier:
        if other.digest == digest or not run.day:
            return find_run(connection, other.id) or run, False
    if earlier and not run.error:
        connection.execute(update(check_runs).where(*same_slice).values(is_replaced=True))
    stored = replace(run, id=_insert(connection, run, definition_id, digest))
    # A failed rerun must not replace the day's score.
    if not (run.error and any(other.error is None for other in earlier)):
        store_score(connection, score)
    if run.status in (Status.WARN, Status.FAIL):
        store_finding(connection, _finding(stored, digest))
    return stored, True


def last_day(connection: Connection, check: str, parameters: dict[str, Any]) -> date | None:
    """Returns the day after which a daily check resumes: the last it finished, or the day before its first attempt."""
    of_check = {"check_name": check, "parameters": parameters}
    finished: date | None = connection.scalar(select(func.max(check_runs.c.day)).filter_by(**of_check, error=None))
    tried: date | None = finished or connection.scalar(select(func.min(check_runs.c.day)).filter_by(**of_check))
    return finished or (tried and tried - DAY)


def _same_slice(run: CheckRun) -> list[ColumnElement[bool]]:
    runs = check_runs.c
    if not run.day:
        return [runs.check_name == run.check, runs.occasion == run.occasion]
    return [runs.check_name == run.check, runs.day == run.day, runs.parameters == run.parameters, ~runs.is_replaced]


def _digest(run: CheckRun) -> str:
    """Sums of floats differ in their last digits with the order in which a database adds them."""
    numbers = [[result.value, *result.bases.values()] for result in run.results]
    rounded = [[number and f"{number:.10g}" for number in row] for row in numbers]
    labels = [result.label for result in run.results]
    return digest_of([run.version, run.error, run.passed, run.warned, run.failed, run.skipped, labels, rounded])


def _insert(connection: Connection, run: CheckRun, definition_id: int, digest: str) -> int:
    row = {name: getattr(run, name) for name in _COPIED_FIELDS}
    row |= {"check_name": run.check, "group_name": run.group, "definition_id": definition_id, "digest": digest}
    row |= {"base_names": list(run.results[0].bases) if run.results else [], "is_replaced": False}
    run_id: int = connection.execute(insert(check_runs).returning(check_runs.c.id), row).scalar_one()
    if rows := [{"run_id": run_id, "number": number, **_columns(each)} for number, each in enumerate(run.results)]:
        connection.execute(insert(check_results), rows)
    return run_id


def _columns(result: CheckResult) -> dict[str, Any]:
    base1, base2, *_ = *result.bases.values(), None, None
    return {
        "dimensions": result.dimensions,
        "value": result.value,
        "base1": base1,
        "base2": base2,
        "status": result.status,
        "low": max((limit.min for limit in result.limits if limit.min is not None), default=None),
        "high": min((limit.max for limit in result.limits if limit.max is not None), default=None),
        "limits": result.limits,
    }


def _finding(run: CheckRun, digest: str) -> Finding:
    broken = [result for result in run.results[:_RESULTS_IN_FINDING] if result.status in (Status.WARN, Status.FAIL)]
    message = f"{run.check}{f' on {run.day}' if run.day else ''}: {run.summary}"
    if broken:
        value, limit = broken[0].in_words()
        message += f"; {broken[0].label or 'the value'} is {value} and should be {limit}"
    which = [run.day, run.parameters, digest] if run.day else run.occasion
    details = {"run": run.id, "group": run.group, "day": run.day, "parameters": run.parameters, "error": run.error}
    details |= {"passed": run.passed, "warned": run.warned, "failed": run.failed}
    return Finding(
        id=stable_id("check", run.check, run.version, which),
        kind="check",
        name=run.check,
        version=run.version,
        status=run.status,
        time=run.finished,
        message=message,
        details=details | {"results": [asdict(result) for result in broken]},
    )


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
class HistoryPoint:
    """One result in the history of one dimension."""

    run_id: int
    version: str
    time: datetime
    day: date | None
    result: CheckResult


def find_runs(connection: Connection, wanted: RunFilter) -> list[CheckRun]:
    """Returns runs without their results, newest first. For a day that was rerun, it returns only the newest."""
    runs = check_runs.c
    query = _runs().where(~runs.is_replaced)
    equal = {"group_name": wanted.group, "status": wanted.status, "occasion": wanted.occasion}
    query = query.where(*(runs[column] == value for column, value in equal.items() if value))
    query = query.where(runs.check_name.in_(wanted.checks)) if wanted.checks else query
    query = query.where(runs.id < wanted.before) if wanted.before else query
    return [_run(row) for row in connection.execute(query.order_by(runs.id.desc()).limit(wanted.limit))]


def latest_runs(connection: Connection) -> dict[str, CheckRun]:
    """Returns the run that gives each check its status, without its results."""
    newest = select(func.max(check_runs.c.id)).group_by(check_runs.c.check_name)
    rows = connection.execute(_runs().where(check_runs.c.id.in_(newest))).all()
    return {row.check_name: deciding_run(connection, _run(row)) for row in rows}


def deciding_run(connection: Connection, newest: CheckRun) -> CheckRun:
    """Returns a check's newest run or, for a daily check, that of the latest day, which a rerun may have followed."""
    if not newest.day:
        return newest
    runs = check_runs.c
    later = _runs().where(runs.check_name == newest.check, runs.day > newest.day, ~runs.is_replaced)
    row = connection.execute(later.order_by(runs.day.desc(), runs.id.desc()).limit(1)).first()
    return _run(row) if row else newest


def names_with_runs(connection: Connection, names: Collection[str]) -> set[str]:
    """The checks that these names select, among those that have ever run. Raises SetupError."""
    known = connection.execute(select(*check_runs.c["check_name", "group_name"]).distinct()) if names else ()
    return select_names(names, [(check, group) for check, group in known], "the mart has no run of a")


def find_run(connection: Connection, run_id: int) -> CheckRun | None:
    """Returns the run with its results."""
    if not (row := connection.execute(_runs().where(check_runs.c.id == run_id)).first()):
        return None
    results = connection.execute(select(check_results).filter_by(run_id=run_id).order_by(check_results.c.number))
    return replace(_run(row), results=tuple(_result(result, row.base_names) for result in results))


def points(connection: Connection, check: str, dimensions: dict[str, Any], limit: int = 400) -> list[HistoryPoint]:
    """The latest values of one dimension, oldest first: a chart's line, with the limits as its bands."""
    runs = check_runs.c
    query = (
        select(check_results, *runs["started", "day", "base_names"], definitions.c.version)
        .select_from(check_results.join(check_runs).join(definitions))
        .where(runs.check_name == check, ~runs.is_replaced, check_results.c.dimensions == dimensions)
        .order_by(runs.day.desc().nulls_last(), runs.id.desc())
    )
    rows = reversed(connection.execute(query.limit(limit)).all())
    return [HistoryPoint(row.run_id, row.version, row.started, row.day, _result(row, row.base_names)) for row in rows]


def _runs() -> Select[Any]:
    return select(check_runs, definitions.c.version).select_from(check_runs.join(definitions))


def _run(row: Row[Any]) -> CheckRun:
    stored = {name: value for name, value in row._asdict().items() if name in CheckRun.__dataclass_fields__}
    return replace(CheckRun(check=row.check_name, group=row.group_name, **stored), status=Status(row.status))


def _result(row: Row[Any], base_names: list[str]) -> CheckResult:
    limits = tuple(Limit(**limit | {"severity": Status(limit["severity"])}) for limit in row.limits)
    bases = dict(zip(base_names, (row.base1, row.base2), strict=False))
    return CheckResult(row.dimensions, row.value, bases, Status(row.status), limits)


def fitted_for(connection: Connection, check: Check) -> dict[str, Any] | None:
    """Returns the model in the file, or else the one last fitted to what the check measures now."""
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

    def since(self, connection: Connection, first: date) -> dict[date, Observation]:
        query = select(check_residuals).filter_by(**vars(self)).where(check_residuals.c.day >= first)
        return {row.day: Observation(row.value, row.residual) for row in connection.execute(query)}

    def store(self, connection: Connection, day: date, observed: Observation) -> None:
        upsert(connection, check_residuals, [{**vars(self), "day": day, **observed._asdict()}])
