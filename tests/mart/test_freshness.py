from datetime import UTC, datetime, timedelta

from rulestream.mart.freshness import Freshness, Heartbeat, freshness


def test_the_mart_is_as_fresh_as_its_slowest_loader(mart):
    now = datetime.now(UTC)
    earlier = now - timedelta(minutes=5)
    assert mart.read(freshness) == Freshness("unknown")

    orders, refunds = Heartbeat(mart, "g.orders", "orders"), Heartbeat(mart, "g.refunds", "refunds")
    orders.beat(0, is_caught_up=True, now=earlier)
    refunds.beat(9, is_caught_up=False, now=now)
    assert mart.read(freshness, "orders") == Freshness("stopped", earlier)
    assert mart.read(freshness, "refunds") == Freshness("behind", None, 9)

    orders.beat(50_000, is_caught_up=False, now=now)
    refunds.beat(0, is_caught_up=True, now=now)
    assert mart.read(freshness) == Freshness("behind", earlier, 50_000)
    assert mart.read(freshness, None, ["g.refunds"]) == Freshness("current", now)


def test_a_loader_that_takes_over_makes_up_for_one_that_died(sqlite):
    now = datetime.now(UTC)
    Heartbeat(sqlite, "g", "orders").beat(7, is_caught_up=False, now=now - timedelta(minutes=5))
    Heartbeat(sqlite, "g", "orders").beat(0, is_caught_up=True, now=now)
    assert sqlite.read(freshness) == Freshness("current", now)
