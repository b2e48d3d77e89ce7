"""When a route speaks. Time comes in as an argument, in seconds on any steady clock."""

from collections.abc import Callable, Collection, Iterable
from typing import TypeAlias

from rulestream.alerts.tally import Parcel, Sighting
from rulestream.kafka.runs import Offsets

Post: TypeAlias = Callable[[Parcel], object]


class Pace:
    """Posts alerts as they fall due. The defaults suit one that keeps nothing back."""

    def take_up(self, open_incidents: Collection[str], now: float) -> None:
        """Goes on with what an earlier process reported and never called over."""

    def add(self, sighting: Sighting, now: float) -> None:
        """Gets every record, matching or not. After an OutageError it gets the same one again."""

    def tick(self, now: float, is_caught_up: bool) -> None:
        """Only a reader that has caught up can tell that something has stopped."""

    def flush(self, now: float) -> None:
        """Posts what would have gone out at the end of a window."""

    def forget(self) -> None:
        """Stops holding records that are not due to be reported."""

    def held(self) -> Iterable[Offsets]:
        """Where the records start that it has kept back."""
        return ()
