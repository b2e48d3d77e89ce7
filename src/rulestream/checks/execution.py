"""Runs one check: each day that is due is queried, compared with the bounds and stored."""

from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from typing import Any

from sqlalchemy import Connection

from rulestream.checks.check import DAY, Check, CheckExpression, apply_bounds, as_float
from rulestream.checks.methods import METHODS
from rulestream.checks.methods.base import Measurement, Method, MethodContext, Observation
from rulestream.checks.methods.forecast import Arima, days_from
from rulestream.checks.results import (
    CheckError,
    CheckResult,
    CheckRun,
    Invocation,
    Limit,
    digest_of,
    unexpected_error,
    with_decimals,
)
from rulestream.checks.store import Residuals, fitted_for, last_day, store_run
from rulestream.checks.templating import render_sql
from rulestream.config.diagnostics import Diagnostic, InvalidFileError
from rulestream.errors import OutageError, SetupError
from rulestream.expr.times import clock
from rulestream.expr.values import Number, Row, Value, to_json, to_text
from rulestream.mart.database import Mart
from rulestream.mart.definitions import store_definition
from rulestream.mart.indicators import QualityScore
from rulestream.results.result import RANK, Status

_EARLIEST = date(1000, 1, 1)
MAX_RESULTS = 10_000


class CheckQuery:
    """A check's query with its parameter values."""

    def __init__(self, check: Check, arguments: Row, now: datetime) -> None:
        self._check = check
        self._values = check.constants | arguments
        self._now = now.astimezone(check.zone)

    def method(self, **more: Any) -> Method:
        context = MethodContext(
            rows=self._rows, constants=self._check.constants, bases=self._check.model.bases, now=self._now
        )
        return METHODS[self._check.model.method](replace(context, **more))

    def names(self, day: date | None) -> Row:
        """Returns the values that the SQL and the bounds can use, besides the data."""
        return self._values | (self._span(day, day) if self._check.is_daily else {})

    def unknown_names(self, known: list[str]) -> list[Diagnostic]:
        known = [*known, *self.names(None)]
        return [
            each for bound in self._check.bounds for part in bound.expressions for each in part.unknown_names(known)
        ]

    def diagnostics(self) -> list[Diagnostic]:
        """Has the database validate the check without reading rows. Raises OutageError."""
        try:
            return self.unknown_names(self.method().names(self._check.database.columns_of(self._sql, self.names(None))))
        except InvalidFileError as error:
            return error.diagnostics
        except SetupError as error:
            return [(self._check.node.child("sql") or self._check.node["template"]).diagnostic(str(error))]

    @cached_property
    def _sql(self) -> str:
        return render_sql(self._check)

    def _rows(self, first: date | None, last: date | None) -> Iterator[dict[str, Any]]:
        values = self._values | self._span(first, last)
        with _as_check_error(), closing(self._check.database.rows(self._sql, values, self._check.zone)) as rows:
            yield from rows

    def _span(self, first: date | None, last: date | None) -> Row:
        """Without a last day it ends before yesterday, so that after a fit there is a day left to check."""
        return {"day": first or _EARLIEST, "next_day": last + DAY if last else self._check.today(self._now) - DAY}


def verify(checks: list[Check]) -> None:
    """Validates checks against their databases without running them. Raises InvalidFileError or OutageError."""
    now = clock()
    samples = {"text": "", "number": 0, "date": now.date(), "timestamp": now}
    diagnostics = []
    for check in checks:
        arguments = {
            name: samples[each.type] if isinstance(each.default, CheckExpression | None) else each.default
            for name, each in check.parameters.items()
        }
        diagnostics += CheckQuery(check, arguments, now).diagnostics()
    if diagnostics:
        raise InvalidFileError(diagnostics)


def _as_one_error(diagnostics: list[Diagnostic]) -> CheckError:
    return CheckError("; ".join(f"{each.file}:{each.line}: {each.message}" for each in diagnostics))


@contextmanager
def _as_check_error() -> Iterator[None]:
    """Keeps a failure of the checked database from being taken for a failure of the mart."""
    try:
        yield
    except InvalidFileError as error:
        raise _as_one_error(error.diagnostics) from None
    except (SetupError, OutageError) as error:
        raise CheckError(str(error)) from None


