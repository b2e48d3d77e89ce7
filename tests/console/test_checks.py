import pytest

from tests.console.site import CHECKS, Site, field, words
from tests.mart.support import mart_url  # noqa: F401

EDIT = "/edit/checks/nightly.yaml"
NEW = {"action": "create", "name": "mine", "file": "sales/own", "with.table": "customers", "with.column": "phone"}


def test_a_group_is_run_now_and_its_history_charted_with_its_bounds(site):
    editor = site.serve().client("editor")
    assert "At 05:30 every day (UTC); next due" in words(editor.get("/checks"))
    runs = editor.get(editor.submit("/checks/run", group="nightly").headers["location"])
    assert "FAIL phones nightly 1 of 2 out of bounds console" in words(runs)
    chart = editor.get("/checks/history/phones", params={"dimension": '{"country": "DE"}'}).text
    assert all(mark in chart for mark in ('<circle class="pass"', '<path class="edge warn"', '<path class="edge fail"'))
    assert "phones: 1 of 2 out of bounds" in words(editor.get("/findings"))


def test_a_run_takes_parameters_and_a_model_is_fitted(site):
    site.checks.write_text(
        "checks:\n"
        "  - {name: mix, template: chi_square, with: {table: customers, columns: country}}\n"
        "  - {name: given, sql: 'SELECT :n AS value', parameters: {n: {type: number}}, bounds: [{max: 5}]}\n"
    )
    editor = site.serve().client("editor")
    assert editor.submit("/checks/run", check="given", **{"parameter.n": "x"}).status_code == 422
    editor.submit("/checks/run", check="given", **{"parameter.n": "7"})
    editor.submit("/checks/fit", check="mix")
    editor.submit("/checks/run", check="mix")
    runs = editor.get("/api/v1/checks/runs").json()
    assert [(run["check"], run["status"], run["error"]) for run in runs] == [
        ("mix", "PASS", None),
        ("given", "FAIL", None),
    ]


def test_a_check_from_a_template_starts_a_file_with_its_author_recorded(site):
    editor = site.serve().client("editor", "maria")
    assert editor.submit("/checks/new/null_share", **NEW).status_code == 303
    assert "template: null_share" in (site.checks.parent / "sales/own.yaml").read_text()
    assert "Add the check mine in the file Revision 1 by maria" in words(editor.get("/history/checks/sales/own.yaml"))
    assert "defined at" in words(editor.submit("/checks/new/null_share", **NEW))


@pytest.mark.parametrize("slot", ["table", "column", "by"])
def test_a_slot_takes_only_names_from_the_catalogue(site, slot):
    answer = site.serve().client("editor").submit("/checks/new/null_share", **NEW | {f"with.{slot}": "(SELECT 1)"})
    assert (answer.status_code, "has no" in words(answer)) == (422, True)
    assert not (site.checks.parent / "sales").exists()


def test_a_value_in_a_slot_is_bound_and_never_becomes_sql(site):
    editor = site.serve().client("editor")
    editor.submit("/checks/new/pattern", **NEW | {"with.pattern": "555|' OR 1=1 --"})
    editor.submit("/checks/run", check="mine")
    assert editor.get("/api/v1/checks/runs/1").json()["results"][0]["bases"] == {"total": 2, "bad": 1}


@pytest.mark.parametrize(
    "draft",
    [
        CHECKS.replace("count(*)", "max(id)"),
        CHECKS + "  - {name: x, sql: SELECT 1 AS value, bounds: []}\n",
        CHECKS + "templates: {own: {sql: SELECT 1 AS value}}\n",
        CHECKS + "event: {topic: payroll}\n",
        CHECKS.replace("{max: 50}", "{max: \"len(hmac('a', 'PATH'))\"}"),
    ],
    ids=["changed SQL", "new SQL", "template", "event", "environment"],
)
def test_only_an_administrator_may_save(site, draft):
    rejected = site.serve().client("editor").edit(EDIT, draft)
    assert (rejected.status_code, site.checks.read_text()) == (422, CHECKS)
    assert "only an administrator may" in words(rejected).lower()
    assert site.client("administrator").edit(EDIT, draft).status_code == 303


def test_an_editor_changes_bounds_and_schedules_but_cannot_roll_sql_back_in(site):
    editor, administrator = site.serve().client("editor"), site.client("administrator")
    assert editor.edit(EDIT, CHECKS.replace("min: 1", "min: 2").replace("30 5", "0 7")).status_code == 303
    assert "At 07:00 every day" in words(editor.get("/checks"))
    administrator.edit(EDIT, CHECKS.replace("count(*)", "max(id)"))
    assert "administrator may write" in words(editor.submit("/history/checks/nightly.yaml", revision=1))


