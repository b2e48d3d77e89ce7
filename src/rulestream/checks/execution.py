"""One check for one call: the days that it owes, each measured, judged and recorded."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime
from typing import Any

from sqlalchemy import Connection

from rulestream.checks.bounds import judge
from rulestream.checks.check import DAY, Check
from rulestream.checks.failure import CheckError, unexpected_in
from rulestream.checks.fits import Residuals, fitted_for
from rulestream.checks.methods.base import Method, Observed
from rulestream.checks.methods.forecast import Arima, days_from
from rulestream.checks.query import Query, without_excerpts
from rulestream.checks.recording import last_day, record
from rulestream.checks.results import Call, Run
from rulestream.checks.tally import Tally, as_json
from rulestream.checks.values import digest_of, exact
from rulestream.errors import OutageError, SetupError
from rulestream.expr.times import clock
from rulestream.expr.values import to_json
from rulestream.mart.database import Mart
from rulestream.mart.definitions import store_definition
from rulestream.mart.indicators import QualityScore
from rulestream.results.result import Status


def keep_definition(connection: Connection, check: Check, fitted: dict[str, Any] | None) -> tuple[int, str]:
    """Gives its id and its version."""
    definition = check.definition(fitted)
    version = digest_of(exact(definition))
    return store_definition(connection, "check", check.name, version, definition), version


def run_check(mart: Mart, check: Check, call: Call) -> Iterator[Run]:
    """Raises only what the mart raises. Whatever goes wrong with the check itself becomes a run with an error."""
    try:
        yield from _Execution(mart, check, call).runs()
    except (OutageError, SetupError):
        raise
    except Exception as error:
        yield record_error(mart, check, call, unexpected_in(check.name, error))


def record_error(mart: Mart, check: Check, call: Call, error: CheckError) -> Run:
    """For a check that was called for and cannot run. If even this cannot be stored, the run has no id."""
    try:
        return _Execution(mart, check, call).refuse(error)
    except (OutageError, SetupError):
        raise
    except Exception as unexpected:
        unexpected_in(check.name, unexpected)
        return replace(_blank_run(check, call, clock()), status=Status.FAIL, error=str(error))


def _blank_run(check: Check, call: Call, started: datetime) -> Run:
    return Run(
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
    def __init__(self, mart: Mart, check: Check, call: Call) -> None:
        self._mart = mart
        self._check = check
        self._call = call
        self._parameters: dict[str, Any] = {}
        self._residuals: Residuals | None = None
        self._past: dict[date, Observed] = {}
        with mart.writing() as connection:
            self._fitted = fitted_for(connection, check)
            self._definition_id, self._version = keep_definition(connection, check, self._fitted)

    def runs(self) -> Iterator[Run]:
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
        query = Query(self._check, arguments, self._call.now)
        method = query.method(fitted=self._fitted, last_day=days[-1], past=self._past)
        for day in days:
            run, is_new = self._attempt(query, method, day)
            if is_new or run.error or day == wanted:
                yield run
            if run.error:
                return

    def refuse(self, error: CheckError) -> Run:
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

    def _attempt(self, query: Query, method: Method, day: date | None) -> tuple[Run, bool]:
        blank = self._blank(day, clock())
        try:
            return self._record_results(blank, self._judged(query, method, day))
        except CheckError as error:
            return self._record_error(blank, error)
        except (OutageError, SetupError):
            raise
        except Exception as error:
            return self._record_error(blank, unexpected_in(self._check.name, error))

    def _record_results(self, blank: Run, tally: Tally) -> tuple[Run, bool]:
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
            recorded = record(connection, run, self._definition_id, self._score(run, *tally.good_and_total()))
            if self._residuals and run.day:
                self._residuals.store(connection, run.day, self._past[run.day])
        return recorded

    def _judged(self, query: Query, method: Method, day: date | None) -> Tally:
        if method.fitted_form and not self._fitted:
            raise CheckError(f"it has no model for what it measures; run `rulestream check fit` for {self._check.name}")
        tally, names = Tally(), query.names(day)
        for measured in method.measure(day):
            row = {**measured.dimensions, **measured.bases, **measured.extras, "value": measured.value}
            if not tally.counts and (faults := query.unknown_names(list(row))):
                raise without_excerpts(faults)
            tally.add(measured, *judge(self._check.bounds, names | row, self._call.now))
        return tally

    def _record_error(self, blank: Run, error: CheckError) -> tuple[Run, bool]:
        run = replace(blank, finished=clock(), status=Status.FAIL, error=str(error))
        with self._mart.writing() as connection:
            return record(connection, run, self._definition_id, self._score(run, 0, 0))

    def _blank(self, day: date | None, started: datetime) -> Run:
        blank = _blank_run(self._check, self._call, started)
        return replace(blank, version=self._version, parameters=self._parameters, day=day)

    def _score(self, run: Run, good: float, total: float) -> QualityScore:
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
