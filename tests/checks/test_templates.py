from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pytest
from scipy.spatial.distance import mahalanobis
from scipy.stats import chi2_contingency

from rulestream.checks.loader import shipped_templates

ORDERS = [
    (1, "DE", 10, "A1", "2024-03-01 00:00:00"),
    (1, "DE", 10, "A1x", "2024-03-01 23:59:59"),
    (1, "FR", 11, None, "2024-03-02 00:00:00"),
    (2, "FR", None, "xA1", "2024-03-02 08:00:00"),
    (None, "FR", 12, "B", "2024-03-02 09:00:00"),
    (None, "FR", 12, "A1\n", "2024-03-02 10:00:00"),
]


def create_orders(site):
    site.warehouse.create("orders", "id integer, country text, customer integer, code text, placed timestamp", ORDERS)


def values(site, *arguments):
    return {tuple(result["dimensions"].values()): result["value"] for result in site.results(*arguments)}


def test_templates_that_count_rows(every_site):
    site = every_site
    create_orders(site)
    site.warehouse.create("customers", "land text, number integer", [("DE", 10), ("DE", 10), ("DE", 11)])

    site.use("null_share", table="orders", column="id", by="country")
    assert values(site) == {("DE",): 0, ("FR",): 50}
    site.use("null_share", table="orders", column="id", daily="placed")
    assert site.results("--param", "day=2024-03-01")[0]["bases"] == {"total": 2, "bad": 0}
    assert site.results("--param", "day=2024-02-01")[0]["status"] == "PASS"

    site.use("pattern", table="orders", column="code", pattern=r"A\d|B")
    assert site.results()[0]["bases"] == {"total": 5, "bad": 3}

    site.use("uniqueness", table="orders", columns="id")
    assert values(site) == {(): 2}
    site.use("uniqueness", table="orders", columns=["id", "customer"], by="country")
    assert values(site) == {("DE",): 1, ("FR",): 0}

    keys = {"columns": ["country", "customer"], "parent_columns": ["land", "number"]}
    site.use("foreign_key", table="orders", parent="customers", **keys)
    assert site.results()[0]["bases"] == {"total": 5, "bad": 3}
    site.use(
        "foreign_key", table="orders", columns="customer", parent="customers", parent_columns="number", by="customer"
    )
    assert values(site) == {(10,): 0, (11,): 0, (12,): 2}

    site.use("functional_dependency", table="orders", columns="id", determine="country")
    assert values(site) == {(1, "DE"): 1, (1, "FR"): 2, (2, "FR"): 0}


def test_a_pattern_minds_case_and_line_breaks(every_site):
    every_site.warehouse.create("codes", "code varchar(9)", [["Ü1"], ["ü1"], ["Ü1\n"], ["x\nÜ1"], ["Ü1 "]])
    every_site.use("pattern", table="codes", column="code", pattern=r"[A-ZÜ]\d")
    assert every_site.results()[0]["bases"] == {"total": 5, "bad": 4}


@pytest.mark.parametrize(("only", "equal_to"), [("country", "FR"), ("customer", "12")])
def test_a_forecast_can_keep_to_some_rows(every_site, only, equal_to):
    create_orders(every_site)
    model = {"until": "2024-03-01", "differences": 0, "stddev": 1}
    every_site.use("forecast", {"fitted": model}, table="orders", daily="placed", only=only, equal_to=equal_to)
    assert every_site.results("--param", "day=2024-03-02")[0]["value"] == {"country": 4, "customer": 2}[only]


def test_freshness_is_the_age_of_the_latest_row_and_an_empty_table_is_not_fresh(every_site):
    every_site.warehouse.create("loads", "source text, at_time timestamp")
    every_site.use("freshness", table="loads", column="at_time")
    assert [(result["value"], result["status"]) for result in every_site.results()] == [(None, "FAIL")]
    now = datetime.now(UTC).replace(tzinfo=None)
    ages = [("erp", 30), ("erp", 3), ("web", 7)]
    every_site.warehouse.insert("loads", [(source, now - timedelta(hours=hours)) for source, hours in ages])
    every_site.use("freshness", table="loads", column="at_time", by="source", hours=6)
    outcomes = [(result["dimensions"], round(result["value"]), result["status"]) for result in every_site.results()]
    assert outcomes == [({"source": "web"}, 7, "FAIL"), ({"source": "erp"}, 3, "PASS")]


