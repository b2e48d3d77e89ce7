"""The shipped templates on the AdventureWorks sample, against figures that were worked out without them."""

import csv
from collections import Counter

import pytest

PUBLISHED_MODEL = {
    "until": "2006-12-31",
    "differences": 1,
    "ma": [-1.0012, 0.0626],
    "stddev": 7951.597,
    "residuals": [-1767.2243, -6641.8783],
}


@pytest.fixture(params=["postgresql", "sqlite"])
def site(request, new_site):
    return new_site(request.param)


@pytest.fixture
def sample(test_data):
    def rows(name):
        with (test_data / "adventureworks" / f"{name}.csv").open(encoding="utf-8") as file:
            return list(csv.reader(file))[1:]

    return rows


@pytest.fixture
def revenue(site, sample):
    with_sales = [(day, float(amount)) for day, amount in sample("daily_revenue") if float(amount)]
    site.warehouse.create("sales", "day date, revenue decimal(12, 4)", with_sales)
    return {"table": "sales", "daily": "day", "column": "revenue"}


def test_null_shares_keys_and_the_changed_translation(site, sample):
    customers = sample("customers")
    rows = [(int(key), code, land, None if null == "1" else "M", *texts) for key, code, land, null, *texts in customers]
    columns = "id integer, code text, country text, middle_name text, english text, spanish text"
    site.warehouse.create("customers", columns, rows)

    site.use("null_share", {"bounds": [{"max": 50}]}, table="customers", column="middle_name", by="country")
    shares = {result["dimensions"]["country"]: round(result["value"]) for result in site.results()}
    assert shares == {"AU": 42, "CA": 42, "DE": 42, "FR": 42, "GB": 43, "US": 42}

    site.use("pattern", table="customers", column="code", pattern="AW[0-9]{8}")
    assert site.results()[0]["bases"] == {"total": 18484, "bad": 0}

    site.warehouse.execute("UPDATE customers SET spanish = 'Otro' WHERE id = 11015")
    site.use("functional_dependency", table="customers", columns="english", determine="spanish")
    rows_by_conflicts = Counter()
    for result in site.results():
        rows_by_conflicts[result["value"]] += result["bases"]["total"]
    assert rows_by_conflicts == {5063: 1, 1: 5063, 0: 13420}

    site.use("functional_dependency", table="customers", columns="english", determine="spanish", key="id")
    [run] = site.runs()
    conflicts = {result["dimensions"]["id"]: result["value"] for result in run["results"] if result["value"]}
    assert (conflicts.pop(11015), Counter(conflicts.values()), run["passed"]) == (5063, {1: 5063}, 13420)


def test_mahalanobis_distances(every_site, sample):
    site = every_site
    days = [(day, int(clothing), int(accessories)) for day, clothing, accessories in sample("daily_items")]
    site.warehouse.create("items", "day date, clothing integer, accessories integer", days)
    filling = {"table": "items", "columns": ["clothing", "accessories"], "key": "day"}
    site.use("mahalanobis", {"bounds": [{"max": 9}]}, **filling)
    site.fit()
    results = site.results()
    by_point = {tuple(result["bases"].values()): round(result["value"], 3) for result in results}
    assert (by_point[40, 153], by_point[12, 118]) == (4.789, 9.446)
    over = [result["dimensions"]["day"] for result in results if result["status"] == "FAIL"]
    assert over == ["2007-12-07", "2008-03-24", "2008-05-17", "2008-06-14"]
    expected = {day: float(distance) for day, _, _, distance in sample("expected_mahalanobis")}
    assert {result["dimensions"]["day"]: result["value"] for result in results} == pytest.approx(expected, abs=1e-7)


def test_chi_square_of_the_age_groups(every_site, sample):
    site = every_site

    def show(column):
        site.warehouse.execute("DELETE FROM ages")
        site.warehouse.insert("ages", [(row[0], int(row[column])) for row in sample("age_groups")])
        return site

    site.warehouse.create("ages", "age_group text, customers integer")
    site.use("chi_square", table="ages", columns="age_group", count="customers")
    show(1).fit()
    results = [show(column).results()[0] for column in (1, 2, 3, 4)]
    outcomes = [(round(result["value"], 3), result["status"]) for result in results]
    assert outcomes == [(0, "PASS"), (0.066, "PASS"), (2.333, "PASS"), (15.418, "FAIL")]
    assert {round(result["limits"][0]["max"], 3) for result in results} == {14.067}


def test_the_fit_finds_the_published_order_and_coefficients(site, revenue):
    site.use("forecast", **revenue)
    model = site.fit("--until", "2006-12-31")
    assert (model["ar"], model["differences"], model["mean"]) == ([], 1, 0)
    assert model["ma"] == pytest.approx(PUBLISHED_MODEL["ma"], abs=0.0005)
    assert model["stddev"] == pytest.approx(7951.597, abs=0.5)
    assert model["residuals"] == pytest.approx(PUBLISHED_MODEL["residuals"], abs=2)
    [first] = site.results("--param", "day=2007-01-01")
    assert first["bases"]["forecast"] == pytest.approx(17851.07, abs=2)


def test_forecasts_with_the_published_coefficients(site, revenue, sample):
    site.use("forecast", {"fitted": PUBLISHED_MODEL}, **revenue)
    runs = site.runs("--param", "day=2007-03-01") + site.runs("--param", "day=2008-07-31")
    statuses = Counter(run["status"] for run in runs)
    assert (len(runs), statuses["WARN"] + statuses["FAIL"], statuses["FAIL"]) == (578, 83, 48)
    expected = sample("expected_forecasts")
    assert [run["day"] for run in runs] == [row[0] for row in expected]
    residuals = [residual for (residual,) in site.stored("SELECT residual FROM check_residuals ORDER BY day")]
    assert residuals == pytest.approx([float(row[3]) for row in expected], abs=0.001)
