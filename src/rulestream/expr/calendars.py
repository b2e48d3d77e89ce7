"""Counts working days. Countries' weekends and holidays come from the `holidays` library, imported on first use."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, timedelta
from functools import cache, partial
from typing import TYPE_CHECKING

from rulestream.expr.limits import spend
from rulestream.expr.values import EvaluationError

if TYPE_CHECKING:
    from holidays import HolidayBase

_CODE = re.compile(r"([A-Z]{2})(?:-([A-Z0-9]{1,3}))?")
_YEAR_STEPS = 20
_DAY = timedelta(days=1)


def weekdays_between(start: date, end: date) -> int:
    """Monday to Friday, from `start` up to but not including `end`."""
    weeks, rest = divmod((end - start).days, 7)
    return 5 * weeks + sum((start.weekday() + offset) % 7 < 5 for offset in range(rest))


class Calendar:
    def __init__(self, holidays: "Callable[[], HolidayBase]") -> None:
        self._holidays, known = holidays, holidays()
        self._years = range(known.start_year, known.end_year + 1)
        self._working_days = cache(self._working_days_in)

    def working_days_between(self, start: date, end: date) -> int:
        """From `start` up to but not including `end`. Counts the same steps whether or not a year is cached."""
        if start == end:
            return 0
        last, total = end - _DAY, 0
        for day in (start, last):
            if day.year not in self._years:
                known = f"{self._years[0]} to {self._years[-1]}"
                raise EvaluationError(f"that country's holidays are known from {known}, and not for {{}}", day)
        for year in range(start.year, last.year + 1):
            spend(_YEAR_STEPS)
            new_year = date(year, 1, 1)
            total += self._working_days(year).count(1, max((start - new_year).days, 0), (end - new_year).days)
        return total

    def _working_days_in(self, year: int) -> bytes:
        """A 1 or a 0 for each day. The library's object changes as it is asked, so threads cannot share one."""
        holidays, new_year = self._holidays(), date(year, 1, 1)
        length = (date(year + 1, 1, 1) - new_year).days
        return bytes(holidays.is_working_day(new_year + offset * _DAY) for offset in range(length))


@cache
def calendar_of(code: str) -> Calendar:
    """`code` is in ISO 3166, such as `DE` or `DE-BY`. Raises EvaluationError."""
    from holidays import country_holidays

    if parts := _CODE.fullmatch(code):
        with suppress(NotImplementedError):
            return Calendar(partial(country_holidays, parts[1], parts[2]))
    raise EvaluationError(
        "no holidays are known for {}; write a country like 'DE', or a part of one like 'DE-BY'", code
    )
