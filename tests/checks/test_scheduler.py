import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest
import trustme

from rulestream.checks.scheduler import CronLoop, JobRunner, run_scheduler
from rulestream.errors import SetupError
from rulestream.findings.outbox import Outbox
from rulestream.kafka.clients import embedded_broker
from rulestream.runtime.service import Service
from rulestream.settings.file import SettingsFile
from tests.checks.support import sql_check
from tests.support.cluster import unique
from tests.support.command import write_yaml
from tests.support.waiting import wait_until

ONE = sql_check("one", "SELECT 1 AS value", {"max": 0})


def at(day, hour, minute=0):
    return datetime(2024, 3, day, hour, minute, tzinfo=UTC)


class Scheduler:
    """The clock's loop, at times that the test chooses."""

    def __init__(self, site, now):
        service, self.now = Service("check"), now
        service.signals.stop()  # so that it does not sleep between iterations
        self.jobs = JobRunner(site.checks, Outbox.of(SettingsFile(site.settings), site.mart), service)
        self._loop = CronLoop(self.jobs, service.signals, lambda: self.now)
        self.reach(now)

    def reach(self, now):
        self.now = now
        wait_until(lambda: self._loop.run_once() and self._loop.is_idle(0), "the runs to end")


def occasions(site):
    return [occasion for (occasion,) in site.stored("SELECT occasion FROM check_runs ORDER BY id")]


def test_a_group_runs_when_due_and_once_for_all_that_a_restart_missed(site):
    site.define(ONE, schedule="0 6 * * *", timezone="Europe/Berlin")
    scheduler = Scheduler(site, at(1, 12))
    scheduler.reach(at(2, 4, 59))
    assert occasions(site) == []
    for now in (at(2, 5), at(2, 5, 1)):
        scheduler.reach(now)
    Scheduler(site, at(2, 9))
    Scheduler(site, at(9, 9))
    assert occasions(site) == ["shop at 2024-03-02T05:00:00Z", "shop at 2024-03-09T05:00:00Z"]


def test_two_schedulers_record_a_time_once(every_site):
    every_site.define(ONE, schedule="@hourly")
    schedulers = [Scheduler(every_site, at(1, 0, 30)) for _ in range(2)]
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda scheduler: scheduler.reach(at(1, 1)), schedulers))
    assert (len(occasions(every_site)), len(every_site.stored("SELECT * FROM findings"))) == (1, 1)


@pytest.mark.parametrize(("month", "day", "due"), [(3, 31, "01:00"), (10, 27, "00:30")])
def test_a_time_that_the_clocks_skip_or_repeat_is_due_once(site, month, day, due):
    site.define(ONE, schedule="30 2 * * *", timezone="Europe/Berlin")
    group, midnight = site.checks.library().groups["shop"], datetime(2024, month, day, tzinfo=UTC)
    first = group.latest_due(midnight, midnight.replace(hour=1, minute=10))
    assert f"{first:%H:%M}" == due
    assert group.latest_due(first, midnight.replace(hour=12)) is None


def test_changed_files_are_followed_and_invalid_ones_are_not(site, monkeypatch, caplog):
    monkeypatch.setattr("rulestream.checks.scheduler._RELOAD_SECONDS", 0)
    site.define(ONE, schedule="@hourly")
    scheduler = Scheduler(site, at(1, 0))
    site.define(ONE | {"name": "two"}, schedule="@hourly")
    scheduler.reach(at(1, 1))
    site.define(ONE | {"name": "three"}, schedule="never")
    scheduler.reach(at(1, 2))
    assert site.stored("SELECT check_name FROM check_runs") == [("two",), ("two",)]
    assert caplog.text.count("this is not a cron schedule") == 1


def test_the_command_runs_a_schedule_serves_metrics_and_stops(site, start):
    site.configure(name="shop", http={"port": 0})
    site.define(ONE, schedule="* * * * * *")
    scheduler = start("check", "schedule", site.settings).wait_until_ready()
    scheduler.wait_for(lambda: scheduler.metric("rulestream_check_runs_total", check="one", status="FAIL"))
    assert scheduler.stop() == 0
    assert set(site.stored("SELECT cause FROM check_runs")) == {("schedule",)}


def test_an_event_needs_kafka(site):
    site.define(ONE, event={"topic": "loads"})
    with pytest.raises(SetupError, match="needs the section kafka"):
        run_scheduler(SettingsFile(site.settings), Service("check"))


@contextmanager
def scheduling(site):
    service = Service("check")
    thread = threading.Thread(target=run_scheduler, args=(SettingsFile(site.settings), service))
    thread.start()
    try:
        yield
    finally:
        service.signals.stop()
        thread.join()


def test_events_run_a_group_with_their_parameters_once_and_bad_ones_are_recorded(site, kafka):
    name, topic = unique(), unique()
    kafka.create_topic(topic, partitions=1)
    site.configure(name=name, kafka={"bootstrap.servers": kafka.bootstrap})
    check = sql_check("batch", "SELECT :batch AS value", {"max": 7}, parameters={"batch": {"type": "number"}})
    site.define(check, event={"topic": topic, "when": "job == 'orders'", "parameters": {"batch": "load.id"}})
    ours = {"job": "orders"}
    kafka.publish(topic, [ours | {"load": {"id": 7}}, {"job": "other"}, b"{", ours, ours | {"load": {"id": 8}}])
    with scheduling(site):
        wait_until(lambda: kafka.lag(f"{name}.check.shop", topic) == 0, "the events to be committed")
    kafka.publish(topic, [ours | {"load": {"id": 1}}])
    run_scheduler(SettingsFile(site.settings), Service("check"), until_idle=0.2)
    runs = site.check("history", "--json").lines
    assert [run["parameters"].get("batch") for run in runs] == [7, None, None, 8, 1]
    assert f"the event {topic}/0/2 cannot be used" in runs[1]["error"]
    assert "null is not a number" in runs[2]["error"]
    assert len(kafka.read(f"{name}.findings", at_least=3)) == 3


def test_the_registrys_certificate_is_found_beside_settings_named_by_a_relative_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("conf").mkdir()
    trustme.CA().cert_pem.write_to_path("conf/ca.pem")
    with embedded_broker() as broker:
        registry = {"url": f"https://{broker}", "ca_file": "ca.pem"}
        write_yaml(
            Path("conf/settings.yaml"), {"name": "n", "kafka": {"bootstrap.servers": broker}, "registry": registry}
        )
        run_scheduler(SettingsFile(Path("conf/settings.yaml")), Service("check"), until_idle=0)
