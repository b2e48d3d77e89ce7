"""Dates as spreadsheets spell them: 31.01.2024, 1/31/2024, 31 Jan 2024."""

import re
from collections.abc import Sequence

from rulestream.expr.times import parse_timestamp

_DAYS = ("%d.%m.%Y", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y")
_CLOCK = re.compile(r" +[0-9]+:.*")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def evident_layouts(cells: Sequence[str], *, with_clock: bool) -> list[str]:
    """The `strptime` formats of a column. None at all if its cells could be read either way, as 01/02/2024 can."""
    others = {cell for cell in map(str.strip, cells) if cell and parse_timestamp(cell) is None}
    days = {_CLOCK.sub("", cell) for cell in others}
    fitting = {layout: sum(parse_timestamp(day, layout) is not None for day in days) for layout in _DAYS}
    best = [layout for layout, count in fitting.items() if count == max(fitting.values())]
    return [best[0] + clock for clock in (_CLOCKS if with_clock else [""])] if len(best) == 1 else []