def test_mahalanobis_takes_any_number_of_columns_and_rows(site, monkeypatch):
    monkeypatch.setattr("rulestream.checks.methods.mahalanobis._BATCH", 7)
    points = np.random.default_rng(1).normal(size=(40, 3)) @ [[1, 2e6, 0], [0, 1e6, 3], [0, 0, 1]] + [1e6, 0, 5]
    rows = [(number, *map(float, point)) for number, point in enumerate(points)]
    site.warehouse.create("points", "id integer, a real, b real, c real", [*rows, (40, None, 1, 1)])
    site.use("mahalanobis", table="points", columns=["a", "b", "c"], key="id")
    site.fit()
    inverse = np.linalg.inv(np.cov(points.T))
    expected = {(number,): mahalanobis(point, points.mean(axis=0), inverse) ** 2 for number, point in enumerate(points)}
    assert values(site) == pytest.approx(expected)
    assert site.results()[0]["limits"][0]["max"] == pytest.approx(11.345, abs=0.001)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "0 rows, too few"),
        ([(n, 2 * n) for n in range(9)], "follows from the others"),
        ([(n, 0.1) for n in range(9)], "never varies"),
    ],
)
def test_a_covariance_that_cannot_be_inverted_is_rejected(site, rows, message):
    site.warehouse.create("points", "a real, b real", rows)
    site.use("mahalanobis", table="points", columns=["a", "b"], key="a")
    done = site.check("fit")
    assert done.status == 2
    assert message in done.stderr


def test_chi_square_sees_categories_that_come_and_go(site):
    site.warehouse.create("orders", "channel text", [["web"]] * 30 + [["shop"]] * 20 + [[None]] * 5)
    site.use("chi_square", table="orders", columns="channel")
    site.fit()
    site.warehouse.execute("UPDATE orders SET channel = 'null' WHERE channel IS NULL")
    [result] = site.results()
    assert result["value"] == pytest.approx(chi2_contingency([[30, 20, 5, 0], [30, 20, 0, 5]]).statistic)
    assert (result["bases"], result["status"]) == ({"rows": 55, "degrees": 3}, "FAIL")


def test_a_model_is_needed_is_kept_unless_named_and_belongs_to_what_was_measured(site):
    create_orders(site)
    site.use("chi_square", table="orders", columns="country")
    assert "run `rulestream check fit`" in site.runs()[0]["error"]
    assert site.fit() == {"counts": {'"DE"': 2, '"FR"': 4}}
    first = site.runs()[0]["version"]
    site.warehouse.execute("DELETE FROM orders WHERE country = 'DE'")
    assert site.check("fit").stdout == ""
    assert site.fit("chi_square") == {"counts": {'"FR"': 4}}
    assert site.runs()[0]["version"] != first
    site.use("chi_square", {"bounds": [{"max": 1}]}, table="orders", columns="country")
    assert site.runs()[0]["error"] is None
    site.use("chi_square", table="orders", columns="code")
    assert "has no model" in site.runs()[0]["error"]


def test_one_entry_covers_many_columns(site):
    create_orders(site)
    site.use("null_share", {"for_each": {"column": ["country", "code"]}}, table="orders")
    statuses = {run["check"]: run["status"] for run in site.runs("null_share")}
    assert statuses == {"null_share.country": "PASS", "null_share.code": "FAIL"}
    assert len(site.runs("*.code")) == 1


def test_a_users_template_brings_bounds_and_parameters_to_other_files(site):
    create_orders(site)
    site.write(
        """
        templates:
          enough:
            takes: {table: {kind: table}, column: {kind: column}, least: {kind: number, default: 3}}
            parameters: {wanted: {type: text, default: DE}}
            sql: SELECT count(*) AS value FROM {{ table }} WHERE {{ column }} = :wanted
            bounds: [{min: least, severity: WARN}]
        """,
        "templates.yaml",
    )
    site.use("enough", table="orders", column="country")
    assert [run["status"] for run in site.runs() + site.runs("--param", "wanted=FR")] == ["WARN", "PASS"]


