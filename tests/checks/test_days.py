from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from scipy.signal import lfilter
from statsmodels.tsa.arima.model import ARIMA

from rulestream.checks.results import Invocation
from tests.checks.support import sql_check

TABLES = ("check_runs", "check_results", "check_residuals", "findings", "definitions")
MODEL = {"until": "2024-03-01", "differences": 1, "ma": [-0.5], "stddev": 10, "residuals": [4]}
START = date(2023, 1, 1)


def run_day(site, day):
    return site.runs("--param", f"day=2024-03-{day:02}")


def days(runs):
    return [int(run["day"][-2:]) for run in runs]


def everything(site):
    return [sorted(site.stored(f"SELECT * FROM {table}"), key=str) for table in (*TABLES, "scores")]


def create_sales(site):
    rows = [(f"2024-03-0{day} 12:00:00", amount) for day, amount in ((1, 100), (2, 110), (4, 90), (5, None))]
    site.warehouse.create("sales", "sold timestamp, amount integer", rows)


def use_forecast(site):
    site.use("forecast", {"fitted": MODEL}, table="sales", daily="sold", column="amount")


def forecasts(site):
    return [value for (value,) in site.stored("SELECT base1 FROM fact_check_result ORDER BY day")]


def test_missed_days_are_caught_up_in_order_and_add_up(site):
    create_sales(site)
    site.use("null_share", table="sales", column="amount", daily="sold")
    assert (days(run_day(site, 2)), days(run_day(site, 5)), days(run_day(site, 1))) == ([2], [3, 4, 5], [1])
    assert site.stored("SELECT sum(good), sum(total) FROM scores WHERE incremental") == [(3, 4)]


@pytest.mark.parametrize("template", ["null_share", "forecast"])
def test_running_a_day_twice_changes_nothing(every_site, template):
    create_sales(every_site)
    keys = {"fitted": MODEL} if template == "forecast" else {}
    every_site.use(template, keys, table="sales", daily="sold", column="amount")
    first, last = run_day(every_site, 3)[-1], run_day(every_site, 5)[-1]
    before = everything(every_site)
    assert (run_day(every_site, 5), run_day(every_site, 3)) == ([last], [first])
    assert everything(every_site) == before
    assert every_site.check("run", "--param", "day=2024-03-05").status == 1


def test_a_day_that_could_not_run_is_still_owed(site):
    create_sales(site)
    site.use("null_share", table="sales", column="amount", daily="sold")
    site.warehouse.execute("ALTER TABLE sales RENAME TO away")
    assert [days(run_day(site, day)) for day in (1, 3)] == [[1], [1]]
    site.warehouse.execute("ALTER TABLE away RENAME TO sales")
    assert days(run_day(site, 4)) == [1, 2, 3, 4]
    assert site.stored("SELECT count(*), count(error) FROM fact_check_run") == [(4, 0)]
    site.warehouse.execute("ALTER TABLE sales RENAME TO away")
    assert run_day(site, 4)[0]["error"]
    assert site.stored("SELECT sum(good), sum(total) FROM scores") == [(3, 3)]


def test_late_rows_count_once_their_day_is_run_again_and_later_forecasts_follow(site):
    create_sales(site)
    use_forecast(site)
    run_day(site, 3)
    site.warehouse.insert("sales", [("2024-03-03 18:00:00", 108)])
    run_day(site, 4)
    assert forecasts(site) == [98, 104, 52]
    assert [(run["day"][-1], run["status"]) for run in run_day(site, 3)] == [("3", "PASS"), ("4", "PASS")]
    assert forecasts(site) == [98, 104, 106]


def test_days_that_the_model_has_seen_are_skipped_and_the_future_is_rejected(site):
    create_sales(site)
    use_forecast(site)
    assert run_day(site, 1)[0]["status"] == "SKIP"
    assert "has not begun" in site.check("run", "--param", "day=2999-01-01").stderr
    assert site.stored("SELECT * FROM check_runs") == []