class ResultCollector:
    """Counts all of a run's results, and keeps the worst."""

    def __init__(self) -> None:
        self.counts: Counter[Status] = Counter()
        self._stored: dict[Status, list[CheckResult]] = {status: [] for status in reversed(Status)}
        self._total: Number = 0
        self._bad: Number = 0

    def add(self, measurement: Measurement, status: Status, limits: tuple[Limit, ...]) -> None:
        self.counts[status] += 1
        if measurement.bases.keys() == {"total", "bad"}:
            self._total += measurement.bases["total"] or 0
            self._bad += measurement.bases["bad"] or 0
        elif limits:
            self._total += 1
            self._bad += status is not Status.PASS
        if self.counts[status] <= MAX_RESULTS:
            dimensions = {name: _json_value(value) for name, value in measurement.dimensions.items()}
            bases = {name: as_float(value) for name, value in measurement.bases.items()}
            self._stored[status].append(CheckResult(dimensions, as_float(measurement.value), bases, status, limits))

    def complete(self, run: CheckRun, if_empty: Status) -> CheckRun:
        results = [result for kept in self._stored.values() for result in sorted(kept, key=_order)]
        return replace(
            run,
            finished=clock(),
            status=max(self.counts, key=RANK.__getitem__, default=if_empty),
            passed=self.counts[Status.PASS],
            warned=self.counts[Status.WARN],
            failed=self.counts[Status.FAIL],
            skipped=self.counts[Status.SKIP],
            results=tuple(results[:MAX_RESULTS]),
        )

    def good_and_total(self) -> tuple[float, float]:
        """Returns the score, counted in rows if the check has `total` and `bad`, and otherwise in results."""
        return float(min(max(self._total - self._bad, 0), self._total)), float(self._total)


def _json_value(value: Value) -> Any:
    if isinstance(value, Decimal) and value == value.to_integral_value():
        return int(value)
    # As floats, decimals with more digits would run together.
    if isinstance(value, Decimal) and Decimal(repr(float(value))) == value:
        return float(value)
    return value if value is None or isinstance(value, int) else to_text(value)


def _order(result: CheckResult) -> list[tuple[int, Any]]:
    values = result.dimensions.values()
    return [(2, 0) if value is None else (isinstance(value, str), value) for value in values]


def store_check_definition(connection: Connection, check: Check, fitted: dict[str, Any] | None) -> tuple[int, str]:
    """Returns the definition's id and version."""
    definition = check.definition(fitted)
    version = digest_of(definition)
    return store_definition(connection, "check", check.name, version, definition), version


def run_check(mart: Mart, check: Check, invocation: Invocation) -> Iterator[CheckRun]:
    """Raises only what the mart raises. Whatever goes wrong with the check itself becomes a run with an error."""
    try:
        yield from _Execution(mart, check, invocation).runs()
    except (OutageError, SetupError):
        raise
    except Exception as error:
        yield record_error(mart, check, invocation, unexpected_error(check.name, error))


def record_error(mart: Mart, check: Check, invocation: Invocation, error: CheckError) -> CheckRun:
    """Records that a check was invoked and cannot run. If even that cannot be stored, the run has no id."""
    try:
        return _Execution(mart, check, invocation).record_failure(error)
    except (OutageError, SetupError):
        raise
    except Exception as unexpected:
        unexpected_error(check.name, unexpected)
        return replace(_new_run(check, invocation), status=Status.FAIL, error=str(error))


def _new_run(check: Check, invocation: Invocation) -> CheckRun:
    started = clock()
    return CheckRun(
        check=check.name,
        group=check.group,
        version="",
        cause=invocation.cause,
        occasion=invocation.occasion,
        started=started,
        finished=started,
        parameters={},
        status=Status.SKIP,
    )


