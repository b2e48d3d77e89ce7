"""Code for a write. The two usual cases stand in line: a text that is already there, and a new field that fits."""

from contextlib import nullcontext
from dataclasses import dataclass
from decimal import Decimal

from rulestream.expr.limits import SHORT_TEXT, size_of
from rulestream.expr.numbers import EXACT
from rulestream.expr.operands import Operand, guard
from rulestream.expr.source import SourceWriter
from rulestream.expr.types import DeclaredType
from rulestream.expr.values import Kind
from rulestream.rules.targets import ADDED, SAME, Target


@dataclass(frozen=True)
class Put:
    """Writes code that puts a value into an object that is at hand, and sets `was` as `Target.put` would."""

    source: SourceWriter
    target: Target
    value: Operand
    """Not null where the code runs."""

    def into(self, holder: str) -> None:
        source, value, key = self.source, self.value.code, self.source.constant(self.target.path[-1])
        quick_ways = []
        if (is_text := guard(source, Kind.TEXT, self.value)) is not None:
            quick_ways.append(([*is_text, f"{holder}.get({key}) == {value}"], [f"was = {source.refer(SAME, 'same')}"]))
        if (fits := self._fits_as_it_is()) is not None:
            adding = [f"{holder}[{key}] = {value}", f"was = {source.refer(ADDED, 'added')}"]
            # A constant is seldom written where it already stands.
            quick_ways.insert(0 if self.value.is_constant else 1, ([f"{key} not in {holder}", *fits], adding))
        for number, (conditions, lines) in enumerate(quick_ways):
            with source.block(f"{'elif' if number else 'if'} {' and '.join(conditions)}"):
                for line in lines:
                    source.line(line)
        with source.block("else") if quick_ways else nullcontext():
            source.line(f"was = {source.refer(self.target, 'target')}.put({holder}, {key}, {value})")

    def _fits_as_it_is(self) -> list[str] | None:
        """Conditions under which fitting the value would give that very value; None if there are no simple ones."""
        source, value = self.source, self.value.code
        match self.target.columns[-1]:
            case [] | [DeclaredType("boolean")] if self.value.kind is Kind.BOOLEAN:
                return []
            case [] | [DeclaredType("string")]:
                is_text = guard(source, Kind.TEXT, self.value)
                if is_text is None or (self.value.is_constant and size_of(self.value.value) < SHORT_TEXT):
                    return is_text
                return [*is_text, f"len({value}) < {SHORT_TEXT}"]  # `put` counts a longer one
            case [DeclaredType("decimal", precision, int(scale))] if not self.value.is_constant:
                return [
                    f"type({value}) is {source.refer(Decimal)}",
                    value,  # a zero may have to lose its sign
                    f"{value}.same_quantum({source.refer(Decimal(f'1e-{scale}'), 'places')})",
                    f"{value}.adjusted() < {(precision or EXACT.prec) - scale}",
                ]
        return None
