"""How far a statistic may move: by sampling error or by the threshold, whichever is larger."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

from rulestream.formatting import percent
from rulestream.profiles.drift.report import DriftCheck
from rulestream.profiles.model import Aspect, Dependence, FieldProfile, Profile
from rulestream.profiles.statistics.numbers import effective_size
from rulestream.rules.profile_rule import Expectation

_FALSE_ALARMS = 0.003
"""The share of healthy batches in which some field's mean may be flagged."""
_CHANCE_OF_UNSEEN = 0.01
_USUAL_FIELDS = 20
_USUAL_DEPENDENT = 4
_EXTRA_ERRORS = 1.0


@dataclass(frozen=True)
class EffectiveSizes:
    """The effective sizes of the reference and of the batch."""

    reference: float
    batch: float

    @property
    def error(self) -> float:
        """The standard error of the difference between their means, in standard deviations."""
        return math.sqrt(1 / self.reference + 1 / self.batch)

    def widened(self, errors: float) -> float:
        """Widens a number of standard errors for small samples, approximating Student's t."""
        return errors * (1 + (errors**2 + 1) / (2 * max(self.reference + self.batch - 2, 2)))


@dataclass(frozen=True)
class Tolerance:
    """Corrects for multiple comparisons: the more fields there are, the more standard errors each is allowed."""

    threshold: float
    fields: int
    dependent_fields: int
    """Only their means come near the limit by chance; for the others the threshold is the wider one."""

    @classmethod
    def of(cls, reference: Profile, threshold: float) -> "Tolerance":
        dependent = sum(each.role == "measure" and "values" in each.dependence for each in reference.fields.values())
        return cls(threshold, max(_USUAL_FIELDS, len(reference.fields)), max(_USUAL_DEPENDENT, dependent))

    @cached_property
    def errors(self) -> float:
        """The standard errors allowed to the many statistics whose error is known only roughly."""
        return _errors_among(self.fields) + _EXTRA_ERRORS

    @cached_property
    def errors_of_dependent_mean(self) -> float:
        return _errors_among(self.dependent_fields)

    def share(self, usual: float, sizes: EffectiveSizes) -> tuple[float, float]:
        """The band of a share. On the arcsine scale, a share's error does not depend on the share."""
        if usual <= 0 or usual >= 1:
            unseen = self.unseen(sizes)
            return (0, unseen) if usual <= 0 else (1 - unseen, 1)
        angle, margin = math.asin(math.sqrt(usual)), max(self.threshold, self.errors * sizes.error / 2)
        low, high = math.sin(max(0, angle - margin)) ** 2, math.sin(min(math.pi / 2, angle + margin)) ** 2
        return low, high

    def unseen(self, sizes: EffectiveSizes) -> float:
        """Returns the share of a batch that may be of a kind that the reference was too small to contain.

        If both were samples of the same data, more than that would hardly all fall into the batch.
        """
        count = math.log(_CHANCE_OF_UNSEEN / self.fields) / math.log(sizes.batch / (sizes.batch + sizes.reference))
        return min(1.0, count / sizes.batch)


def sizes_of(reference: FieldProfile, batch: FieldProfile, *aspects: Aspect) -> EffectiveSizes:
    """Returns the effective sample sizes under the strongest dependence among the aspects."""
    counts = (reference.count, batch.count) if aspects == ("nulls",) else (reference.present, batch.present)
    dependences: list[Dependence | None] = [reference.dependence.get(aspect) for aspect in aspects] or [None]
    return EffectiveSizes(*(min(effective_size(max(1, count), each) for each in dependences) for count in counts))


def _errors_among(fields: int) -> float:
    return NormalDist().inv_cdf(1 - _FALSE_ALARMS / (2 * fields))


@dataclass(frozen=True)
class FieldPair:
    """A field's profile in the reference (`usual`) and in a batch (`now`)."""

    usual: FieldProfile
    now: FieldProfile
    expected: Expectation
    tolerance: Tolerance

    def sizes(self, *aspects: Aspect) -> EffectiveSizes:
        return sizes_of(self.usual, self.now, *aspects)

    def band(self, usual_share: float, *aspects: Aspect) -> tuple[float, float]:
        return self.tolerance.share(usual_share, self.sizes(*aspects))


def share_check(
    statistic: str, shares: tuple[float, float], band: tuple[float, float], what: str, subject: str = ""
) -> DriftCheck:
    """`shares` are the usual one and the batch's, and `what` ends the sentence "5% of the values ..."."""
    usual, now = shares
    message = f"{percent(now)} of the values {what} (usually {percent(usual) if usual else 'none'})"
    return replace(DriftCheck.within(statistic, now, band, message), subject=subject)


def worst(checks: Iterable[DriftCheck]) -> list[DriftCheck]:
    """Picks the check furthest outside its band, or nearest to its edge. A rise wins over the matching fall."""

    def excess(check: DriftCheck) -> tuple[bool, bool, float]:
        value, low, high = check.value or 0, check.low or 0, check.high or 0
        return not check.passed, value > high, max(low - value, value - high)

    return sorted(checks, key=excess)[-1:]
