"""Writes a run to the mart, with its results, its finding and its score."""

from dataclasses import asdict, replace
from datetime import date
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from rulestream.checks.history import find_run
from rulestream.checks.results import Result, Run, shown
from rulestream.checks.values import digest_of, exact
from rulestream.findings.finding import Finding, finding_id
from rulestream.findings.store import store_finding
from rulestream.mart.database import lock
from rulestream.mart.indicators import QualityScore, store_score
from rulestream.mart.tables import check_results, check_runs
from rulestream.results.result import Status

_IN_A_FINDING = 20
_STORED_AS_THEY_ARE = (
    *("cause", "occasion", "started", "finished", "parameters", "day"),
    *("status", "error", "passed", "warned", "failed", "skipped"),
)


def record(connection: Connection, run: Run, definition_id: int, score: QualityScore) -> tuple[Run, bool]:
    """Gives the run as the mart has it, and whether it is new. A day with the same outcome as before is not."""
    lock(connection, f"check {run.check}")
    digest, same_slice = _digest(run), _same_slice(run)
    earlier = connection.execute(select(*check_runs.c["id", "digest", "error"]).where(*same_slice)).all()
    for other in earlier:
        if other.digest == digest or not run.day:
            return find_run(connection, other.id) or run, False
    if earlier and not run.error:
        connection.execute(update(check_runs).where(*same_slice).values(is_replaced=True))
    stored = replace(run, id=_insert(connection, run, definition_id, digest))
    # An attempt that failed takes nothing from what is known of the day.
    if not (run.error and any(other.error is None for other in earlier)):
        store_score(connection, score)
    if run.status in (Status.WARN, Status.FAIL):
        store_finding(connection, _finding(stored, digest))
    return stored, True


def last_day(connection: Connection, check: str, parameters: dict[str, Any]) -> date | None:
    """The day after which a daily check has to go on: the last that it finished, or the one before its first try."""
    of_check = {"check_name": check, "parameters": parameters}
    finished = connection.scalar(select(func.max(check_runs.c.day)).filter_by(**of_check, error=None))
    tried = finished or connection.scalar(select(func.min(check_runs.c.day)).filter_by(**of_check))
    return finished or (tried and date.fromordinal(tried.toordinal() - 1))


def _same_slice(run: Run) -> list[ColumnElement[bool]]:
    runs = check_runs.c
    if not run.day:
        return [runs.check_name == run.check, runs.occasion == run.occasion]
    return [runs.check_name == run.check, runs.day == run.day, runs.parameters == run.parameters, ~runs.is_replaced]


def _digest(run: Run) -> str:
    """Sums of floats differ in their last digits with the order in which a database adds them."""
    numbers = [[result.value, *result.bases.values()] for result in run.results]
    rounded = [[number and f"{number:.10g}" for number in row] for row in numbers]
    labels = [result.label for result in run.results]
    return digest_of(exact([run.version, run.error, run.passed, run.warned, run.failed, run.skipped, labels, rounded]))


def _insert(connection: Connection, run: Run, definition_id: int, digest: str) -> int:
    row = {name: getattr(run, name) for name in _STORED_AS_THEY_ARE}
    row |= {"check_name": run.check, "group_name": run.group, "definition_id": definition_id, "digest": digest}
    row |= {"base_names": list(run.results[0].bases) if run.results else [], "is_replaced": False}
    run_id: int = connection.execute(insert(check_runs).returning(check_runs.c.id), row).scalar_one()
    if rows := [{"run_id": run_id, "number": number, **_columns(each)} for number, each in enumerate(run.results)]:
        connection.execute(insert(check_results), rows)
    return run_id


def _columns(result: Result) -> dict[str, Any]:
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


def _finding(run: Run, digest: str) -> Finding:
    broken = [result for result in run.results[:_IN_A_FINDING] if result.status in (Status.WARN, Status.FAIL)]
    message = f"{run.check}{f' on {run.day}' if run.day else ''}: {run.summary}"
    if broken:
        first = broken[0]
        message += f"; {first.label or 'the value'} is {shown(first.value)} and should be {first.deciding_limit}"
    which = [run.day, run.parameters, digest] if run.day else run.occasion
    details = {"run": run.id, "group": run.group, "day": run.day, "parameters": run.parameters, "error": run.error}
    details |= {"passed": run.passed, "warned": run.warned, "failed": run.failed}
    return Finding(
        id=finding_id("check", run.check, run.version, which),
        kind="check",
        name=run.check,
        version=run.version,
        status=run.status,
        time=run.finished,
        message=message,
        details=details | {"results": [asdict(result) for result in broken]},
    )
