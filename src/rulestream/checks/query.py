"""A check's query, ready to run."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import date, datetime
from functools import cached_property
from typing import Any

from rulestream.checks.check import DAY, Check
from rulestream.checks.failure import CheckError
from rulestream.checks.formulas import Formula
from rulestream.checks.methods import METHODS
from rulestream.checks.methods.base import Method, Work
from rulestream.checks.templating import sql_of
from rulestream.config.diagnostics import Diagnostic, InvalidFileError
from rulestream.errors import OutageError, SetupError
from rulestream.expr.times import clock
from rulestream.expr.values import Row

_EARLIEST = date(1000, 1, 1)


class Query:
    def __init__(self, check: Check, arguments: Row, now: datetime) -> None:
        self._check = check
        self._values = check.constants | arguments
        self._now = now.astimezone(check.zone)

    def method(self, **more: Any) -> Method:
        work = Work(rows=self._rows, constants=self._check.constants, bases=self._check.model.bases, now=self._now)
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
            name: samples[check.parameters[name].type] if default is None or isinstance(default, Formula) else default
            for name, default in defaults.items()
        }
        faults += Query(check, arguments, now).faults()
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
