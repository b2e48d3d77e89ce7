import json

import pytest

from rulestream.checks.store import RunFilter, find_runs, points
from rulestream.findings.finding import Finding
from tests.checks.support import sql_check
from tests.support.cluster import unique
from tests.support.waiting import free_port

BOUNDS = {"max": 1, "severity": "WARN"}, {"max": 2}
CHECKS = [
    sql_check("fine", "SELECT 1 AS value", *BOUNDS),
    sql_check("broken", "SELECT value FROM nowhere", *BOUNDS),
    sql_check("odd", "SELECT 2 AS value", *BOUNDS),
    sql_check("wrong", "SELECT 'DE' AS country, 3 AS value", *BOUNDS),
]


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("fine", 0),
        ("fine odd", 3),
        ("odd --allow-warnings", 0),
        ("odd broken --allow-warnings", 2),
        ("odd wrong", 1),
        ("shop", 1),
    ],
)
def test_the_worst_severity_is_the_exit_status(site, arguments, status):
    site.define(*CHECKS)
    assert site.check("run", *arguments.split()).status == status


def test_an_error_is_recorded_the_others_go_on_and_failures_become_findings(every_site):
    every_site.define(*CHECKS)
    runs = every_site.runs()
    assert [run["status"] for run in runs] == ["PASS", "FAIL", "WARN", "FAIL"]
    assert "nowhere" in runs[1]["error"]
    assert every_site.check("history", "--json").lines == runs
    findings = every_site.stored("SELECT name, status, message FROM findings ORDER BY name")
    assert [finding[:2] for finding in findings] == [("broken", "FAIL"), ("odd", "WARN"), ("wrong", "FAIL")]
    assert findings[2][2] == "wrong: 1 of 1 out of bounds; country=DE is 3 and should be at most 2"
    view = "SELECT dimensions, value, high FROM fact_check_result WHERE status = 'FAIL'"
    assert every_site.stored(view) == [('{"country":"DE"}', 3, 1)]
    scores = every_site.stored("SELECT name, good, total FROM scores ORDER BY name")
    assert scores == [("broken", 0, 1), ("fine", 1, 1), ("odd", 0, 1), ("wrong", 0, 1)]


def test_a_database_that_is_down_or_slow_affects_only_its_own_checks(site):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT count(*) AS value FROM n"
    down = f"postgresql://me:hunter2@127.0.0.1:{free_port()}/shop"
    site.configure(
        databases={"shop": site.warehouse.url, "slow": {"url": site.warehouse.url, "timeout": "50ms"}, "down": down}
    )
    site.define(
        CHECKS[2] | {"database": "down"}, sql_check("slow", endless, database="slow"), CHECKS[0], database="shop"
    )
    down, slow, fine = site.runs()
    assert "cannot reach the database down" in down["error"]
    assert "hunter2" not in down["error"]
    assert "time-out" in slow["error"]
    assert fine["status"] == "PASS"


def test_findings_reach_their_topic(site, kafka):
    site.configure(name=(name := unique()), kafka={"bootstrap.servers": kafka.bootstrap})
    site.define(*CHECKS)
    [run] = site.runs("wrong")
    [record] = kafka.read(f"{name}.findings", at_least=1)
    finding = Finding.decode(record.value)
    assert (finding.name, finding.version, finding.details["run"]) == ("wrong", run["version"], run["id"])


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT 1 AS n", "the query gives no column value, only n"),
        ("SELECT '1' AS value", "has to hold numbers"),
        ("SELECT 1 AS value, 2 AS value", "two columns named value"),
        ("SELECT 1 AS value, 1 AS total, 1 AS bad, 1 AS base1", "two base values at most"),
    ],
)
def test_a_query_of_the_wrong_shape_says_so(site, sql, message):
    site.define(sql_check("shape", sql, {"max": 1}))
    assert message in site.runs()[0]["error"]


def test_no_rows_pass_unless_the_check_says_otherwise(site):
    nothing = "SELECT 1 AS value WHERE 1 = 0"
    site.define(sql_check("a", nothing, {"max": 0}), sql_check("b", nothing, {"max": 0}, if_empty="FAIL"))
    assert [run["status"] for run in site.runs()] == ["PASS", "FAIL"]


def test_of_too_many_results_all_are_counted_and_the_worst_are_kept(site, monkeypatch):
    monkeypatch.setattr("rulestream.checks.execution.MAX_RESULTS", 3)
    site.warehouse.create("numbers", "n integer", [[0]] * 9 + [[2], [3]])
    site.define(sql_check("many", "SELECT n AS value FROM numbers", *BOUNDS))
    [run] = site.runs()
    assert (run["passed"], [result["status"] for result in run["results"]]) == (9, ["FAIL", "WARN", "PASS"])


