import numpy as np
import pytest

from benchmarks import drift
from rulestream.profiles.drift.detector import DriftDetector, DriftOptions
from tests.profiles.support import deviating, exact, learned, orders, refined, rows

SIZE = 6000
STEPS = np.arange(SIZE)


def slow(random, phi):
    return np.convolve(random.normal(size=SIZE + 499), phi ** np.arange(500), "valid") * (1 - phi**2) ** 0.5


HEALTHY = {
    "no variance to speak of": lambda random: random.standard_cauchy(SIZE),
    "mostly zeros": lambda random: (random.random(SIZE) < 0.03) * random.exponential(50, SIZE),
    "a few huge values": lambda random: random.normal(10, 1, SIZE) * np.where(random.random(SIZE) < 0.02, 100, 1),
    "slow and skewed": lambda random: np.exp(slow(random, 0.9)),
    "slow and rounded": lambda random: np.rint(20 + slow(random, 0.95)).astype(int),
    "calm and stormy spells": lambda random: random.normal(size=SIZE) * np.exp(0.7 * slow(random, 0.97)),
    "nothing at night": lambda random: np.maximum(0, np.sin(STEPS / 46)) * random.uniform(0.7, 1, SIZE),
    "nulls in bursts": lambda random: np.where(slow(random, 0.95) > 1.3, None, "x"),
    "rare categories": lambda random: random.choice(list("abcde"), SIZE, p=[0.9, 0.096, 0.002, 0.001, 0.001]),
    "a long tail of names": lambda random: [f"p{number}" for number in random.zipf(1.5, SIZE)],
    "ids that get longer": lambda _: [f"order-{step**2}" for step in STEPS],
    "ids that collide by chance": lambda random: [f"u{number}" for number in random.integers(10**6, size=SIZE)],
    "a counter": lambda random: random.exponential(size=SIZE).cumsum(),
    "milliseconds since 1970": lambda random: 1_700_000_000_000 + 1000 * STEPS + random.integers(5000, size=SIZE),
    "a constant": lambda _: [7] * SIZE,
}


@pytest.mark.parametrize("kind", HEALTHY)
def test_healthy_data_is_quiet(kind):
    records = rows(HEALTHY[kind](np.random.default_rng(5)))
    reference = learned(records[:1000])
    assert DriftDetector(reference, DriftOptions()).report(records[1000:5000]).deviations == []
    assert DriftDetector(reference, DriftOptions(batch=97)).report(records[5000:]).deviations == []


def test_the_benchmarks_stream_is_quiet_and_its_errors_are_caught():
    assert drift.false_alarms(seed=1, windows=3)[0] == 0
    assert list(drift.missed_faults(seed=1)) == []


@pytest.fixture(scope="module")
def reference():
    return learned(exact(orders(1000)))


def changed(name, change, count=1000):
    records = orders(count, seed=1, start=5000)
    return exact([record | {name: change(record.get(name), number)} for number, record in enumerate(records)])


