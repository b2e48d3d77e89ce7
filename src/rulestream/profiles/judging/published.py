"""The arithmetic of DQ-MeeRKat (Ehrlinger, Gindlhumer, Huber and Wöß), kept so that its figures can be reproduced."""

import math
from collections.abc import Iterator

from rulestream.expr.values import Value, to_text
from rulestream.profiles.judging.check import Check, Checks
from rulestream.profiles.measuring.columns import BASIC_TYPES, type_of
from rulestream.profiles.model import FieldProfile, Profile
from rulestream.profiles.wording import figure

# The authors' program holds these against themselves.
_PASS_IN_A_BATCH = [Check(name, True) for name in ("basic_type", "data_type", "histogram", "key_candidate")]
_PASS_IN_A_RECORD = [Check(name, True) for name in ("basic_type", "data_type", "key_candidate")]
_OF_A_BATCH = ("distinct", "nulls", "mean", "median", "stddev", "mad", "digits", "decimals", "min", "max")

Figures = dict[str, float | None]


class Published:
    def __init__(self, reference: Profile, threshold: float) -> None:
        self._usual = {name: _figures(field) for name, field in reference.fields.items() if field.role != "ignored"}
        self._threshold = threshold

    def __call__(self, batch: Profile) -> Checks:
        return {
            name: [*self._checks(name, _figures(field)), *_PASS_IN_A_BATCH]
            for name, field in batch.fields.items()
            if name in self._usual
        }

    def of_value(self, name: str, value: Value) -> list[Check]:
        if name not in self._usual:
            return []
        basic_type = None if value is None else BASIC_TYPES[type_of(value)]
        size = float(value) if basic_type == "number" else len(value) if basic_type in ("text", "list") else None
        digits = len(to_text(abs(int(value)))) if basic_type == "number" else None
        figures = {"nulls": value is None, "digits": digits, "min": size, "max": size}
        return [*self._checks(name, figures), *_PASS_IN_A_RECORD]

    def _checks(self, name: str, figures: Figures) -> Iterator[Check]:
        """A statistic that one side lacks passes."""
        for statistic, now in figures.items():
            if (usual := self._usual[name][statistic]) is None or now is None:
                yield Check(statistic, True)
                continue
            leeway = self._threshold * abs(usual)
            band = (
                -math.inf if statistic == "max" else usual - leeway,
                math.inf if statistic == "min" else usual + leeway,
            )
            is_out = not band[0] <= now <= band[1]
            message = f"{statistic} is {figure(now)} (the reference has {figure(usual)})" if is_out else ""
            yield Check.within(statistic, float(now), band, message)


def _figures(field: FieldProfile) -> Figures:
    """Texts and lists are measured by their length."""
    summary = field.summary or field.length
    own = {name: getattr(field, name) for name in ("distinct", "nulls", "digits", "decimals")}
    return {name: own[name] if name in own else getattr(summary, name, None) for name in _OF_A_BATCH}
