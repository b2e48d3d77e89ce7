import json
import re
import socket
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from rulestream.runtime import health
from tests.support.cluster import Record
from tests.support.command import rulestream
from tests.support.shop import RULES, orders

ALTERNATIVES = """\
      - name: size
        until_pass:
          - {name: small, test: qty < 5}
          - {name: large}
"""


def test_metrics_count_what_was_committed_and_logs_hold_no_values(shop, start):
    shop.rules.write_text(RULES + ALTERNATIVES)
    shop.publish([*orders(1000), Record(None, "key-1"), Record(b'{"card": "4111111111111111"', "private-key")])
    running = start("run", shop.file).wait_until_ready()
    running.wait_for(lambda: running.metric("rulestream_dead_letters_total", pipeline="orders") == 1, "the count")
    by_status = {
        status: running.metric("rulestream_records_total", status=status) for status in ("PASS", "FAIL", "SKIP")
    }
    assert by_status == {"PASS": 900, "FAIL": 100, "SKIP": 1}
    assert running.metric("rulestream_results_total", ruleset="orders", rule="quantity", status="FAIL") == 100
    assert running.metric("rulestream_results_total", rule="size", status="PASS") == 1000
    assert running.metric("rulestream_results_total", rule="size/small") == 0
    assert running.metric("rulestream_unruled_records_total") == 0
    assert running.metric("rulestream_batch_seconds_count") > 0
    assert running.metric("rulestream_end_to_end_seconds_sum") > 0
    assert (running.get("/healthz").status_code, running.get("/elsewhere").status_code) == (200, 404)

    served = {family.name for family in text_string_to_metric_families(running.get("/metrics").text)}
    manual = (Path(__file__).parents[2] / "docs/operations.md").read_text()
    documented = {name.removesuffix("_total") for name in re.findall(r"^\| `(rulestream_\w+)`", manual, re.MULTILINE)}
    assert {name for name in served if name.startswith("rulestream")} | {"rulestream_worker_restarts"} == documented

    assert running.stop() == 0
    assert all({"time", "level", "message"} <= json.loads(line).keys() for line in running.log.splitlines())
    assert "4111111111111111" not in running.log
    assert "private-key" not in running.log


def test_a_loop_that_stops_running_is_unhealthy(monkeypatch):
    parts = health.Health()
    parts.report("orders", None)
    parts.heartbeat("orders")
    assert parts.problems() == health.HealthProblems()
    monkeypatch.setattr(health, "STUCK_AFTER_SECONDS", -1)
    assert list(parts.problems().stuck) == list(parts.problems().unready) == ["orders"]


def test_a_port_that_is_taken_is_named_with_the_fix(shop):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        shop.settings["http"] = {"port": taken.getsockname()[1]}
        done = rulestream("run", shop.file)
        assert done.returncode == 2
        assert f"127.0.0.1:{taken.getsockname()[1]}" in done.stderr
        assert "http.port" in done.stderr
        shop.settings["http"]["ports"] = {"run": 0}
        shop.run()