@pytest.mark.parametrize(
    ("name", "change", "statistic", "words"),
    [
        ("total", lambda value, n: value if n % 20 else None, "nulls", "5% of the values are null or missing (usually"),
        ("total", lambda value, _: str(value), "type", "100% of the values are text (usually none)"),
        ("total", lambda value, _: round(value), "type", "100% of the values are whole numbers"),
        ("total", lambda value, _: value * 100, "mean", "the mean rose from 99.96 to 10,034"),
        ("total", lambda value, _: 100 + (value - 100) / 2, "spread", "the spread fell"),
        ("total", lambda value, _: 100 + (10 if value > 100 else -10) + value / 1e4, "histogram", "has changed"),
        ("total", lambda value, n: value if n else 9999, "max", "to 9,999"),
        ("total", lambda value, n: value if n % 25 else 0, "range", "lie outside the usual"),
        ("total", lambda *_: 99.5, "repeats", "it is stuck at one value"),
        ("total", lambda value, n: value if n > 60 else 99.5, "repeats", "6% of the values equal the one before"),
        ("status", lambda value, n: value if n % 50 else "held", "values", '2% of the values are new, such as "held"'),
        ("gift", lambda value, _: not value, "shares", '"true"'),
        ("id", lambda value, _: value // 2, "key", "50% of the values are duplicates"),
        ("code", lambda value, _: f"{value[:2]}-{value[2:]}", "patterns", 'have the shape "A-9"'),
        ("code", lambda value, _: value[0] + value[-4:], "length", "the mean length is 5 (usually 10)"),
        ("at", lambda value, _: value[:10], "type", "are dates"),
        ("items", lambda value, _: value * 3, "length", "the mean length"),
        ("coupon", lambda *_: "x", "presence", "this field is new"),
    ],
)
def test_a_change_is_told_in_words_and_only_of_its_field(reference, name, change, statistic, words):
    found = deviating(reference, changed(name, change))
    assert words in found[name, statistic]
    assert {field for field, _ in found} <= {name, "items[*].qty"}


def test_a_field_that_vanishes_is_missing(reference):
    records = [{key: value for key, value in record.items() if key != "customer"} for record in exact(orders(1000, 1))]
    assert set(deviating(reference, records)) == {(name, "nulls") for name in reference.fields if "customer" in name}


def test_a_few_records_are_enough_for_a_gross_change(reference):
    assert ("total", "type") in deviating(reference, changed("total", lambda *_: "n/a", count=3))
    assert deviating(reference, exact(orders(3, seed=1))) == {}


def test_the_threshold_is_the_least_change_that_counts(reference):
    records = changed("total", lambda value, _: value + 7)
    assert ("total", "mean") in deviating(reference, records)
    assert ("total", "mean") not in deviating(reference, records, threshold=0.3)


def test_a_persons_limits_leave_no_room_for_chance(reference):
    one = changed("total", lambda value, n: value if n else 145)
    assert deviating(reference, one) == {}
    found = deviating(refined(reference, "total", limits={"max": 140}), one)
    assert found == {("total", "limits"): "145 is above the limit of 140"}
    twice = changed("id", lambda value, n: value if n else 5001)
    assert list(deviating(refined(reference, "id", limits={"unique": True}), twice)) == [("id", "limits")]
    stricter = refined(reference, "status", limits={"values": ["paid", "open"]})
    assert deviating(stricter, one) == {("status", "limits"): '"void" is not among the allowed values'}


def test_a_person_can_ignore_a_statistic_or_a_field(reference):
    records = changed("total", lambda value, n: value if n % 20 else None)
    assert deviating(refined(reference, "total", ignore=["nulls"]), records) == {}
    assert deviating(refined(reference, "total", role="ignored"), records) == {}


def test_single_records_are_held_to_types_and_limits(reference):
    records = exact(orders(5, seed=1, start=10**6))
    records[1]["total"], records[2]["status"], records[3]["items"] = 900, None, [{"qty": 1}, {"qty": "2"}]
    report = DriftDetector(reference, DriftOptions(batch=1)).report(records)
    found = [(each["first_record"], each["field"], each["statistic"]) for each in report.deviations]
    assert found == [(2, "total", "range"), (3, "status", "nulls"), (4, "items[*].qty", "type")]
    assert report.fields["total"].conformance == 14 / 15


@pytest.mark.parametrize(("end", "outlier", "limit"), [("max", 4000, 5000), ("min", -4000, -5000)])
def test_an_outlier_within_a_limit_that_a_person_set_is_no_deviation(end, outlier, limit):
    usual = [{"size": 100 + n * 37 % 101} for n in range(1000)]
    reference, batch = learned(usual), [*usual[1:], {"size": outlier}]
    assert len(deviating(reference, batch)) == 1
    assert not deviating(refined(reference, "size", limits={end: limit}), batch)


def test_zero_among_decimals_is_no_change_of_type_but_losing_all_decimals_is():
    reference = learned(rows([0.01 * (1 + n % 5) for n in range(150)]))
    assert ("v", "type") not in deviating(reference, rows([0.01 * (n % 5) for n in range(150)]))
    assert ("v", "type") in deviating(reference, rows([1 + n % 5 for n in range(150)]))