class _Execution:
    def __init__(self, mart: Mart, check: Check, invocation: Invocation) -> None:
        self._mart = mart
        self._check = check
        self._invocation = invocation
        self._parameters: dict[str, Any] = {}
        self._residuals: Residuals | None = None
        self._past: dict[date, Observation] = {}
        with mart.writing() as connection:
            self._fitted = fitted_for(connection, check)
            self._definition_id, self._version = store_check_definition(connection, check, self._fitted)

    def runs(self) -> Iterator[CheckRun]:
        """Yields a run for each day in order, and stops at an error so that no day is skipped."""
        try:
            arguments, wanted = self._check.arguments(self._invocation), self._check.day(self._invocation)
        except CheckError as error:
            yield self.record_failure(error)
            return
        self._parameters = {name: _json_value(value) for name, value in arguments.items()}
        if not (days := self._days(wanted)):
            yield self._empty_run(wanted)
            return
        query = CheckQuery(self._check, arguments, self._invocation.now)
        method = query.method(fitted=self._fitted, last_day=days[-1], past=self._past)
        for day in days:
            run, is_new = self._run_day(query, method, day)
            if is_new or run.error or day == wanted:
                yield run
            if run.error:
                return

    def record_failure(self, error: CheckError) -> CheckRun:
        return self._record_error(self._empty_run(None), error)[0]

    def _days(self, wanted: date | None) -> list[date | None]:
        if wanted is None:
            return [None]
        with self._mart.reading() as connection:
            if self._check.model.method == "forecast" and self._fitted:
                return [*self._forecast_days(connection, Arima.model_validate(self._fitted), wanted)]
            last = last_day(connection, self._check.name, self._parameters)
        return [*days_from(min(last + DAY, wanted) if last else wanted, wanted)]

    def _forecast_days(self, connection: Connection, model: Arima, wanted: date) -> list[date]:
        """Each forecast builds on the days before, so rerunning a day also reruns the later ones."""
        if wanted <= model.until:
            return []
        series = digest_of([self._check.subject, self._fitted, self._parameters])
        self._residuals = Residuals(self._check.name, series)
        last = self._residuals.last_day(connection) or model.until
        first = min(last + DAY, wanted)
        self._past |= self._residuals.since(connection, first - model.memory * DAY)
        return days_from(first, max(last, wanted))

    def _run_day(self, query: CheckQuery, method: Method, day: date | None) -> tuple[CheckRun, bool]:
        empty = self._empty_run(day)
        try:
            return self._record_results(empty, self._measure(query, method, day))
        except CheckError as error:
            return self._record_error(empty, error)
        except (OutageError, SetupError):
            raise
        except Exception as error:
            return self._record_error(empty, unexpected_error(self._check.name, error))

    def _record_results(self, empty: CheckRun, collector: ResultCollector) -> tuple[CheckRun, bool]:
        run = collector.complete(empty, Status(self._check.model.if_empty))
        with self._mart.writing() as connection:
            recorded = store_run(connection, run, self._definition_id, self._score(run, *collector.good_and_total()))
            if self._residuals and run.day:
                self._residuals.store(connection, run.day, self._past[run.day])
        return recorded

    def _measure(self, query: CheckQuery, method: Method, day: date | None) -> ResultCollector:
        if method.model_type and not self._fitted:
            is_console = self._invocation.cause == "console"
            remedy = "fit one on its page" if is_console else f"run `rulestream check fit` for {self._check.name}"
            raise CheckError(f"it has no model for what it measures; {remedy}")
        collector, names = ResultCollector(), query.names(day)
        for measured in method.measure(day):
            row = {**measured.dimensions, **measured.bases, **measured.extras, "value": measured.value}
            if not collector.counts and (diagnostics := query.unknown_names(list(row))):
                raise _as_one_error(diagnostics)
            collector.add(measured, *apply_bounds(self._check.bounds, names | row, self._invocation.now))
        return collector

    def _record_error(self, empty: CheckRun, error: CheckError) -> tuple[CheckRun, bool]:
        run = replace(empty, finished=clock(), status=Status.FAIL, error=str(error))
        with self._mart.writing() as connection:
            return store_run(connection, run, self._definition_id, self._score(run, 0, 0))

    def _empty_run(self, day: date | None) -> CheckRun:
        run = _new_run(self._check, self._invocation)
        return replace(run, version=self._version, parameters=self._parameters, day=day)

    def _score(self, run: CheckRun, good: float, total: float) -> QualityScore:
        is_slice = self._check.is_daily or self._check.model.incremental
        if not total and run.status in (Status.WARN, Status.FAIL):
            good, total = 0, 1
        elif not total and not is_slice and run.status is Status.PASS:
            good, total = 1, 1
        return QualityScore(
            kind="check",
            name=run.check,
            version=run.version,
            time=run.finished,
            good=good,
            total=total,
            incremental=is_slice,
            period=to_json(with_decimals(run.parameters) | ({"day": run.day} if run.day else {})) if is_slice else "",
        )
