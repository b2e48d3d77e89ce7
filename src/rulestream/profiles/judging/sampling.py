"""The default method: a batch deviates where chance cannot explain how it differs from the reference."""

from collections.abc import Callable, Iterator

from rulestream.profiles.judging import any_field, numbers
from rulestream.profiles.judging.allowance import Allowance, Sizes
from rulestream.profiles.judging.check import Check, Checks
from rulestream.profiles.judging.pair import Pair
from rulestream.profiles.model import FieldProfile, Profile, Role
from rulestream.profiles.wording import percent
from rulestream.rules.profile_rule import Expectation

_BY_ROLE: dict[Role, tuple[Callable[[Pair], Iterator[Check]], ...]] = {
    "measure": (any_field.repeats, numbers.numbers, any_field.distinct),
    "category": (any_field.new_values, any_field.shares, any_field.repeats),
    "text": (any_field.shares, any_field.patterns, any_field.length, any_field.repeats, any_field.distinct),
    "identifier": (any_field.key, any_field.patterns, any_field.length),
    "time": (any_field.key, numbers.digits),
    "trend": (any_field.repeats,),
    "structure": (any_field.length,),
}


class Sampling:
    def __init__(self, reference: Profile, threshold: float) -> None:
        self._reference = reference
        self._allowance = Allowance.of(reference, threshold)
        self._expected = {name: Expectation.of(name, field) for name, field in reference.plain()["fields"].items()}

    def __call__(self, batch: Profile) -> Checks:
        checks = {}
        for name, now in batch.fields.items():
            usual = self._reference.fields.get(name)
            if usual is None and not self._reference.partial and now.present:
                checks[name] = [self._newcomer(now)]
            elif usual and usual.role != "ignored" and now.count:
                found = _checks(Pair(usual, now, self._expected[name], self._allowance))
                checks[name] = [check for check in found if check.statistic not in usual.ignore]
        return checks

    def _newcomer(self, field: FieldProfile) -> Check:
        share = field.present / field.count
        band = self._allowance.share(0, Sizes(max(1, self._reference.records), field.count))
        return Check.within(
            "presence", share, band, f"this field is new, and {percent(share)} of its places are filled"
        )


def _checks(pair: Pair) -> Iterator[Check]:
    yield from any_field.nulls(pair)
    if pair.now.present:
        yield from any_field.limits(pair)
    if pair.usual.present and pair.now.present:
        for checks in (any_field.types, *_BY_ROLE[pair.usual.role]):
            yield from checks(pair)
