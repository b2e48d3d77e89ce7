import pytest

from tests.checks.support import sql_check


def statuses(site, rows, *bounds):
    site.warehouse.create("shares", "country text, day text, share real", rows)
    site.define(
        sql_check("shares", "SELECT rowid AS n, country, day, share AS value, 10 AS total FROM shares", *bounds)
    )
    return [result["status"] for result in sorted(site.results(), key=lambda result: result["dimensions"]["n"])]


def test_the_worst_broken_bound_decides_and_limits_themselves_pass(site):
    rows = [("DE", None, share) for share in (0.1, 0.3, 0.31, 5, 5.1, 0, None)]
    bounds = {"max": 0.3, "severity": "warn"}, {"min": 0.1, "max": "total / 2"}
    assert statuses(site, rows, *bounds) == ["PASS", "PASS", "WARN", "WARN", "FAIL", "FAIL", "FAIL"]


def test_one_country_has_a_looser_limit(site):
    rows = [("DE", None, 60), ("DE", None, 71), ("FR", None, 60), (None, None, 60)]
    bounds = {"max": 70, "when": "country == 'DE'"}, {"max": 50, "when": "otherwise"}
    assert statuses(site, rows, *bounds) == ["PASS", "FAIL", "FAIL", "FAIL"]


def test_zero_on_sundays(site):
    rows = [("DE", day, revenue) for day in ("2024-03-03", "2024-03-04") for revenue in (0, 500)]
    bounds = {"max": 0, "when": "weekday(date(day)) == 7"}, {"min": 100, "when": "otherwise"}
    assert statuses(site, rows, *bounds) == ["PASS", "FAIL", "FAIL", "PASS"]


def test_a_row_that_no_bound_applies_to_is_skipped_not_passed(site):
    assert statuses(site, [("FR", None, 99)], {"max": 1, "when": "country == 'DE'"}) == ["SKIP"]


@pytest.mark.parametrize(
    ("bound", "message"),
    [
        ({"max": 1, "when": "contry == 'DE'"}, "there is no contry; did you mean country?"),
        ({"max": 1, "when": "country > 3"}, "in `country > 3`"),
        ({"max": 1, "when": "country"}, "true or false is needed"),
        ({"max": "country"}, 'a limit has to be a number, not "DE"'),
    ],
)
def test_a_bound_that_cannot_be_worked_out_is_an_error_not_a_pass(site, bound, message):
    site.define(sql_check("shares", "SELECT 'DE' AS country, 0 AS value", bound))
    [run] = site.runs()
    assert run["status"] == "FAIL"
    assert message in run["error"]


def test_nan_is_within_no_bound(new_site):
    site = new_site("duckdb")
    site.define(sql_check("ratio", "SELECT 'nan'::double AS value, 'inf'::double AS kind", {"min": 0}))
    assert [(result["value"], result["status"]) for result in site.results()] == [(None, "FAIL")]
