"""What another process can learn about a pipeline."""

import os
import signal
from datetime import timedelta

from rulestream.kafka.clients import embedded_broker
from rulestream.kafka.cluster import Cluster
from rulestream.pipeline import status
from rulestream.rules.loader import load_ruleset
from rulestream.settings.file import SettingsFile
from tests.support import cluster
from tests.support.shop import RULES, Shop, orders
from tests.support.waiting import wait_until
from tests.tools.support import call


def watcher(shop):
    """Gives a function that waits for a status that meets a condition."""
    kafka = Cluster(SettingsFile(shop.file).settings)

    def until(condition):
        return wait_until(
            lambda: next(filter(condition, status.read_status(kafka)), None), lambda: str(status.read_status(kafka))
        )

    return until


def test_it_follows_workers_through_a_rollback_a_rejected_reload_a_pause_and_a_death(shop, start, monkeypatch):
    shop.pipeline["breaker"] = {"window": 2, "share": 0.5}
    shop.publish(orders(30), partitions=2)
    until = watcher(shop)
    assert until(lambda found: found.state == "stopped").lag == 30
    running = start("run", shop.file, "--workers", 2)
    until(lambda found: (found.state, found.lag, [len(w.partitions) for w in found.workers]) == ("running", 0, [1, 1]))

    for text in (RULES.replace("qty > 0", "qty > 1"), RULES):
        shop.rules.write_text(text)
        in_use = {"orders": {load_ruleset(shop.rules).version}}
        until(lambda found, in_use=in_use: found.versions == in_use)
    shop.rules.write_text(RULES.replace("qty > 0", "qty >"))
    rejected = until(lambda found: found.rejected_reload)
    assert ("orders.yaml:8" in rejected.rejected_reload, rejected.versions) == (True, in_use)
    shop.rules.write_text(RULES)
    until(lambda found: not found.rejected_reload)

    shop.publish([cluster.Record(b"{", partition=0)] * 3)
    paused = until(lambda found: found.state == "paused")
    assert ("would be dead letters" in paused.reason, paused.lag > 0) == (True, True)

    monkeypatch.setattr(status, "_SILENT_AFTER", timedelta(seconds=4))
    os.killpg(running.process.pid, signal.SIGKILL)
    assert "has stopped reporting" in until(lambda found: found.state == "stopped").reason


def test_it_says_why_a_pipeline_has_stopped(shop):
    shop.publish(orders(3))
    shop.run()
    assert watcher(shop)(lambda found: found.state == "stopped").reason is None
    shop.kafka.recreate_topic(shop.raw)
    shop.run(status=2)
    assert "was deleted and recreated" in watcher(shop)(lambda found: found.state == "stopped").reason


def test_status_and_redrive_work_on_the_embedded_broker(tmp_path, start):
    with embedded_broker() as address:
        shop = Shop(cluster.Cluster(address), tmp_path)
        shop.settings |= {"guarantee": "at_least_once", "create_topics": False}
        shop.pipeline["quarantine"] = f"{shop.name}.held"
        shop.kafka.publish(shop.raw, orders(20))
        start("run", shop.file)
        watcher(shop)(lambda found: (found.state, found.lag) == ("running", 0))
        shop.rules.write_text(RULES.replace("qty > 0", "qty >= 0"))
        assert call("redrive", shop.file)[1].endswith("orders: 2 written\n")
        assert len(shop.outputs()) == 20