def test_names_are_quoted_and_values_are_bound(every_site):
    odd = 'a"; DROP TABLE t; -- :x {{ 7 }} 5%'
    every_site.warehouse.create('"order"', '"{}" text, value integer'.format(odd.replace('"', '""')), [("it's", 4)])
    every_site.use("pattern", table="order", column=odd, pattern="it's|'; DROP TABLE t; -- :x {{ 7 }}", by="value")
    [result] = every_site.results()
    assert (result["dimensions"], result["bases"]) == ({"value_": 4}, {"total": 1, "bad": 0})


@pytest.mark.parametrize(
    ("template", "slot"),
    [
        (each, slot)
        for each in shipped_templates().values()
        for slot in each.model.takes
        if each.model.takes[slot].is_name
    ],
    ids=lambda part: getattr(part, "name", part),
)
def test_no_slot_for_a_name_lets_sql_in(site, template, slot):
    site.warehouse.create("t", "a, b")
    fitting = {"table": "t", "column": "a", "columns": "a", "pattern": "x", "text": "x", "number": "0.5"}
    filling = {name: fitting[each.kind] for name, each in template.model.takes.items()}
    site.use(template.name, **filling | {slot: "(SELECT 1)"})
    done = site.check("list", "--verify")
    assert done.status == 2
    assert "has no table (SELECT 1)" in done.stderr or "has no column (SELECT 1)" in done.stderr


def test_the_catalogue_checks_existence_and_type(every_site):
    create_orders(every_site)
    every_site.write("""\
        checks:
          - {name: a, template: null_share, with: {table: order, column: id}}
          - {name: b, template: uniqueness, with: {table: orders, columns: [id, contry]}}
          - {name: c, template: freshness, with: {table: orders, column: id}}
          - {name: d, template: foreign_key, with: {table: orders, columns: id, parent: orders, parent_columns: code}}
        """)
    errors = every_site.check("list", "--verify").stderr.replace("INTEGER(11)", "INTEGER")
    assert "shop.yaml:2:51: the database shop has no table order; did you mean orders?" in errors
    assert "shop.yaml:3:73: orders has no column contry; did you mean country?" in errors
    assert "shop.yaml:4:66: id is INTEGER; a time column is needed" in errors
    assert "and cannot be compared with id, INTEGER" in errors
    assert "shop.yaml:3: orders has no column contry" in every_site.runs("b")[0]["error"]


@pytest.mark.parametrize("by", [{}, {"by": "source"}])
def test_a_time_in_the_future_does_not_make_a_table_fresh(every_site, by):
    now = datetime.now(UTC).replace(tzinfo=None)
    times = [now - timedelta(hours=100), now + timedelta(hours=6), now.replace(year=9996)]
    every_site.warehouse.create("loads", "source text, at_time timestamp", [("erp", each) for each in times])
    every_site.use("freshness", table="loads", column="at_time", **by)
    assert [(round(result["value"]), result["status"]) for result in every_site.results()] == [(100, "FAIL")]


OFFSET_TIMES = [
    ("2024-03-01T23:30:00-05:00",),
    ("2024-03-01T10:00:00Z",),
    ("2024-03-01T00:30:00+02:00",),
    ("2024-02-29T23:30:00-01:00",),
    ("2024-03-01",),
    ("2024-03-02 01:00:00+09:00",),
]


@pytest.mark.parametrize(("zone", "total"), [("UTC", 4), ("America/New_York", 4), ("Asia/Tokyo", 4), ("Etc/GMT+1", 3)])
def test_sqlite_days_go_by_the_instant_and_not_by_the_text(site, zone, total):
    site.warehouse.create("orders", "placed timestamp", OFFSET_TIMES)
    filling = {"table": "orders", "column": "placed", "daily": "placed"}
    site.define({"name": "n", "template": "null_share", "with": filling}, timezone=zone)
    [result] = site.results("--param", "day=2024-03-01")
    assert result["bases"]["total"] == total


def test_sqlites_latest_time_is_the_latest_instant(site):
    now = datetime.now(UTC)
    times = [
        (now - timedelta(hours=hours)).astimezone(timezone(timedelta(hours=east))) for hours, east in [(9, 12), (2, -8)]
    ]
    site.warehouse.create("loads", "at_time timestamp", [(each.isoformat(),) for each in times])
    site.use("freshness", table="loads", column="at_time")
    assert round(site.results()[0]["value"]) == 2
