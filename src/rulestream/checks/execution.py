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
    exact,
    unexpected_in,
)
from rulestream.checks.store import Residuals, fitted_for, last_day, store_run
from rulestream.checks.templating import sql_of
from rulestream.config.diagnostics import Diagnostic, InvalidFileError
from rulestream.errors import OutageError, SetupError
from rulestream.expr.times import clock
from rulestream.expr.values import Number, Row, Value, to_json, to_text
from rulestream.mart.database import Mart
from rulestream.mart.definitions import store_definition
from rulestream.mart.indicators import QualityScore
from rulestream.results.result import RANK, Status

_EARLIEST = date(1000, 1, 1)


class CheckQuery:
    def __init__(self, check: Check, arguments: Row, now: datetime) -> None:
        self._check = check
        self._values = check.constants | arguments
        self._now = now.astimezone(check.zone)

    def method(self, **more: Any) -> Method:
        work = MethodContext(
            rows=self._rows, constants=self._check.constants, bases=self._check.model.bases, now=self._now
        )
        return METHODS[self._check.model.method](replace(work, **more))

    def names(self, day: date | None) -> Row:
        """What the SQL and the bounds can use, besides the data."""
        return self._values | (self._span(day, day) if self._check.is_daily else {})

    def unknown_names(self, known: list[str]) -> list[Diagnostic]:
        known = [*known, *self.names(None)]
        return [fault for bound in self._check.bounds for part in bound.formulas for fault in part.unknown_names(known)]

    def faults(self) -> list[Diagnostic]:
        """What the catalogue and the database say against the check. No row is read. Raises OutageError."""
        try:
            return self.unknown_names(self.method().names(self._check.database.columns_of(self._sql, self.names(None))))
        except InvalidFileError as error:
            return error.diagnostics
        except SetupError as error:
            return [(self._check.node.child("sql") or self._check.node["template"]).diagnostic(str(error))]

    @cached_property
    def _sql(self) -> str:
        return sql_of(self._check)

    def _rows(self, first: date | None, last: date | None) -> Iterator[dict[str, Any]]:
        values = self._values | self._span(first, last)
        with _as_check_error(), closing(self._check.database.rows(self._sql, values, self._check.zone)) as rows:
            yield from rows

    def _span(self, first: date | None, last: date | None) -> Row:
        """Without a last day it ends before yesterday, so that after a fit there is a day left to check."""
        return {"day": first or _EARLIEST, "next_day": last + DAY if last else self._check.today(self._now) - DAY}


def verify(checks: list[Check]) -> None:
    """Holds checks against their databases without running them. Raises FaultyFileError or OutageError."""
    now = clock()
    samples = {"text": "", "number": 0, "date": now.date(), "timestamp": now}
    faults = []
    for check in checks:
        defaults = {name: parameter.default for name, parameter in check.parameters.items()}
        arguments = {
            name: samples[check.parameters[name].type]
            if default is None or isinstance(default, CheckExpression)
            else default
            for name, default in defaults.items()
        }
        faults += CheckQuery(check, arguments, now).faults()
    if faults:
        raise InvalidFileError(faults)


def without_excerpts(faults: list[Diagnostic]) -> CheckError:
    return CheckError("; ".join(f"{fault.file}:{fault.line}: {fault.message}" for fault in faults))


@contextmanager
def _as_check_error() -> Iterator[None]:
    """So that trouble with a checked database is not taken for trouble with the mart."""
    try:
        yield
    except InvalidFileError as error:
        raise without_excerpts(error.diagnostics) from None
    except (SetupError, OutageError) as error:
        raise CheckError(str(error)) from None


MOST_RESULTS = 10_000


class ResultCollector:
    def __init__(self) -> None:
        self.counts: Counter[Status] = Counter()
        self._kept: dict[Status, list[CheckResult]] = {status: [] for status in reversed(Status)}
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
        if self.counts[status] <= MOST_RESULTS:
            dimensions = {name: as_json(value) for name, value in measurement.dimensions.items()}
            bases = {name: as_float(value) for name, value in measurement.bases.items()}
            self._kept[status].append(CheckResult(dimensions, as_float(measurement.value), bases, status, limits))

    def status(self, if_empty: Status) -> Status:
        return max(self.counts, key=RANK.__getitem__, default=if_empty)

    def results(self) -> tuple[CheckResult, ...]:
        return tuple(result for kept in self._kept.values() for result in sorted(kept, key=_order))[:MOST_RESULTS]

    def good_and_total(self) -> tuple[float, float]:
        """In rows where the check counts them, and otherwise in results."""
        return float(min(max(self._total - self._bad, 0), self._total)), float(self._total)


def as_json(value: Value) -> Any:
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
    """Gives its id and its version."""
    definition = check.definition(fitted)
    version = digest_of(exact(definition))
    return store_definition(connection, "check", check.name, version, definition), version


def run_check(mart: Mart, check: Check, call: Invocation) -> Iterator[CheckRun]:
    """Raises only what the mart raises. Whatever goes wrong with the check itself becomes a run with an error."""
    try:
        yield from _Execution(mart, check, call).runs()
    except (OutageError, SetupError):
        raise
    except Exception as error:
        yield record_error(mart, check, call, unexpected_in(check.name, error))


