"""Each row's squared distance from the mean, in the measure of the columns' covariance."""

import re
from collections.abc import Iterator
from datetime import date
from itertools import islice
from typing import Any

from pydantic import Field, FiniteFloat, model_validator

from rulestream.checks.methods.base import FitOptions, Measurement, Method, chi_square_limit
from rulestream.checks.results import CheckError, as_number, from_database
from rulestream.config.yaml import StrictModel
from rulestream.expr.values import Number, Row

_BATCH = 5000


class CovarianceModel(StrictModel):
    mean: list[FiniteFloat] = Field(min_length=1)
    covariance: list[list[FiniteFloat]]
    """Of the sample: divided by one less than the number of rows."""

    @model_validator(mode="after")
    def _is_square(self) -> "CovarianceModel":
        if {len(self.covariance), *map(len, self.covariance)} != {len(self.mean)}:
            raise ValueError("covariance needs a row and a column for each mean")
        return self


class Mahalanobis(Method):
    """The query calls its numbers x1, x2 and so on. The first two are the base values."""

    model_type = CovarianceModel

    def names(self, columns: list[str]) -> list[str]:
        axes = _axes(columns)
        return ["value", "limit", *map(str.lower, axes), *(column for column in columns if column not in axes)]

    def fit(self, options: FitOptions) -> CovarianceModel:
        """Reads in batches, so that a table of any size fits in memory."""
        import numpy as np

        count = 0
        mean: Any = 0.0
        squares: Any = 0.0
        points = (list(point.values()) for _, point in self._points(options.since, options.until))
        complete = (point for point in points if None not in point)
        while len(batch := np.array(list(islice(complete, _BATCH)), dtype=float)):
            centred, shift = batch - batch.mean(axis=0), batch.mean(axis=0) - mean
            share = len(batch) / (count + len(batch))
            squares = squares + centred.T @ centred + np.outer(shift, shift) * count * share
            count, mean = count + len(batch), mean + shift * share
        if count <= np.size(mean):
            raise CheckError(f"there are {count} rows, too few to estimate a covariance from")
        model = CovarianceModel(mean=mean.tolist(), covariance=(squares / (count - 1)).tolist())
        _inverse(model)
        return model

    def measure(self, day: date | None) -> Iterator[Measurement]:
        import numpy as np

        model = CovarianceModel.model_validate(self.context.fitted)
        inverse, limit = _inverse(model), chi_square_limit(len(model.mean), self.context.constants)
        for dimensions, point in self._points(day, day):
            if len(point) != len(model.mean):
                raise CheckError(f"the model is for {len(model.mean)} columns, not {len(point)}; fit it again")
            offset = np.array(list(point.values()), dtype=float) - model.mean
            distance = as_number(float(offset @ inverse @ offset), "value")
            yield Measurement(dimensions, distance, dict(islice(point.items(), 2)), {**point, "limit": limit})

    def _points(self, first: date | None, last: date | None) -> Iterator[tuple[Row, dict[str, Number | None]]]:
        axes = None
        for row in self.context.rows(first, last):
            axes = axes or _axes(list(row))
            point = {axis.lower(): as_number(row.pop(axis), axis) for axis in axes}
            yield {name: from_database(value) for name, value in row.items()}, point


def _axes(columns: list[str]) -> list[str]:
    if not (axes := [column for column in columns if re.fullmatch(r"[xX][1-9][0-9]*", column)]):
        raise CheckError("the query has to call its numbers x1, x2 and so on")
    return axes


def _inverse(model: CovarianceModel) -> Any:
    """Inverts the covariance through the correlation matrix, which is stable for columns of any scale."""
    import numpy as np

    variances = np.diag(model.covariance)
    if (variances > (1e-12 * np.array(model.mean)) ** 2).all():
        scale = np.outer(np.sqrt(variances), np.sqrt(variances))
        if np.linalg.eigvalsh(model.covariance / scale).min() > 1e-10:
            return np.linalg.inv(model.covariance / scale) / scale
    raise CheckError("one of the columns never varies, or follows from the others; leave it out")
