"""A mart's history, as loaders would have counted it."""

from datetime import UTC, datetime, timedelta

from rulestream.mart import bulk, tables
from rulestream.mart.grains import HOUR, MINUTE, MINUTES_KEPT, floor
from rulestream.monitors.rounds import run_round
from rulestream.monitors.series import PERIOD
from rulestream.monitors.settings import MonitorsSettings


class CountHistory:
    """Pipelines whose rule set has the rules `quantity` and `price`. Of 1,000 records a period, 2% fail the first."""

    def __init__(self, mart, pipelines=("orders",), end=None, days=3, records=1000):
        end = end or floor(datetime.now(UTC), HOUR)
        self.mart, self.pipelines, self.now = mart, pipelines, end - timedelta(days=days)
        self._oldest_minute = end - MINUTES_KEPT
        with mart.writing() as connection:
            bulk.add_missing(connection, tables.streams, [(tables.id_of(each), each, "raw") for each in pipelines])
            bulk.add_missing(connection, tables.rules, [(1, "sales", "quantity"), (2, "sales", "price")])
            bulk.add_missing(connection, tables.rule_versions, [(0, rule, "", "FAIL", "", "") for rule in (1, 2)])
        self.add(288 * days, records)

    def add(self, periods=1, records=1000, quantity=0.02, price=0, only=None):
        """With `only`, the other pipelines stay as usual."""
        by_status, by_rule = bulk.sums(2), bulk.sums(1)
        for _ in range(periods):
            for name in self.pipelines:
                count, *shares = (records, quantity, price) if name in (only or self.pipelines) else (1000, 0.02, 0)
                for grain in (HOUR, MINUTE) if self.now >= self._oldest_minute else (HOUR,):
                    key = grain, floor(self.now, grain), tables.id_of(name), 0
                    by_status[*key, "PASS"][0] += count
                    for rule, share in enumerate(shares, 1):
                        by_rule[*key, rule, "FAIL"][0] += round(share * count)
            self.now += PERIOD
        with self.mart.writing() as connection:
            bulk.increment(connection, tables.record_counts, by_status)
            bulk.increment(connection, tables.rule_counts, by_rule)
        return self

    def judge(self, **settings):
        complete = dict.fromkeys(self.pipelines, self.now)
        return run_round(self.mart, MonitorsSettings(**settings), complete, self.now + timedelta(minutes=1))
