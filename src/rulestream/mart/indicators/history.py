"""Indicators over time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import Connection, func, select

from rulestream.mart.database import Mart, upsert
from rulestream.mart.definitions import store_definition
from rulestream.mart.grains import MINUTE, floor
from rulestream.mart.indicators.evaluation import Light, Reading, evaluate
from rulestream.mart.indicators.model import Indicator
from rulestream.mart.load.turns import loading
from rulestream.mart.tables.records import indicator_values
from rulestream.rules.definition import digest


@dataclass(frozen=True)
class Point:
    time: datetime
    value: float | None
    light: Light


def record_indicators(mart: Mart, indicators: Sequence[Indicator], now: datetime | None = None) -> list[Reading]:
    """Works them out, and keeps the values as this minute's."""
    if not indicators:
        return []
    now = now or datetime.now(UTC)
    with mart.reading() as connection:
        readings = evaluate(connection, indicators, now)
    with loading(mart) as connection:
        for root in readings:
            content = {"format": 1} | root.indicator.model_dump(mode="json", exclude_defaults=True)
            definition_id = store_definition(connection, "indicator", root.name, digest(content), content)
            shared = {"time": floor(now, MINUTE), "definition_id": definition_id}
            rows = [shared | {"indicator": each.path, "value": each.value, "light": each.light} for each in root.walk()]
            upsert(connection, indicator_values, rows)
    return readings


def history(connection: Connection, path: str, since: datetime, points: int = 500) -> list[Point]:
    """Oldest first. Where there are more than `points`, the worst of each stretch stands for it."""
    column = indicator_values.c
    stretch = func.ntile(points).over(order_by=column.time).label("stretch")
    kept = (
        select(column.time, column.value, column.light, stretch)
        .where(column.indicator == path, column.time >= since)
        .subquery()
    )
    rank = func.row_number().over(partition_by=kept.c.stretch, order_by=(kept.c.value.nulls_last(), kept.c.time))
    ranked = select(kept, rank.label("rank")).subquery()
    query = select(ranked.c.time, ranked.c.value, ranked.c.light).where(ranked.c.rank == 1).order_by(ranked.c.time)
    return [Point(*row) for row in connection.execute(query)]
