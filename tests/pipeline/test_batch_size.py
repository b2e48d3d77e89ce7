import pytest

from rulestream.pipeline.pipeline import next_batch_size


@pytest.mark.parametrize("records", [160, 155, 80])
def test_a_batch_grows_even_if_reports_took_some_of_its_places(records):
    assert next_batch_size(160, records, 0.005) == 640


@pytest.mark.parametrize("records", [0, 3])
def test_a_trickle_leaves_the_size_alone(records):
    assert next_batch_size(160, records, 0.001) == 160


def test_slow_rules_shrink_a_batch_to_a_tenth_of_a_second():
    assert next_batch_size(5000, 100, 0.5) == 20
    assert next_batch_size(10, 1, 3) == 1


def test_a_batch_has_a_largest_size():
    assert next_batch_size(4000, 4000, 0.01) == 5000
