import itertools
import json

from prometheus_client import CollectorRegistry

from rulestream.codecs.messages import PlainMessage
from rulestream.engine.engine import Engine
from rulestream.pipeline import field_monitor
from rulestream.pipeline.metrics import PipelineMetrics, RunMetrics
from tests.rules.support import ruleset_of


def test_run_logs_a_field_that_records_lack_and_counts_them_until_the_rules_fit(shop, start):
    shop.publish([{"ID": n, "QTY": -4} for n in range(3)])
    running = start("run", shop.file).wait_until_ready()
    running.wait_for_log("read qty, and the latest records lack it; did you mean QTY?")
    assert running.metric("rulestream_missing_field_records", field="qty") >= 1
    shop.rules.write_text(shop.rules.read_text().replace("qty", "QTY"))
    running.wait_for(lambda: not running.metric("rulestream_missing_field_records", field="qty"), "the reload")


def test_an_optional_field_is_not_missing_but_one_that_goes_is(monkeypatch, caplog):
    monkeypatch.setattr(field_monitor, "monotonic", itertools.count().__next__)
    registry, engine = CollectorRegistry(), Engine(ruleset_of("- {name: a, test: qty > 0 or gift > 0}"))
    monitor = field_monitor.FieldMonitor("p", engine, PipelineMetrics(RunMetrics(registry), "p", False))

    def gaps_after(rows):
        for row in rows:
            monitor.sample("raw", [PlainMessage(json.dumps(row).encode()), PlainMessage(b"{"), PlainMessage(None)])
        samples = (each for family in registry.collect() for each in family.samples if "missing_field" in each.name)
        return {each.labels["field"]: each.value for each in samples}

    assert gaps_after([{"qty": 1, "gift": 1}, *[{"qty": 1}] * 15] * 3) == {}
    assert gaps_after([{"data": {"qty": 1}}] * 30) == {"qty": 30}
    assert [each.message.partition(" read ")[2] for each in caplog.records] == [
        "qty, and the latest records lack it; did you mean data.qty?"
    ]
    assert gaps_after([{"qty": None}]) == {"qty": 0}
