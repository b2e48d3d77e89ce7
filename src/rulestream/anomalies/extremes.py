"""The lows and highs that a measure has reached, in bounded memory."""

from msgspec import Struct

DAY_SECONDS = 86_400
_BLOCK_POINTS = 288
_SPARSE_BLOCK_POINTS = 7
_BLOCKS = 28


class ExtremesBlock(Struct, array_like=True):
    start: float
    low: float
    high: float
    points: int = 1

    def is_full(self, time: float) -> bool:
        """After a day and 288 points or, in a sparse series, after a week and 7 points."""
        days = (time - self.start) / DAY_SECONDS
        return (days >= 1 and self.points >= _BLOCK_POINTS) or (days >= 7 and self.points >= _SPARSE_BLOCK_POINTS)


class Extremes(Struct):
    """Kept in blocks, of which the 28 latest are remembered."""

    blocks: list[ExtremesBlock] = []
    """The last is still being filled."""
    low: float = 0.0
    high: float = 0.0
    points: int = 0

    def add(self, time: float, measure: float) -> None:
        last = self.blocks[-1] if self.blocks else None
        if last and not last.is_full(time):
            last.low, last.high = min(last.low, measure), max(last.high, measure)
            self.low, self.high = min(self.low, measure), max(self.high, measure)
            last.points += 1
            self.points += 1
        else:
            self.blocks = [*self.blocks[-_BLOCKS:], ExtremesBlock(time, measure, measure)]
            self.low, self.high = min(each.low for each in self.blocks), max(each.high for each in self.blocks)
            self.points = sum(each.points for each in self.blocks)
