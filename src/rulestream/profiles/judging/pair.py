"""A field in the reference and in a batch."""

from collections.abc import Iterable
from dataclasses import dataclass

from rulestream.profiles.judging.allowance import Allowance, Sizes, sizes_of
from rulestream.profiles.judging.check import Check
from rulestream.profiles.model import Aspect, FieldProfile
from rulestream.profiles.wording import percent
from rulestream.rules.profile_rule import Expectation


@dataclass(frozen=True)
class Pair:
    usual: FieldProfile
    now: FieldProfile
    expected: Expectation
    allowance: Allowance

    def sizes(self, *aspects: Aspect) -> Sizes:
        return sizes_of(self.usual, self.now, *aspects)

    def band(self, usual_share: float, *aspects: Aspect) -> tuple[float, float]:
        return self.allowance.share(usual_share, self.sizes(*aspects))


def share_check(statistic: str, shares: tuple[float, float], band: tuple[float, float], what: str) -> Check:
    """`shares` are the usual one and the batch's, and `what` ends the sentence "5% of the values ..."."""
    usual, now = shares
    message = f"{percent(now)} of the values {what} (usually {percent(usual) if usual else 'none'})"
    return Check.within(statistic, now, band, message)


def worst(checks: Iterable[Check]) -> list[Check]:
    """The one that is furthest out of its band, or nearest to its edge. A rise says more than the matching fall."""

    def excess(check: Check) -> tuple[bool, bool, float]:
        value, low, high = check.value or 0, check.low or 0, check.high or 0
        return not check.passed, value > high, max(low - value, value - high)

    return sorted(checks, key=excess)[-1:]
