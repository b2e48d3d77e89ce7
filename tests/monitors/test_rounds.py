from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from sqlalchemy import insert, update

from rulestream.errors import SetupError
from rulestream.mart import tables
from rulestream.mart.definitions import store_definition
from rulestream.mart.findings import recent_findings
from rulestream.monitors import rounds
from rulestream.monitors.series import SeriesOrigin, SeriesReading
from rulestream.monitors.settings import MonitorsSettings, monitors_settings
from rulestream.monitors.store import MonitorCheckpoint
from rulestream.settings.file import SettingsFile
from tests.mart.feed import rows
from tests.monitors.support import CountHistory


def test_it_starts_from_history_without_reporting_it_and_reports_an_incident_once(mart):
    history = CountHistory(mart).add(6, records=0).add(40)
    assert history.judge() == history.add().judge() == []

    [finding] = history.add(records=500).judge()
    assert (finding.kind, finding.name, finding.status) == ("anomaly", "orders", "FAIL")
    assert finding.message == "records in orders: 500 in 5 minutes, where 694 to 1,414 was expected at this time"
    assert history.judge() == history.add(records=500).judge() == history.add(20, records=500).judge() == []
    assert [each.id for each in mart.read(recent_findings)] == [finding.id]
    assert rows(mart, "SELECT COUNT(*) FROM findings WHERE send_after IS NOT NULL") == [(1,)]


def test_a_share_that_triples_and_a_rule_that_never_failed_make_one_finding(sqlite):
    history = CountHistory(sqlite, records=5000)
    history.judge()
    [finding] = history.add(records=5000, quantity=0.06, price=0.01).judge()
    assert finding.message.startswith("2 series left their usual course: violations of sales/price in orders: 1% (50")
    assert finding.details["anomalies"][1]["series"] == "failures/orders/sales/quantity"


def test_series_that_follow_join_the_finding_and_other_news_gets_its_own(sqlite):
    history = CountHistory(sqlite, ("a", "b", "c"))
    history.judge()
    [finding] = history.add(records=0, only="ab").judge()
    assert (finding.name, finding.details["count"]) == ("several", 2)
    assert history.add(records=0).judge() == []
    assert rows(sqlite, "SELECT finding_id, COUNT(*) FROM monitor_anomalies GROUP BY 1") == [(finding.id, 3)]
    [other] = history.add(price=0.5, only="c").judge()
    assert other.message.startswith("violations of sales/price in c")


def test_what_happened_during_a_stop_is_reported_and_ignored_series_are_not(sqlite):
    history = CountHistory(sqlite)
    history.judge()
    history.add(3, records=3000).add(50).add(2, price=0.2).add(50).add(2, quantity=0.2)
    assert [each.status for each in history.judge(ignore=["failures/*/quantity"])] == ["WARN", "FAIL"]


def test_a_round_that_another_process_has_overtaken_is_dropped(sqlite, monkeypatch):
    history, judgement = CountHistory(sqlite), rounds.Judgement
    history.judge()
    history.add(records=0)

    def overtaken(*arguments):
        monkeypatch.undo()
        assert len(history.add(records=0).judge()) == 1
        return judgement(*arguments)

    monkeypatch.setattr(rounds, "Judgement", overtaken)
    assert history.judge() == history.judge() == []
    assert rows(sqlite, "SELECT COUNT(DISTINCT time) FROM monitor_anomalies") == [(1,)]


def test_old_points_are_removed_and_a_later_format_is_refused(sqlite, monkeypatch):
    monkeypatch.setattr("rulestream.monitors.store.POINTS_KEPT", 10)
    history = CountHistory(sqlite)
    history.judge()
    assert rows(sqlite, "SELECT COUNT(*) FROM monitor_points GROUP BY series_id") == [(10,)] * 3
    with sqlite.writing() as connection:
        connection.execute(update(tables.monitor_checkpoints).values(format=2))
    with pytest.raises(SetupError, match="have format 2, and this release reads 1"):
        history.judge()


def test_detectors_that_were_stored_in_format_1_carry_on(sqlite):
    stored, then = Path(__file__).with_name("detectors-format-1.json").read_text(), datetime(2024, 1, 3, 2, tzinfo=UTC)
    with sqlite.writing() as connection:
        times = {"judged": then, "saved": then}
        add_row(connection, tables.monitor_checkpoints, kind="pipeline", format=1, detectors=stored, **times)
        detectors = MonitorCheckpoint.load(connection, SeriesOrigin("pipeline", "")).detectors
    for (series, detector), time in zip(detectors.items(), (then, datetime(2024, 3, 1, tzinfo=UTC)), strict=True):
        expected = SeriesReading(series, time, 500).feed(detector).anomaly.expected
        assert 500 < expected.low < 1000 < expected.high < 1500


def add_row(connection, table, **values):
    """Fills the other required columns with blanks."""
    blanks = {"SafeText": "", "JsonText": {}, "Boolean": False}
    required = [each for each in table.c if not each.nullable and each.name != "id"]
    row = {each.name: blanks.get(type(each.type).__name__, 0) for each in required} | values
    return connection.execute(insert(table).values(row)).inserted_primary_key[0]


def test_checks_and_watched_statistics_are_followed(mart):
    now = datetime.now(UTC)

    def add_day(connection, ago, value):
        time, definition = now - timedelta(days=ago), store_definition(connection, "check", "any", "1", {})
        shared = {"definition_id": definition, "started": time}
        run = add_row(connection, tables.check_runs, check_name="rows", finished=time, day=time.date(), **shared)
        add_row(connection, tables.check_results, run_id=run, dimensions={"country": "DE"}, value=value)
        window = add_row(
            connection, tables.profile_windows, name="feed", number=-ago, ended=time, stored=time, **shared
        )
        for field, checks in (("total", [{"statistic": "mean"}]), ("id", [])):
            add_row(connection, tables.profile_statistics, window_id=window, field=field, mean=value, checks=checks)

    with mart.writing() as connection:
        add_row(connection, tables.profile_watches, name="feed")
        for ago in range(40, 1, -1):
            add_day(connection, ago, 100 + ago % 3)
    assert rounds.run_round(mart, MonitorsSettings(), {}, now) == []
    with mart.writing() as connection:
        add_day(connection, 1, 50)
    findings = rounds.run_round(mart, MonitorsSettings(), {}, now)
    found = [each["series"] for finding in findings for each in finding.details["anomalies"]]
    assert sorted(found) == ["check/rows/country=DE", "mean/feed/total"]
    assert findings[0].message.startswith("the check rows for country=DE: the value is 50, where ")
    assert rounds.run_round(mart, MonitorsSettings(), {}, now) == []


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ("{ignore: [orders]}", "starts with one of volume"),
        ("{delay: 2d}", "at most 1d"),
        ("{timezone: Mars}", "name a time zone"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, section, message):
    (path := tmp_path / "settings.yaml").write_text(f"monitors: {section}")
    with pytest.raises(SetupError, match=message):
        monitors_settings(SettingsFile(path))
