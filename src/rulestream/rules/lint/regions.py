"""Sets of records, as unions of boxes.

A box allows some values on each axis. It is one integer with a bit for each value, and above each axis's bits a spare
one: adding all ones to an axis carries into that bit unless the axis is empty.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

from rulestream.expr.values import Value, to_json
from rulestream.rules.lint.axes import Axis

Box: TypeAlias = int
Region: TypeAlias = list[Box]

_MOST_STEPS = 30_000_000
_STEPS_PER_VALUE = 10


class TooLargeError(Exception):
    """Going on would take too long."""


class Space:
    def __init__(self, axes: Iterable[Axis]) -> None:
        self.axes = list(axes)
        self._bits: dict[Axis, int] = {}
        self._shifts: dict[Axis, int] = {}
        self._carries = self._steps = shift = 0
        for axis in self.axes:
            self._shifts[axis], self._bits[axis] = shift, (1 << len(axis.values)) - 1 << shift
            shift += len(axis.values) + 1
            self._carries |= 1 << shift - 1
        self.everything: Box = sum(self._bits.values())

    def where(self, axis: Axis, holds: Callable[[Value], bool]) -> Box:
        self._spend(_STEPS_PER_VALUE * len(axis.values))
        return self.box(axis, sum(1 << position for position, value in enumerate(axis.values) if holds(value)))

    def box(self, axis: Axis, allowed: int) -> Box:
        """`allowed` has a bit for each of the axis's values."""
        return self.everything & ~self._bits[axis] | allowed << self._shifts[axis]

    def shared(self, *regions: Region) -> Region:
        found = [self.everything]
        for region in regions:
            self._spend(len(found) * len(region))
            found = [both for one in found for other in region if self._holds_any(both := one & other)]
        return found

    def outside(self, region: Region, taken: Sequence[Box]) -> Iterator[Box]:
        """The parts of the region that none of those boxes covers, found one at a time."""
        pending = [(box, taken) for box in reversed(region)]
        while pending:
            box, candidates = pending.pop()
            self._spend(1 + len(candidates))
            touching = [other for other in candidates if self._holds_any(box & other)]
            if not touching:
                yield box
                continue
            first, *others = touching
            for bits in self._bits.values():
                if box & bits & ~first:
                    pending.append((box & ~(first & bits), others))
                    box &= first | ~bits

    def crosses(self, one: Region, other: Region) -> bool:
        """Whether on some axis each allows a value that the other does not."""
        ours, theirs = _hull(one), _hull(other)
        return any(ours & ~theirs & bits and theirs & ~ours & bits for bits in self._bits.values())

    def example(self, box: Box, axes: Iterable[Axis]) -> str:
        """A record in the box, as "qty = 10"."""
        parts = []
        for axis in axes:
            allowed = (box & self._bits[axis]) >> self._shifts[axis]
            parts.append(f"{axis.text} = {to_json(axis.values[(allowed & -allowed).bit_length() - 1])}")
        return ", ".join(parts)

    def _holds_any(self, box: Box) -> bool:
        return box + self.everything & self._carries == self._carries

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > _MOST_STEPS:
            raise TooLargeError


def _hull(region: Region) -> Box:
    hull = 0
    for box in region:
        hull |= box
    return hull