@pytest.mark.parametrize(("zone", "day"), [("UTC", 1), ("Asia/Tokyo", 2)])
def test_the_day_is_yesterday_in_the_groups_zone(site, zone, day):
    site.define(sql_check("daily", "SELECT 1 AS value, :day AS checked"), timezone=zone)
    [run] = site.checks.run(site.checks.select(), Invocation(now=datetime(2024, 3, 2, 20, tzinfo=UTC)))
    assert run.day == date(2024, 3, day)


def create_series(site, values):
    rows = [(START + timedelta(days=number), "toys", float(value)) for number, value in enumerate(values)]
    site.warehouse.create("sales", "day date, line text, amount real", [*rows, (START, "books", 1e9)])
    site.use("forecast", table="sales", daily="day", column="amount", only="line", equal_to="toys")


@pytest.mark.parametrize("order", [(1, 0, 1), (2, 1, 0), (0, 2, 1)])
def test_forecasts_agree_with_a_kalman_filter(site, order):
    values = lfilter([1, 0.4], [1, -0.5], np.random.default_rng(3).normal(size=220)) + 2
    for _ in range(order[1]):
        values = values.cumsum()
    create_series(site, values)
    model = site.fit("--until", START + timedelta(days=199), "--order", ",".join(map(str, order)))
    runs = site.runs("--param", f"day={START + timedelta(days=219)}")
    steps = np.diff(values, order[1])
    oracle = ARIMA(steps, order=(order[0], 0, order[2])).filter([model["mean"], *model["ar"], *model["ma"], 1])
    residuals = [run["results"][0]["value"] - run["results"][0]["bases"]["forecast"] for run in runs]
    assert residuals == pytest.approx(oracle.resid[-20:], abs=1e-5)


def test_the_fit_recovers_a_known_process(site):
    create_series(site, lfilter([1], [1, -0.6], np.random.default_rng(3).normal(0, 5, size=400)) + 1000)
    model = site.fit()
    assert (model["differences"], model["until"]) == (0, "2024-02-04")
    assert (model["mean"], model["stddev"]) == pytest.approx((1000, 5), abs=1.5)
    echo_of_a_shock = lfilter([1, *model["ma"]], [1, *(-weight for weight in model["ar"])], [1, 0, 0, 0])
    assert echo_of_a_shock == pytest.approx([1, 0.6, 0.36, 0.216], abs=0.15)


def test_a_quiet_weekday_is_expected_and_a_lost_day_is_not(site):
    values = np.tile([0, 100, 110, 105, 108, 130, 160], 12) + np.random.default_rng(3).normal(0, 3, size=84)
    values[-2] = 0
    create_series(site, values)
    assert site.fit("--until", START + timedelta(days=74))["stddev"] < 4
    runs = site.runs("--param", f"day={START + timedelta(days=82)}")
    assert [run["status"] == "FAIL" for run in runs] == [False] * 7 + [True]


@pytest.mark.parametrize(
    ("values", "message"), [(range(10), "10 days, and a model needs 30"), (range(50), "no random variation")]
)
def test_a_series_that_cannot_be_modelled_says_why(site, values, message):
    create_series(site, values)
    assert message in site.check("fit").stderr


@pytest.mark.parametrize("kind", ["postgresql", "duckdb"])
def test_a_day_begins_in_the_groups_zone(new_site, kind):
    site = new_site(kind)
    site.warehouse.create("sales", "sold timestamptz", [["2024-03-01 16:00:00+00"]])
    site.define(
        {"name": "rows", "template": "null_share", "with": {"table": "sales", "column": "sold", "daily": "sold"}},
        {"name": "trend", "template": "forecast", "with": {"table": "sales", "daily": "sold"}, "fitted": MODEL},
        timezone="Asia/Tokyo",
    )
    rows, trend = (run["results"][0] for run in run_day(site, 2))
    assert (rows["bases"]["total"], trend["value"]) == (1, 1)


def test_a_timestamp_without_a_zone_is_in_the_groups(site):
    site.define(sql_check("age", "SELECT '2024-03-02 09:00:00' AS value", method="age"), timezone="Asia/Tokyo")
    [run] = site.checks.run(site.checks.select(), Invocation(now=datetime(2024, 3, 2, 2, tzinfo=UTC)))
    assert run.results[0].value == 2
