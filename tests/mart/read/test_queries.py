"""Every way to ask is held against a plain count over the orders that went in."""

import random
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from rulestream.console.pages.overview import overview
from rulestream.mart.read.counts import (
    StatusCounts,
    ViolationCount,
    count_violations,
    group_violations,
    records_in,
    trend,
    worst_rules,
)
from rulestream.mart.read.selection import Selection
from rulestream.mart.read.violations import every_violation, violations
from tests.mart.feed import Feed, order

START = datetime(2024, 5, 1, tzinfo=UTC)
HOUR = timedelta(hours=1)
ATTRIBUTES = {"channel": ["web", "app", None], "country": ["DE", "FR", "", None]}


def filled(feed, dice):
    """Returns each violation as a dict, newest first."""
    outputs, made, latest = [], [], {}
    for offset in range(300):
        attributes = {name: dice.choice(values) for name, values in ATTRIBUTES.items()}
        key, at, prices = f"k{dice.randrange(40)}", START + offset // 2 * HOUR / 2, dice.choices([0, 1], k=2)
        row = order(note=dice.choice(["", "x" * 10]), items=[{"price": price} for price in prices], **attributes)
        outputs.append(feed.output(row, key, at))
        found = [("note", "WARN")] * bool(row["note"]) + [("price", "FAIL")] * prices.count(0)
        made += [
            {"rule": rule, "status": status, "key": key, "at": at, "offset": offset} | attributes
            for rule, status in found
        ]
        latest[key] = offset
    feed.load(*outputs[:150])
    feed.load(*outputs[150:])
    return [each | {"stands": latest[each["key"]] == each["offset"]} for each in reversed(made)]


def any_selection(dice):
    def maybe(*values):
        return dice.choice(values) if dice.random() < 0.4 else None

    since, until = sorted(START + dice.randrange(80) * HOUR for _ in range(2))
    return Selection(
        pipeline=maybe("orders"),
        rule=maybe("note", "price"),
        status=maybe("WARN", "FAIL", None),
        since=dice.choice([since, since, None]),
        until=dice.choice([until, until, None]),
        current=bool(maybe(True)),
        attributes={name: dice.choice(values) for name, values in ATTRIBUTES.items() if maybe(True)},
        key=maybe("k1", None, None),
    )


def is_selected(violation, selection):
    equal = {name: value for name in ("rule", "status", "key") if (value := getattr(selection, name))}
    is_within = (selection.since or START) <= violation["at"] < (selection.until or START + 99 * HOUR)
    return (equal | selection.attributes).items() <= violation.items() and (
        violation["stands"] if selection.current else is_within
    )


def test_lists_counts_and_groups_agree_for_any_selection(mart, tmp_path):
    dice = random.Random(3)
    feed = Feed(mart, tmp_path, settings={"attributes": {name: name for name in ATTRIBUTES}})
    made = filled(feed, dice)
    for selection in (any_selection(dice) for _ in range(60)):
        wanted = [each for each in made if is_selected(each, selection)]
        statuses = Counter(each["status"] for each in wanted)
        with mart.reading() as connection:
            listed = [(each.offset, each.rule) for each in every_violation(mart, selection)]
            assert listed == [(each["offset"], each["rule"]) for each in wanted], selection
            assert count_violations(connection, selection) == ViolationCount(statuses["WARN"], statuses["FAIL"]), (
                selection
            )
            by_rule = {each.rule: each.total for each in worst_rules(connection, selection)}
            assert by_rule == Counter(each["rule"] for each in wanted), selection
            by_country = {each.value: each.total for each in group_violations(connection, selection, "country").groups}
            assert by_country == Counter(each["country"] for each in wanted), selection


def test_pages_follow_each_other_without_gap_or_repeat(feed):
    made, offsets, after = filled(feed, random.Random(4)), [], None
    while after is not None or not offsets:
        page = feed.ask(violations, Selection(), after, 37)
        offsets, after = offsets + [each.offset for each in page.violations], page.next
    assert offsets == [each["offset"] for each in made]


@pytest.mark.parametrize("after", ["x", "1-2", "1-2-" + "9" * 30, "9" * 30 + "-1-1"])
def test_a_made_up_cursor_is_rejected(sqlite, after):
    with sqlite.reading() as connection, pytest.raises(ValueError, match="not a cursor"):
        violations(connection, Selection(), after)


def test_groups_beyond_the_largest_are_summed(sqlite, tmp_path):
    feed = Feed(sqlite, tmp_path)
    feed.load(*(feed.output(order(qty=0, channel=channel)) for channel in "aaabbcd"))
    grouping = feed.ask(group_violations, Selection(), "channel", limit=2)
    assert ([(each.value, each.failed) for each in grouping.groups], grouping.others) == ([("a", 3), ("b", 2)], 2)


@pytest.mark.parametrize(("hours", "step"), [(1, timedelta(minutes=1)), (48, HOUR), (720, 24 * HOUR)])
def test_a_trend_has_a_point_for_every_step(feed, hours, step):
    feed.load(feed.output(order(qty=0)), feed.output(order(items=[{"price": 1}] * 3)))
    selection = Selection(since=datetime.now(UTC) - hours * HOUR)
    of_records, of_rule = feed.ask(trend, selection), feed.ask(trend, replace(selection, rule="price"))
    first, *_, last = of_records.points
    assert (of_records.step, len(of_records.points)) == (step, (last - first) / step + 1)
    assert first <= selection.hours[0] < first + step
    assert [sum(each.failed for each in found.points.values()) for found in (of_records, of_rule)] == [1, 0]
    assert [sum(each.passed for each in found.points.values()) for found in (of_records, of_rule)] == [1, 4]


def test_a_trend_adds_up_to_the_totals_of_its_period(feed):
    now = datetime.now(UTC)
    ages = [minutes * HOUR / 60 for minutes in range(-200, 500, 7)] + [hours * HOUR for hours in range(690, 750)]
    feed.load(*(feed.output(order(qty=0), at=now - age) for age in ages))
    for hours in (1, 6, 24, 720):
        selection = Selection(since=now - hours * HOUR)
        charted = sum(each.failed for each in feed.ask(trend, selection).points.values())
        assert charted == feed.ask(records_in, selection).failed == feed.ask(count_violations, selection).failed, hours


def test_the_overview_empty_and_full(feed):
    assert feed.ask(overview, Selection()).records == StatusCounts()
    feed.load(feed.output(order(qty=0), "a"), feed.output(order(), "a"), feed.output(order(note="x" * 10), "b"))
    found = feed.ask(overview, Selection())
    assert (found.records, found.keys) == (StatusCounts(1, 1, 1), {"orders": StatusCounts(1, 1)})
    assert [each.rule for each in found.worst_rules] == ["quantity", "note"]
    assert feed.ask(records_in, Selection(pipeline="other")) == StatusCounts()