def test_parameters_are_typed_bound_and_may_have_worked_out_defaults(every_site):
    every_site.warehouse.create("orders", "note text, day date, net decimal(5, 2)", [("' OR ''='", "2024-03-01", 2.5)])
    sql = "SELECT count(*) AS value FROM orders WHERE note = :note AND day < :before AND net > :net"
    parameters = {"note": {"type": "text"}, "before": {"type": "date", "default": "today() - days(7)"}}
    every_site.define(sql_check("found", sql, parameters=parameters | {"net": {"type": "number", "default": 2.25}}))
    note = "--param", "note=' OR ''='"
    calls = note, ("--param", "note=x' OR ''='"), (*note, "--param", "before=2024-03-01"), (*note, "--param", "net=3")
    assert [every_site.results(*call)[0]["value"] for call in calls] == [1, 0, 0, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "recent needs the parameter since"),
        ("--param since=01/02/2024", "is not a date, such as 2024-03-01"),
        ("--param sinse=2024-03-01", "did you mean since?"),
        ("--param since", "--param since=VALUE"),
        ("recnet", "there is no check or group recnet; did you mean recent?"),
    ],
)
def test_a_wrong_call_is_rejected_and_not_recorded(site, arguments, message):
    site.define(sql_check("recent", "SELECT 1 AS value, :since AS since", parameters={"since": {"type": "date"}}))
    done = site.check("run", *arguments.split())
    assert (done.status, site.stored("SELECT * FROM check_runs")) == (2, [])
    assert message in done.stderr


def test_a_folder_without_checks_is_not_a_success(site):
    assert "there are no checks in" in site.check("run").stderr


def test_each_result_points_to_the_version_that_made_it(site):
    for limit in (5, 0, 5):
        site.define(sql_check("one", "SELECT 1 AS value", {"max": limit}))
        site.runs()
    stored = site.stored("SELECT content FROM fact_check_result JOIN definitions ON id = definition_id ORDER BY run_id")
    assert [json.loads(content)["bounds"][0]["max"] for (content,) in stored] == [5, 0, 5]
    assert len(site.stored("SELECT * FROM definitions")) == 2


def test_an_incremental_check_scores_each_slice_once(site):
    site.warehouse.create("facts", "batch integer, product integer", [(1, 7), (1, None), (2, 7)])
    sql = "SELECT 0 AS value, count(*) AS total, count(*) - count(product) AS bad FROM facts WHERE batch = :batch"
    site.define(sql_check("known", sql, parameters={"batch": {"type": "number"}}, incremental=True))
    for batch in (1, 2, 1):
        site.runs("--param", f"batch={batch}")
    assert site.stored("SELECT sum(good), sum(total) FROM scores WHERE incremental") == [(2, 3)]


def test_history_is_filtered_paged_and_charted(every_site):
    sql = "SELECT 'DE' AS country, :n + 0 AS value UNION ALL SELECT 'FR', 0"
    every_site.define(sql_check("share", sql, *BOUNDS, parameters={"n": {"type": "number"}}), CHECKS[0])
    ids = [every_site.runs("--param", f"n={n}")[0]["id"] for n in (1, 2, 3)]
    with every_site.mart.reading() as connection:
        assert [run.id for run in find_runs(connection, RunFilter(checks=["share"], before=ids[2], limit=1))] == [
            ids[1]
        ]
        assert [run.id for run in find_runs(connection, RunFilter(group="shop", status="FAIL"))] == [ids[2]]
        line = [point.result for point in points(connection, "share", {"country": "DE"})]
    assert [(result.value, result.deciding_limit.max) for result in line] == [(1, 1), (2, 1), (3, 2)]
    every_site.define(CHECKS[0])
    assert len(every_site.check("history", "share", "--json").lines) == 3


def test_the_list_shows_schedules_and_last_results(site):
    site.define(*CHECKS[:2], schedule="30 6 * * 1-5", timezone="Europe/Berlin")
    site.runs("broken")
    title, fine, broken = site.check("list").stdout.splitlines()
    assert title.startswith("shop (shop.yaml): At 06:30 on Monday through Friday (Europe/Berlin), next at ")
    assert (fine.split(maxsplit=3)[3], broken.split()[3]) == ("not run yet", "ERROR")
    assert [line["last_status"] for line in site.check("list", "--json").lines] == [None, "ERROR"]
    assert "  hours   number       default 24  The greatest age" in site.check("list", "--templates").stdout
