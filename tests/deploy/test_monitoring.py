import json
import re
from unittest.mock import MagicMock

import pytest
from ruamel.yaml import YAML

from rulestream.alerts.sender import AlertMetrics
from rulestream.checks.scheduler import JobRunner
from rulestream.mart.load.loader import LoaderMetrics
from rulestream.pipeline.metrics import RunMetrics
from rulestream.profiles.watch.watcher import WatchMetrics
from rulestream.runtime.service import Service
from rulestream.runtime.workers import Supervisor
from tests.support.command import write_yaml

SUFFIXES = {"counter": ["_total"], "histogram": ["_bucket", "_count", "_sum"], "gauge": [""]}


@pytest.fixture(scope="module")
def alerts(root):
    [group] = YAML(typ="safe").load(root / "deploy/prometheus/alerts.yml")["groups"]
    return {rule["alert"]: rule["expr"] for rule in group["rules"]}


@pytest.fixture(scope="module")
def queries(root):
    panels = json.loads((root / "deploy/grafana/dashboard.json").read_text())["panels"]
    return [target["expr"] for panel in panels for target in panel.get("targets", ())]


def served_metrics():
    service = Service("every")
    for register in (RunMetrics, AlertMetrics.register, LoaderMetrics, WatchMetrics):
        register(service.metrics)
    JobRunner(MagicMock(), None, service)
    families = [*service.metrics.collect(), *Supervisor("run", None, 2).collect()]
    return {family.name + suffix for family in families for suffix in SUFFIXES[family.type]}


def test_every_metric_that_an_alert_or_a_panel_names_is_served(alerts, queries):
    named = set(re.findall(r"rulestream_\w+", " ".join([*alerts.values(), *queries])))
    assert len(named) > 15
    assert named - served_metrics() == set()


def test_every_alert_fires_when_it_should_and_only_then(tool, root, alerts):
    cases = YAML(typ="safe").load(root / "deploy/prometheus/alerts.test.yml")["tests"]
    assert {each["alertname"] for case in cases for each in case["alert_rule_test"]} == alerts.keys()
    tool("promtool", "test", "rules", "deploy/prometheus/alerts.test.yml")


def test_prometheus_accepts_its_settings_and_every_query_of_the_dashboard(tool, queries, tmp_path):
    tool("promtool", "check", "config", "deploy/prometheus/prometheus.yml")
    rules = [{"record": f"q{n}", "expr": each.replace("$__rate_interval", "1m")} for n, each in enumerate(queries)]
    tool("promtool", "check", "rules", write_yaml(tmp_path / "panels.yml", {"groups": [{"name": "p", "rules": rules}]}))
