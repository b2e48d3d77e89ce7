"""What checks and profiles hand to indicators: how much of what a run looked at was good."""

from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import Connection

from rulestream.mart.database import upsert
from rulestream.mart.tables.shared import scores


@dataclass(frozen=True, kw_only=True)
class Score:
    kind: str
    """check or profile."""
    name: str
    version: str
    time: datetime
    good: float
    total: float
    incremental: bool = False
    """Whether the run looked at a slice of the data, so that it adds to the other slices."""
    period: str = ""
    """Which slice. A later score for the same one replaces this, so running a day twice counts it once."""


def store_score(connection: Connection, score: Score) -> None:
    upsert(connection, scores, [asdict(score)])
