from datetime import UTC, datetime, timedelta

from rulestream.findings.finding import Finding
from rulestream.kafka.cluster import Cluster
from rulestream.mart.findings import recent_findings
from rulestream.mart.grains import floor
from rulestream.mart.load.service import load_mart
from rulestream.monitors.series import PERIOD, PERIOD_SECONDS
from rulestream.monitors.service import MonitorLoop
from rulestream.monitors.settings import MonitorsSettings
from rulestream.runtime.service import Service
from rulestream.settings.file import SettingsFile
from tests.mart.feed import rows
from tests.monitors.support import CountHistory
from tests.support.cluster import Record
from tests.support.command import rulestream
from tests.support.shop import Shop


def test_a_stalled_pipeline_or_loader_is_no_drop_but_a_silent_source_is(kafka, tmp_path, sqlite):
    shop, start = Shop(kafka, tmp_path), floor(datetime.now(UTC), PERIOD_SECONDS) - 4 * PERIOD
    shop.settings |= {"mart": {"url": "sqlite:///quality.db"}, "monitors": {}}
    CountHistory(sqlite, end=start, records=100).judge()
    shop.publish([Record({"qty": 1}, timestamp=int(start.timestamp() * 1000))] * 100, partitions=2)
    file = SettingsFile(shop.file)
    loop = MonitorLoop(file, MonitorsSettings(), Service("mart"), Cluster(file.settings), sqlite)
    loop.clock = lambda: start + PERIOD + timedelta(minutes=1)

    def latest_volume():
        loop.step(patience=timedelta())
        volumes = "monitor_points JOIN monitor_series ON id = series_id WHERE kind = 'volume'"
        return rows(sqlite, f"SELECT value, COUNT(*) OVER () FROM {volumes} ORDER BY time DESC")[0]

    value, points = latest_volume()
    assert value == 100
    shop.run()
    assert latest_volume() == (100, points)
    load_mart(file, Service("mart"), until_idle=0.1)
    assert latest_volume() == (100, points + 1)
    assert sqlite.read(recent_findings) == []

    done = rulestream("mart", "load", shop.file, "--until-idle", 0.1)
    assert done.returncode == 0, done.stderr
    [sent] = kafka.read(f"{shop.name}.findings", 1)
    assert Finding.decode(sent.value).message.startswith("records in orders: 0 in 5 minutes, where ")