def record_error(mart: Mart, check: Check, call: Invocation, error: CheckError) -> CheckRun:
    """For a check that was called for and cannot run. If even this cannot be stored, the run has no id."""
    try:
        return _Execution(mart, check, call).refuse(error)
    except (OutageError, SetupError):
        raise
    except Exception as unexpected:
        unexpected_in(check.name, unexpected)
        return replace(_blank_run(check, call, clock()), status=Status.FAIL, error=str(error))


def _blank_run(check: Check, call: Invocation, started: datetime) -> CheckRun:
    return CheckRun(
        check=check.name,
        group=check.group,
        version="",
        cause=call.cause,
        occasion=call.occasion,
        started=started,
        finished=started,
        parameters={},
        status=Status.SKIP,
    )


class _Execution:
    def __init__(self, mart: Mart, check: Check, call: Invocation) -> None:
        self._mart = mart
        self._check = check
        self._call = call
        self._parameters: dict[str, Any] = {}
        self._residuals: Residuals | None = None
        self._past: dict[date, Observation] = {}
        with mart.writing() as connection:
            self._fitted = fitted_for(connection, check)
            self._definition_id, self._version = store_check_definition(connection, check, self._fitted)

    def runs(self) -> Iterator[CheckRun]:
        """In the order of their days, stopping at an error so that no day is passed over."""
        try:
            arguments, wanted = self._check.arguments(self._call), self._check.day(self._call)
        except CheckError as error:
            yield self.refuse(error)
            return
        self._parameters = {name: as_json(value) for name, value in arguments.items()}
        if not (days := self._days(wanted)):
            yield self._blank(wanted, clock())
            return
        query = CheckQuery(self._check, arguments, self._call.now)
        method = query.method(fitted=self._fitted, last_day=days[-1], past=self._past)
        for day in days:
            run, is_new = self._attempt(query, method, day)
            if is_new or run.error or day == wanted:
                yield run
            if run.error:
                return

    def refuse(self, error: CheckError) -> CheckRun:
        return self._record_error(self._blank(None, clock()), error)[0]

    def _days(self, wanted: date | None) -> list[date | None]:
        if wanted is None:
            return [None]
        with self._mart.reading() as connection:
            if self._check.model.method == "forecast" and self._fitted:
                return [*self._forecast_days(connection, Arima.model_validate(self._fitted), wanted)]
            last = last_day(connection, self._check.name, self._parameters)
        return [*days_from(min(last + DAY, wanted) if last else wanted, wanted)]

    def _forecast_days(self, connection: Connection, model: Arima, wanted: date) -> list[date]:
        """Each forecast builds on the days before, so a day that is run again takes the later ones with it."""
        if wanted <= model.until:
            return []
        series = digest_of(exact([self._check.subject, self._fitted, self._parameters]))
        self._residuals = Residuals(self._check.name, series)
        last = self._residuals.last_day(connection) or model.until
        first = min(last + DAY, wanted)
        self._past |= self._residuals.since(connection, first - model.memory * DAY)
        return days_from(first, max(last, wanted))

    def _attempt(self, query: CheckQuery, method: Method, day: date | None) -> tuple[CheckRun, bool]:
        blank = self._blank(day, clock())
        try:
            return self._record_results(blank, self._judged(query, method, day))
        except CheckError as error:
            return self._record_error(blank, error)
        except (OutageError, SetupError):
            raise
        except Exception as error:
            return self._record_error(blank, unexpected_in(self._check.name, error))

    def _record_results(self, blank: CheckRun, tally: ResultCollector) -> tuple[CheckRun, bool]:
        run = replace(
            blank,
            finished=clock(),
            status=tally.status(if_empty=Status(self._check.model.if_empty)),
            passed=tally.counts[Status.PASS],
            warned=tally.counts[Status.WARN],
            failed=tally.counts[Status.FAIL],
            skipped=tally.counts[Status.SKIP],
            results=tally.results(),
        )
        with self._mart.writing() as connection:
            recorded = store_run(connection, run, self._definition_id, self._score(run, *tally.good_and_total()))
            if self._residuals and run.day:
                self._residuals.store(connection, run.day, self._past[run.day])
        return recorded

    def _judged(self, query: CheckQuery, method: Method, day: date | None) -> ResultCollector:
        if method.fitted_form and not self._fitted:
            raise CheckError(f"it has no model for what it measures; run `rulestream check fit` for {self._check.name}")
        tally, names = ResultCollector(), query.names(day)
        for measured in method.measure(day):
            row = {**measured.dimensions, **measured.bases, **measured.extras, "value": measured.value}
            if not tally.counts and (faults := query.unknown_names(list(row))):
                raise without_excerpts(faults)
            tally.add(measured, *apply_bounds(self._check.bounds, names | row, self._call.now))
        return tally

    def _record_error(self, blank: CheckRun, error: CheckError) -> tuple[CheckRun, bool]:
        run = replace(blank, finished=clock(), status=Status.FAIL, error=str(error))
        with self._mart.writing() as connection:
            return store_run(connection, run, self._definition_id, self._score(run, 0, 0))

    def _blank(self, day: date | None, started: datetime) -> CheckRun:
        blank = _blank_run(self._check, self._call, started)
        return replace(blank, version=self._version, parameters=self._parameters, day=day)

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
            period=to_json(exact(run.parameters) | ({"day": run.day} if run.day else {})) if is_slice else "",
        )
