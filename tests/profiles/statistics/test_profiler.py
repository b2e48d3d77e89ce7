import statistics
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pytest

from rulestream.expr.values import UNAVAILABLE, from_float
from rulestream.profiles.statistics import profiler
from tests.profiles.support import exact, field_of, learned


def test_numbers_get_their_textbook_statistics():
    field = field_of([2, 4, 4, 4, 5, 5, 7, Decimal("19.50"), None, None])
    assert (field.count, field.nulls, field.distinct, field.uniqueness) == (10, 2, 5, 0.5)
    assert (field.min, field.max, field.mean, field.median, field.mad) == (2, 19.5, 6.3125, 4.5, 0.5)
    assert field.stddev == pytest.approx(statistics.stdev([2, 4, 4, 4, 5, 5, 7, 19.5]))
    assert (field.digits, field.decimals, field.data_type, field.key_candidate) == (2, 2, "decimal", False)
    assert field.histogram.counts == [6, 1, 0, 1]
    assert field.frequent == {"4": 3, "5": 2, "2": 1, "7": 1, "19.5": 1}


def test_texts_get_patterns_and_lengths():
    field = field_of(["AB-12", "CD-34", "Éa-56", "x"])
    assert field.patterns == {"AA-99": 0.5, "Aa-99": 0.25, "a": 0.25}
    assert field.shapes == {"A-9": 0.5, "a-9": 0.25, "a": 0.25}
    assert (field.length.min, field.length.max, field.key_candidate, field.mean) == (1, 5, True, None)


def test_a_value_counts_by_what_it_means():
    assert field_of([1, Decimal("1.0"), Decimal("1E+1"), 10]).distinct == 2
    moments = field_of(["2024-01-01T02:00:00+02:00", datetime(2024, 1, 1, tzinfo=UTC), "2024-01-01 01:00:00"])
    assert (moments.distinct, moments.max, moments.types) == (2, "2024-01-01T01:00:00Z", {"timestamp": 3})
    mixed = field_of([True, "true", "5", date(2024, 1, 1), b"\0", from_float(float("nan")), Decimal("1e400")])
    assert mixed.types == {"other": 3, "text": 2, "boolean": 1, "date": 1}


def test_nested_fields_count_by_their_record_or_element():
    records = [{"a": {"b": 1}, "l": [{"q": 1}, {}]}, {"a": None, "l": [{"q": 3}]}, {"a.b": [[1, 2]]}]
    counts = {name: (field.count, field.nulls) for name, field in learned(records).fields.items()}
    assert counts == {
        "a": (3, 2),
        "a.b": (3, 2),
        "l": (3, 1),
        "l[*]": (3, 0),
        "l[*].q": (3, 1),
        "['a.b']": (3, 2),
        "['a.b'][*]": (1, 0),
        "['a.b'][*][*]": (2, 0),
    }


def test_a_field_that_comes_late_was_missing_before():
    field = learned([{"a": 1}] * 2500 + [{"late": 1}] * 500).fields["late"]
    assert (field.count, field.nulls) == (3000, 2500)


def test_an_unavailable_value_is_neither_null_nor_a_value():
    field = field_of(["a", UNAVAILABLE, None])
    assert (field.count, field.nulls, field.frequent) == (2, 1, {"a": 1})


def test_keys_that_are_data_do_not_make_a_profile_endless():
    profile = learned([{"by_user": {str(number): 1}} for number in range(1100)])
    assert (len(profile.fields), profile.partial) == (profiler.MOST_FIELDS, True)


def test_many_values_go_to_sketches_and_stay_close(monkeypatch):
    monkeypatch.setattr(profiler, "_FIELD_CAPACITY", 1000)
    random = np.random.default_rng(1)
    values = np.where(random.random(30_000) < 0.1, 7.0, random.lognormal(3, 1, 30_000).round(4))
    field = field_of(values)
    assert field.estimated
    assert (field.min, field.max) == (values.min(), values.max())
    assert (field.mean, field.stddev) == pytest.approx((values.mean(), values.std(ddof=1)), rel=1e-9)
    assert field.distinct == pytest.approx(len(set(values)), rel=0.02)
    assert field.median == pytest.approx(np.median(values), rel=0.02)
    assert field.mad == pytest.approx(np.median(abs(values - np.median(values))), rel=0.03)
    assert field.frequent["7"] == pytest.approx((values == 7).sum(), abs=30)
    assert sum(field.histogram.counts) == 30_000
    assert field.histogram.counts == pytest.approx(np.histogram(values, 16)[0].tolist(), abs=100)


def test_a_large_mean_costs_the_deviation_no_digits():
    assert field_of([10**12 + number % 2 for number in range(5000)]).stddev == pytest.approx(0.50005, rel=1e-5)


RANDOM = np.random.default_rng(2)
STEPS = np.arange(200)


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("amount", RANDOM.normal(size=200), "measure"),
        ("amount", STEPS % 50, "measure"),
        ("paid", RANDOM.integers(10**6, size=200), "measure"),
        ("stars", RANDOM.integers(5, size=200), "category"),
        ("store_id", RANDOM.integers(5, size=200), "category"),
        ("version", ["v2"] * 200, "category"),
        ("customerId", RANDOM.integers(10**6, size=200), "identifier"),
        ("n", RANDOM.permutation(200), "identifier"),
        ("session", [f"s{step // 20}" for step in STEPS], "identifier"),
        ("odometer", RANDOM.exponential(size=200).cumsum(), "trend"),
        ("created_at", 1_700_000_000 + RANDOM.integers(10**6, size=200), "time"),
        ("day", ["2024-01-31"] * 200, "time"),
        ("day", ["01/02/2024"] * 200, "time"),
        ("note", [f"call {step} times" for step in STEPS], "text"),
    ],
)
def test_a_field_gets_its_role(name, values, role):
    assert field_of(values, name).role == role


def test_dependence_is_found_and_a_cycle_told_from_it():
    random = np.random.default_rng(3)
    assert "values" not in field_of(random.normal(size=1000)).dependence
    assert field_of(np.repeat(random.normal(size=100), 10)).dependence["values"].span == pytest.approx(10, rel=0.5)
    wave = field_of(np.sin(np.arange(1000) / 100 * 2 * np.pi) + random.normal(0, 0.3, 1000)).dependence["values"]
    assert (wave.cycle, wave.span) == (pytest.approx(100, abs=1), pytest.approx(1, abs=1))


def test_one_record_is_enough_for_a_profile():
    fields = learned([exact({"n": 1.5, "t": "", "l": [], "o": {}, "z": None})]).fields
    assert (fields["n"].stddev, fields["n"].histogram.counts, fields["z"].basic_type) == (0, [1], "none")
