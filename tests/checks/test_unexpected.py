"""An unexpected exception is the error of one check or one event, and the rest go on."""

import pytest

from rulestream.checks import execution
from rulestream.checks.scheduler import run_scheduler
from rulestream.engine.reader import RecordReader
from rulestream.runtime.service import Service
from rulestream.settings.file import SettingsFile
from tests.checks.support import sql_check
from tests.checks.test_scheduler import Scheduler, at
from tests.engine.support import envelope
from tests.support.cluster import unique

CHECKS = [sql_check(name, f"SELECT '{name}' AS part, 1 AS value", {"max": 1}) for name in ("cursed", "fine")]
SECRET = "4111 1111"


@pytest.fixture
def curse(monkeypatch):
    """Makes a function raise for arguments that mention `cursed`."""

    def apply(owner, name):
        def cursed(*arguments):
            if any("cursed" in str(getattr(each, "name", each)) for each in arguments):
                raise KeyError(SECRET)
            return original(*arguments)

        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, cursed)

    return apply


@pytest.mark.parametrize(
    ("step", "is_stored"), [("apply_bounds", True), ("CheckQuery", True), ("store_run", False), ("fitted_for", False)]
)
def test_the_command_reports_it_and_runs_the_next_check(site, curse, caplog, step, is_stored):
    site.define(*CHECKS)
    curse(execution, step)
    done = site.check("run", "--json")
    cursed, fine = done.lines
    assert (done.status, cursed["status"], fine["status"]) == (2, "FAIL", "PASS")
    assert cursed["error"].startswith("unexpected KeyError at checks/execution.py:")
    assert (cursed["id"] is not None) == is_stored
    assert "cursed: unexpected KeyError" in caplog.text
    assert SECRET not in caplog.text + done.stdout


def test_a_schedule_goes_on_to_the_next_check_and_the_next_time(site, curse):
    site.define(*CHECKS, schedule="@hourly")
    curse(execution, "apply_bounds")
    scheduler = Scheduler(site, at(1, 0))
    for hour in (1, 2):
        scheduler.reach(at(1, hour))
    runs = site.stored("SELECT check_name, status FROM check_runs ORDER BY id")
    assert runs == [("cursed", "FAIL"), ("fine", "PASS")] * 2


def test_a_fit_that_crashes_leaves_the_next_to_be_fitted(site):
    queries = {"huge": "SELECT 'a' AS part, 1e308 AS value UNION ALL SELECT 'a', 1e308", "fine": "SELECT 1 AS value"}
    site.define(*(sql_check(name, sql, method="chi_square") for name, sql in queries.items()))
    done = site.check("fit")
    assert (done.status, [line["check"] for line in done.lines]) == (2, ["fine"])
    assert done.stderr.startswith("cannot fit huge: ")


def test_a_date_that_overflows_in_a_bound_is_that_checks_error(site):
    bound = {"max": 0, "when": "date(valid_to) + days(30) > today()"}
    site.define(sql_check("far", "SELECT '9999-12-31' AS valid_to, 1 AS value", bound), CHECKS[1])
    far, fine = site.runs()
    assert ("in `date(valid_to) + days(30) > today()`" in far["error"], fine["status"]) == (True, "PASS")


def test_no_event_stops_the_scheduler(site, kafka, curse):
    name, topic = unique(), kafka.create_topic()
    site.configure(name=name, kafka={"bootstrap.servers": kafka.bootstrap})
    site.define(CHECKS[1], event={"topic": topic, "when": "date(day) + days(30) > date('2024-01-01')"})
    curse(RecordReader, "read")
    unavailable, of_mongodb = envelope({"day": "__debezium_unavailable_value"}), envelope('{"day": 1}')
    kafka.publish(topic, [{"day": "9999-12-31"}, unavailable, of_mongodb, {"day": "cursed"}, {"day": "2024-03-01"}])
    run_scheduler(SettingsFile(site.settings), Service("check"), until_idle=0.2)
    *errors, last = [run["error"] for run in site.check("history", "--json").lines]
    assert [error.partition(" cannot be used")[0] for error in errors] == [f"the event {topic}/0/{n}" for n in range(4)]
    assert (last, kafka.lag(f"{name}.check.shop", topic)) == (None, 0)