def test_the_database_checks_a_query_as_it_is_edited(site):
    answer = site.serve().client("administrator").edit(EDIT, CHECKS.replace("FROM customers", "FROM clients"), "lint")
    assert "Line 8 no such table: clients" in words(answer)


def test_invalid_files_hide_neither_the_runs_nor_the_way_to_fix_them(site):
    site.serve().run_checks()
    site.checks.write_text("checks: [")
    assert EDIT in site.client("editor").get("/checks").text
    assert "1 of 2 out of bounds" in words(site.client("viewer").get("/checks/history/phones"))


def test_every_page_shows_a_check_grouped_by_a_fraction(site):
    site.checks.write_text("checks: [{name: rates, sql: 'SELECT 0.19 AS rate, 3 AS value', bounds: [{max: 0}]}]")
    editor = site.serve().client("editor")
    run = editor.submit("/checks/run", check="rates").headers["location"]
    assert "rate=0.19" in words(editor.get(run))
    assert "rate=0.19 is 3" in words(editor.get("/findings"))
    assert '"0.19","3.0"' in editor.get("/checks/runs/1/results.csv").text
    assert '<circle class="fail"' in editor.get("/checks/history/rates", params={"dimension": '{"rate": 0.19}'}).text


def test_a_run_shows_enough_digits_and_a_form_sent_twice_is_one_run(site):
    site.checks.write_text("checks: [{name: near, sql: 'SELECT 99.99996 AS value', bounds: [{min: 100}]}]")
    editor = site.serve().client("editor")
    first, second = (field(editor.get(page), "nonce") for page in ("/checks/history/near", "/checks"))
    runs = [
        editor.submit("/checks/run", check="near", nonce=each).headers["location"] for each in (first, first, second)
    ]
    assert runs == ["/checks/runs/1", "/checks/runs/1", "/checks/runs/2"]
    assert "FAIL 99.99996 at least 100" in words(editor.get(runs[0]))
    assert "is 99.99996 and should be at least 100" in words(editor.get("/findings"))


def test_a_daily_check_has_the_status_of_its_latest_day(tmp_path, mart_url):  # noqa: F811
    with Site(tmp_path, mart_url) as site:
        sql = "SELECT :day < '2024-03-02' AS value"
        site.checks.write_text(f'checks: [{{name: daily, sql: "{sql}", bounds: [{{max: 0}}]}}]')
        viewer = site.serve().client("viewer")
        runs = [run for day in (2, 1) for run in site.run_checks(parameters={"day": f"2024-03-0{day}"})]
        assert [run.status for run in runs] == ["PASS", "FAIL"]
        assert "daily PASS 1 of 1 within bounds for 2024-03-02" in words(viewer.get("/checks"))
        assert "daily PASS for 2024-03-02" in words(viewer.get("/checks/history/daily"))


def test_a_run_that_cannot_start_says_why_on_its_form(site):
    site.shop("CREATE TABLE sales (sold date)")
    site.checks.write_text(
        "checks:\n"
        "  - {name: given, sql: 'SELECT :n AS value', parameters: {n: {type: number}}, bounds: [{max: 5}]}\n"
        "  - {name: trend, template: forecast, with: {table: sales, daily: sold},\n"
        "     fitted: {until: 2024-03-01, differences: 1, ma: [-0.5], stddev: 10, residuals: [4]}}\n"
    )
    editor = site.serve().client("editor")
    for form in ({"check": "given"}, {"group": "nightly"}):
        answer = editor.submit("/checks/run", **form)
        assert (answer.status_code, "--param" in answer.text, 'action="/checks/run"' in answer.text) == (
            422,
            False,
            True,
        )
        assert "given needs the parameter n" in words(answer)
    answer = editor.submit("/checks/run", check="trend", **{"parameter.day": "1.3.24"})
    assert (field(answer, "parameter.day"), "is not a date" in words(answer)) == ("1.3.24", True)
    answer = editor.submit("/checks/run", check="trend", **{"parameter.day": "2024-02-01"})
    assert "trend was not run: a day that the model was fitted on" in words(editor.get(answer.headers["location"]))


def test_a_new_check_keeps_its_verdict_and_a_rejected_one_its_answers(site):
    editor = site.serve().client("editor")
    for answers, problem in (
        ({"max": "1,000"}, "At most: 1,000 is not a number"),
        ({"min": "5", "max": "1"}, "At least (5) is above At most (1)"),
        ({"with.column": ""}, "Column is needed; choose one"),
    ):
        rejected = editor.submit("/checks/new/null_share", **NEW | answers)
        assert (rejected.status_code, field(rejected, "name"), problem in words(rejected)) == (422, "mine", True)
    assert editor.submit("/checks/new/null_share", **NEW, severity="WARN").status_code == 303
    assert [run.status for run in site.run_checks("mine")] == ["WARN"]
