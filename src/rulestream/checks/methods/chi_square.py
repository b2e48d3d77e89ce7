"""Whether rows are spread over categories as the reference's were: Pearson's test of homogeneity."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from typing import Annotated

from pydantic import Field

from rulestream.checks.methods.base import FitOptions, Measurement, Method, chi_square_limit, column_named
from rulestream.checks.results import CheckError, as_number, from_database
from rulestream.config.yaml import StrictModel
from rulestream.expr.values import to_json

MOST_CATEGORIES = 10_000


class CategoryCounts(StrictModel):
    counts: dict[str, Annotated[float, Field(gt=0, allow_inf_nan=False)]] = Field(min_length=1)
    """By category, serialized as JSON: `"DE"`, `null`, or `"DE",3` for two columns."""


class ChiSquare(Method):
    model_type = CategoryCounts

    def names(self, columns: list[str]) -> list[str]:
        column_named("value", columns)
        return ["value", "rows", "degrees", "limit"]

    def fit(self, options: FitOptions) -> CategoryCounts:
        if not (counts := self._counts(options.since, options.until)):
            raise CheckError("there are no rows to take as the reference")
        return CategoryCounts(counts=dict(sorted(counts.items())))

    def measure(self, day: date | None) -> Iterator[Measurement]:
        samples = CategoryCounts.model_validate(self.context.fitted).counts, self._counts(day, day)
        size, degrees = sum(samples[1].values()), len(samples[0] | samples[1]) - 1
        yield Measurement(
            {},
            as_number(_statistic(*samples), "value") if size else None,
            {"rows": as_number(size, "rows"), "degrees": degrees},
            {"limit": chi_square_limit(degrees, self.context.constants)},
        )

    def _counts(self, first: date | None, last: date | None) -> dict[str, float]:
        counts: dict[str, float] = defaultdict(float)
        for row in self.context.rows(first, last):
            count = as_number(row.pop(column_named("value", list(row))), "value") or 0
            if count < 0:
                raise CheckError("a count is below zero")
            if count:
                counts[",".join(to_json(from_database(part)) for part in row.values())] += float(count)
            if len(counts) > MOST_CATEGORIES:
                raise CheckError(f"there are over {MOST_CATEGORIES:,} categories; group the values into fewer")
        return counts


def _statistic(one: dict[str, float], other: dict[str, float]) -> float:
    sizes = sum(one.values()), sum(other.values())
    statistic = 0.0
    for category in sorted(one | other):
        counts = one.get(category, 0), other.get(category, 0)
        for count, size in zip(counts, sizes, strict=True):
            expected = sum(counts) * size / sum(sizes)
            statistic += (count - expected) ** 2 / expected
    return statistic
