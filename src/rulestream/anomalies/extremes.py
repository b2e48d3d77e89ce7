"""The lows and highs that a measure has reached, in bounded memory."""

from msgspec import Struct

DAY_SECONDS = 86_400
_BLOCK_POINTS = 288
_BLOCKS = 28


class ExtremesBlock(Struct, array_like=True):
    start: float
    low: float
    high: float
    points: int = 1


class Extremes(Struct):
    """Kept in blocks of a day, or of 288 points where that takes longer. The 28 latest blocks are remembered."""

    blocks: list[ExtremesBlock] = []
    """The last is still being filled."""
    low: float = 0.0
    high: float = 0.0
    points: int = 0

    def add(self, time: float, measure: float) -> None:
        last = self.blocks[-1] if self.blocks else None
        if last and (last.points < _BLOCK_POINTS or time - last.start < DAY_SECONDS):
            last.low, last.high = min(last.low, measure), max(last.high, measure)
            self.low, self.high = min(self.low, measure), max(self.high, measure)
            last.points += 1
            self.points += 1
        else:
            self.blocks = [*self.blocks[-_BLOCKS:], ExtremesBlock(time, measure, measure)]
            self.low, self.high = min(each.low for each in self.blocks), max(each.high for each in self.blocks)
            self.points = sum(each.points for each in self.blocks)
