import json
from datetime import UTC, datetime, timedelta

import pytest

from rulestream.mart.indicators import QualityScore, evaluate, indicator_history, record_indicators, store_score
from rulestream.mart.read.violations import violations
from rulestream.mart.settings import IndicatorSettings
from tests.mart.feed import Feed, order, rows
from tests.support.command import rulestream, write_yaml

NOW = datetime.now(UTC)
DAY = timedelta(days=1)


def score(mart, good, total, days_ago=0, **fields):
    run = QualityScore(
        **{"kind": "check", "name": "nulls", "version": "1"} | fields, time=NOW - days_ago * DAY, good=good, total=total
    )
    with mart.writing() as connection:
        store_score(connection, run)


def indicator(mart, **settings):
    with mart.reading() as connection:
        return evaluate(connection, [IndicatorSettings(**settings)])[0]


def test_a_tree_is_the_weighted_mean_of_the_parts_that_have_data(feed):
    bad = order(items=[{"price": 0}] * 3)
    feed.load(*(feed.output(row, key) for row, key in zip([bad, order(), order(), order()], "abcd", strict=True)))
    score(feed.mart, 95, 100)
    parts = [
        {"pipeline": "orders", "rule": "price", "weight": 3},
        {"check": "nulls"},
        {"profile": "usual", "weight": 9},
    ]
    root = indicator(feed.mart, name="Sales", of=parts, limits={"green": 0.95, "yellow": 0.8})
    assert [(each.path, each.value, each.light) for each in root.walk()] == [
        ("Sales", pytest.approx(0.8), "yellow"),
        ("Sales > price", 0.75, "red"),
        ("Sales > nulls", 0.95, "green"),
        ("Sales > usual", None, "grey"),
    ]
    assert root.note == "no data for 1 of 3 parts"
    assert {each.key for each in feed.ask(violations, root.parts[0].selection).violations} == {"a"}


def test_a_fix_counts_at_once_unless_there_is_a_window(feed):
    feed.load(feed.output(order(qty=0), "a", NOW - 3 * DAY), feed.output(order(qty=0), "a"), feed.output(order(), "a"))
    for rule in (None, "quantity"):
        values = [indicator(feed.mart, pipeline="orders", rule=rule, window=each).value for each in (None, "1d", "7d")]
        assert values == pytest.approx([1, 1 / 2, 1 / 3])


def test_a_misspelled_rule_is_grey_and_not_green(sqlite, tmp_path):
    Feed(sqlite, tmp_path).send(order(), "a")
    found = indicator(sqlite, pipeline="orders", rule="quantty")
    assert (found.light, found.note) == ("grey", "the pipeline has no rule quantty; did you mean quantity?")


def test_an_incremental_check_adds_up_over_its_runs_and_a_repeated_run_counts_once(mart):
    score(mart, 0, 100, 9, incremental=True, period="monday")
    score(mart, 1, 300, 2, incremental=True, period="tuesday")
    score(mart, 300, 300, 1, incremental=True, period="tuesday")
    assert [indicator(mart, check="nulls", window=window).value for window in (None, "7d", "1h")] == [0.75, 1, None]
    score(mart, 1, 10)
    assert indicator(mart, check="nulls").value == 0.1


def test_history_keeps_each_value_with_its_definition_and_thinning_keeps_the_worst(mart):
    for minute, good in enumerate([10, 2, 10, 9]):
        score(mart, good, 10)
        record_indicators(
            mart, [IndicatorSettings(check="nulls", weight=1 + minute // 2)], NOW + timedelta(minutes=minute)
        )
    with mart.reading() as connection:
        assert [each.light for each in indicator_history(connection, "nulls", NOW - DAY)] == [
            "green",
            "red",
            "green",
            "red",
        ]
        assert [each.value for each in indicator_history(connection, "nulls", NOW - DAY, points=2)] == [0.2, 0.9]
    assert rows(
        mart, "SELECT COUNT(DISTINCT version) FROM fact_indicator JOIN dim_definition USING (definition_id)"
    ) == [(2,)]


def test_the_command_shows_the_lights_and_exits_with_1_on_red(sqlite, tmp_path):
    tree = {"name": "Sales", "of": [{"check": "nulls"}]}
    file = write_yaml(tmp_path / "settings.yaml", {"mart": {"indicators": [tree]}})
    score(sqlite, 99_999, 100_000)
    done = rulestream("mart", "indicators", file)
    assert (done.returncode, done.stdout.splitlines()) == (
        0,
        ["green   99.99%  Sales", "green   99.99%    nulls  (99,999 of 100,000 good in the latest run)"],
    )
    score(sqlite, 1, 2)
    done = rulestream("mart", "indicators", file, "--json")
    first = json.loads(done.stdout.splitlines()[0])
    assert (done.returncode, first) == (1, {"indicator": "Sales", "value": 0.5, "light": "red", "note": ""})
