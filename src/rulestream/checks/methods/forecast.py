"""Each day's value against its one-step ARIMA forecast."""

from collections.abc import Iterator
from datetime import date
from functools import cached_property
from itertools import pairwise

from pydantic import Field, FiniteFloat, model_validator

from rulestream.checks.check import DAY
from rulestream.checks.methods.base import FitOptions, Measurement, Method, Observation, column_named
from rulestream.checks.results import CheckError, as_number
from rulestream.config.yaml import StrictModel


class Arima(StrictModel):
    until: date
    """The last day that the model has seen. Forecasts start the day after."""
    differences: int = Field(ge=0, le=2)
    ar: list[FiniteFloat] = Field(default=[])
    ma: list[FiniteFloat] = Field(default=[])
    mean: FiniteFloat = 0
    """Of the differenced series, so after one difference it is the drift."""
    weekdays: list[FiniteFloat] = Field(default=[0] * 7, min_length=7, max_length=7)
    """What each day of the week adds, from Monday. The model is of what is left."""
    stddev: FiniteFloat = Field(gt=0)
    residuals: list[FiniteFloat] = Field(default=[])
    """Of the last days, oldest first."""
    values: list[FiniteFloat] = Field(default=[])
    """Of the last days, likewise. Without them, they are read from the database."""

    @model_validator(mode="after")
    def _has_its_start(self) -> "Arima":
        if len(self.residuals) < len(self.ma):
            raise ValueError("give a residual for each coefficient under ma")
        return self

    @property
    def memory(self) -> int:
        """How many days a forecast looks back."""
        return max(len(self.ar) + self.differences, len(self.ma))

    def forecast(self, day: date, before: list[Observation]) -> float:
        """Predicts the day's value from the days before, oldest first."""
        level = self.weekdays[day.weekday()]
        series = [seen.value - self.weekdays[(day.weekday() + n) % 7] for n, seen in enumerate(before, -len(before))]
        for _ in range(self.differences):
            level, series = level + series[-1], [later - earlier for earlier, later in pairwise(series)]
        carried = sum(weight * (value - self.mean) for weight, value in zip(self.ar, reversed(series), strict=False))
        shocks = sum(weight * seen.residual for weight, seen in zip(self.ma, reversed(before), strict=False))
        return level + self.mean + carried + shocks


class Forecast(Method):
    """The query returns `day` and `value`. The base values are the forecast and its standard deviation."""

    model_type = Arima
    _totals: dict[date, float] | None = None

    def names(self, columns: list[str]) -> list[str]:
        column_named("day", columns)
        column_named("value", columns)
        return ["value", "forecast", "stddev", "residual"]

    def fit(self, options: FitOptions) -> Arima:
        from rulestream.checks.methods.arima import estimate

        if not (totals := self._read(options.since, options.until)):
            raise CheckError("there are no rows to fit a model to")
        until = options.until or max(totals)
        return estimate([totals.get(day, 0) for day in days_from(min(totals), until)], until, options.order)

    def measure(self, day: date | None) -> Iterator[Measurement]:
        assert day
        if self._totals is None:  # one query serves all the days that are caught up
            self._totals = self._read(day - self._model.memory * DAY, self.context.last_day)
        before = [self._observed(earlier) for earlier in days_from(day - self._model.memory * DAY, day - DAY)]
        value, forecast = self._totals.get(day, 0.0), self._model.forecast(day, before)
        self.context.past[day] = Observation(value, value - forecast)
        bases = {"forecast": as_number(forecast, "forecast"), "stddev": as_number(self._model.stddev, "stddev")}
        yield Measurement({}, as_number(value, "value"), bases, {"residual": as_number(value - forecast, "residual")})

    @cached_property
    def _model(self) -> Arima:
        return Arima.model_validate(self.context.fitted)

    def _observed(self, day: date) -> Observation:
        """A day's value as it was when its residual was taken: with rows that came later, the two would not agree."""
        model, back = self._model, (self._model.until - day).days + 1
        if back <= 0:
            return self.context.past[day]
        value = model.values[-back] if back <= len(model.values) else (self._totals or {}).get(day, 0.0)
        return Observation(value, model.residuals[-back] if back <= len(model.residuals) else 0.0)

    def _read(self, first: date | None, last: date | None) -> dict[date, float]:
        totals: dict[date, float] = {}
        for row in self.context.rows(first, last):
            day = self.context.moment_of(row[column_named("day", list(row))], "day").date()
            value = row[column_named("value", list(row))]
            if value is not None and as_number(value, "value") is None:
                raise CheckError(f"the value of {day} is not a finite number")
            totals[day] = totals.get(day, 0) + float(value or 0)
        return totals


def days_from(first: date, last: date) -> list[date]:
    return [first + number * DAY for number in range((last - first).days + 1)]
