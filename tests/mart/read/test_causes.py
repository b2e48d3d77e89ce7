import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from rulestream.mart import bulk, tables
from rulestream.mart.database import Mart
from rulestream.mart.read.causes import first_of_rise, likely_cause
from rulestream.mart.read.selection import Selection
from tests.console.site import Site
from tests.mart.feed import RULES, Feed, order

START = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=10)
ONSET = START + timedelta(hours=6, minutes=5)
QUANTITY = Selection(pipeline="orders", rule="quantity", since=START)
SETTINGS = {"attributes": {"channel": "channel", "country": "country"}}


def fill(feed, is_bad, change=lambda: None, wrap=lambda row, is_late: row):
    """Two orders a minute for eight hours. From the onset, those that `is_bad` picks fail."""
    dice, outputs = random.Random(1), []
    for number in range(960):
        at = START + timedelta(seconds=30 * number)
        if at == ONSET:
            change()
        row = order(channel=dice.choice(["app", "web", "web", "shop"]), country=dice.choice(["DE", "FR", "IT", None]))
        is_failing = dice.random() < 0.01 or (at >= ONSET and is_bad(row))
        outputs.append(feed.output(wrap(row | {"qty": int(not is_failing)}, at >= ONSET), f"k{number}", at))
    feed.load(*outputs[:500])
    feed.load(*outputs[500:])
    return feed.ask(likely_cause, QUANTITY, ["channel", "country"])


def test_it_names_the_value_the_onset_and_the_rule_change(mart, tmp_path):
    feed = Feed(mart, tmp_path, settings=SETTINGS)
    found = fill(feed, lambda row: row["channel"] == "app", lambda: feed.use(RULES.replace("too few", "few")))
    [cause] = found.causes
    assert (cause.attribute, cause.value) == ("channel", "app")
    assert (cause.share_of_violations, cause.share_of_records) == pytest.approx((0.97, 0.25), abs=0.05)
    assert abs(found.since - ONSET) <= timedelta(minutes=4)
    assert [(each.kind, each.version, each.time) for each in found.changes] == [("rules", feed.version, ONSET)]
    assert found.summary.endswith(f"of records; since {found.since:%H:%M} UTC, when the rules changed")


def test_the_lack_of_a_value_and_a_new_schema_are_named(mart, tmp_path):
    def in_connect_json(row, is_late):
        types = {"qty": "int32", "channel": "string", "country": "string"} | ({"gift": "string"} if is_late else {})
        fields = [{"field": name, "type": kind, "optional": True} for name, kind in types.items()]
        return {"schema": {"type": "struct", "fields": fields}, "payload": {name: row.get(name) for name in types}}

    found = fill(Feed(mart, tmp_path, settings=SETTINGS), lambda row: not row["country"], wrap=in_connect_json)
    assert [(each.attribute, each.value) for each in found.causes] == [("country", None)]
    assert [(each.kind, each.time) for each in found.changes] == [("schema", ONSET)]


def test_nothing_is_said_where_nothing_stands_out(mart, tmp_path):
    found = fill(Feed(mart, tmp_path, settings=SETTINGS), lambda _: False)
    assert (found.causes, found.since, found.summary) == ([], None, "")


def test_the_rules_page_and_the_api_show_it(tmp_path):
    with Site(tmp_path) as site:
        client = site.serve().client("viewer")
        assert "Likely cause" not in client.get("/rules/orders/quantity").text
        summary = fill(site.feed(), lambda row: row["channel"] == "app").summary
        assert "are channel=app" in summary
        assert summary in client.get("/rules/orders/quantity").text
        assert client.get("/api/v1/cause?pipeline=orders&rule=quantity").json()["summary"] == summary
        assert client.get("/api/v1/cause").status_code == 422


WEIGHTS = {
    "channel": [50, 25, 12, 8, 5],
    "country": [1 / rank for rank in range(1, 31)],
    "product": [1 / rank for rank in range(1, 201)],
}


def trial(mart, seed, is_planted):
    """An hour of 3,000 records, 1 to 5% failing. A planted value of 3 to 30% of them fails 5 to 20 times as often."""
    dice, at = random.Random(seed), START - timedelta(hours=seed + 200 * is_planted)
    columns = {name: dice.choices(range(len(weights)), weights, k=3000) for name, weights in WEIGHTS.items()}
    # One attribute goes with another, as a country's usual channel does.
    columns["country"] = [
        a if dice.random() < 0.3 else b for a, b in zip(*map(columns.get, ["channel", "country"]), strict=True)
    ]
    rows = [{(name, str(column[n])) for name, column in columns.items()} for n in range(3000)]
    sizes = Counter(pair for row in rows for pair in row)
    planted = dice.choice(sorted(pair for pair, size in sizes.items() if 90 <= size <= 900)) if is_planted else None
    rate, times = dice.uniform(0.01, 0.05), dice.uniform(5, 20)
    bad = [row for row in rows if dice.random() < rate * (times if planted in row else 1)]
    hits = Counter(pair for row in bad for pair in row) + Counter({("", ""): len(bad)})
    sizes.update({("", name): len(rows) for name in ("", *WEIGHTS)})
    with mart.writing() as connection:
        bulk.append(connection, tables.attribute_counts, [(*pair, at, 1, size) for pair, size in sizes.items()])
        counts = [(name, 3600, at, 1, 1, "FAIL", value, n, n) for (name, value), n in hits.items()]
        bulk.append(connection, tables.violation_counts, counts)
        bulk.append(connection, tables.rule_counts, [(3600, at, 1, 1, 1, "FAIL", len(bad))])
    found = mart.read(likely_cause, Selection(rule="r", since=at, until=at + timedelta(hours=1)), list(WEIGHTS))
    return [(each.attribute, each.value) for each in found.causes[:1]], planted


def test_a_planted_cause_ranks_first_and_chance_is_seldom_named(tmp_path):
    with Mart(f"sqlite:///{tmp_path / 'mart.db'}") as mart:
        with mart.writing() as connection:
            bulk.append(connection, tables.rules, [(1, "orders", "r")])
        right = sum(first == [planted] for first, planted in (trial(mart, seed, True) for seed in range(100)))
        named = sum(bool(trial(mart, seed, False)[0]) for seed in range(100))
    assert right >= 95
    assert named < 5


@pytest.mark.parametrize(
    ("violations", "records", "first"),
    [
        ([1, 2, 1, 30, 35, 28], [100] * 6, 3),
        ([1, 2, 40, 45, 1, 2], [100] * 6, 2),
        ([0, 0, 0, 30], [100, 0, 100, 100], 3),
        ([10, 10, 100, 100], [100, 100, 1000, 1000], None),
        ([0, 0, 30, 30], [0, 0, 100, 100], None),
        ([40, 45, 1, 2], [100] * 4, None),
        ([0, 0, 2, 1], [100] * 4, None),
        ([], [], None),
    ],
)
def test_a_rise_is_of_the_rate_and_needs_a_calmer_time_before_it(violations, records, first):
    assert first_of_rise(violations, records) == first
