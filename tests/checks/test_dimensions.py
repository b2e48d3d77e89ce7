"""Checks grouped by columns of every type."""

import pytest

from tests.checks.support import sql_check

COLUMNS = {
    "text": ("varchar(9)", ["a", "ü", None], ["a", "ü", None]),
    "decimal": ("decimal(6, 2)", [0.1, 2, None], [0.1, 2, None]),
    "float": ("double precision", [-1.5, 1e-9, None], [-1.5, 1e-9, None]),
    "date": ("date", ["2024-03-01", "9999-12-31", None], ["2024-03-01", "9999-12-31", None]),
    "time": ("time", ["09:30:00", "23:59:59", None], None),
    "timestamp": ("timestamp NULL", ["2024-03-01 09:30:00", "2024-03-02 00:00:00", None], None),
}


def use_every_method(site):
    fillings = {
        "null_share": {"column": "b", "by": "part"},
        "freshness": {"column": "placed", "by": "part"},
        "functional_dependency": {"columns": "id", "determine": "a", "key": "part"},
        "mahalanobis": {"columns": ["a", "b"], "key": "part"},
        "chi_square": {"columns": "part"},
    }
    keys = {"bounds": [{"max": -1}]}
    site.define(*({"name": n, "template": n, "with": {"table": "t", **f}, **keys} for n, f in fillings.items()))
    site.fit()
    return {run["check"]: run for run in site.runs()}


def create(site, column_type, parts):
    rows = [(number, part, number, number**2, "2024-03-01") for number, part in enumerate(parts)]
    site.warehouse.create("t", f"id integer, part {column_type}, a integer, b integer, placed date", rows)


@pytest.mark.parametrize(("column_type", "parts", "expected"), COLUMNS.values(), ids=COLUMNS)
def test_every_method_gives_results_for_each_value(every_site, column_type, parts, expected):
    create(every_site, column_type, parts)
    runs = use_every_method(every_site)
    assert [(run["error"], run["failed"]) for run in runs.values()] == [(None, 3)] * 4 + [(None, 1)]
    found = [result["dimensions"]["part"] for result in runs["null_share"]["results"]]
    assert found == expected if expected else len(set(found)) == 3
    assert every_site.check("history").stdout.count("part=") == 12


def test_a_column_may_mix_types(site):
    create(site, "blob", [1, 2.5, "x", None])
    site.warehouse.execute("INSERT INTO t VALUES (4, x'00ff', 4, 1, '2024-03-01'), (5, 9e999, 5, 1, '2024-03-01')")
    runs = use_every_method(site)
    assert [run["error"] for run in runs.values()] == [None] * 5
    found = [result["dimensions"]["part"] for result in runs["null_share"]["results"]]
    assert found == [1, 2.5, "AP8=", "Infinity", "x", None]


def test_decimals_that_are_one_float_stay_apart(new_site):
    site, parts = new_site("duckdb"), ["0.10000000000000000001", "0.10000000000000000002"]
    create(site, "decimal(30, 20)", parts)
    site.use("null_share", table="t", column="a", by="part")
    assert [result["dimensions"]["part"] for result in site.results()] == parts


def test_a_parameter_with_a_fraction_is_printed(site):
    site.define(sql_check("given", "SELECT :n AS value", {"max": 3}, parameters={"n": {"type": "number"}}))
    assert site.check("run", "--param", "n=2.5").stdout.startswith("PASS  given n=2.5: 1 of 1")
