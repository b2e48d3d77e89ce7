"""The service as a process, behind `run`, with real Kafka, SMTP and HTTP."""

import re
from itertools import pairwise

import pytest
from standardwebhooks import Webhook

from rulestream.kafka.clients import embedded_broker
from tests.alerts.support import RULES, SECRET, email_to, finding
from tests.engine.support import publish, record
from tests.support.cluster import Cluster, Record
from tests.support.command import rulestream
from tests.support.receiver import Receiver
from tests.support.shop import Shop

GOOD, FAILED = {"qty": 1}, {"qty": 0}


def alerting(shop, *routes, **channels):
    shop.settings["alerts"] = {"channels": channels, "routes": list(routes)}
    return shop.file


def hook(receiver):
    return {"type": "webhook", "url": receiver.url, "secret": SECRET}


def total(receiver):
    return sum(alert["count"] for alert in receiver.alerts)


def events(receiver):
    return [alert["event"] for alert in receiver.alerts]


def lag(shop, pair, topic=None):
    return shop.kafka.lag(f"{shop.name}.alert.{pair}", topic or shop.good)


def show(shop, status, count=1, producer=None):
    """Writes outputs as `run` would, with no results listed."""
    labels = {"pipeline": "orders", "status": status, "source": f"{shop.raw}/0/0"}
    headers = [(f"rulestream.{name}", text) for name, text in labels.items()]
    if not shop.kafka.partitions(shop.good):
        shop.kafka.create_topic(shop.good)
    if producer:
        producer.produce(shop.good, b"{}", headers=headers)
        producer.flush(60)
    else:
        shop.kafka.publish(shop.good, [Record(b"{}", headers=headers)] * count)


@pytest.fixture
def shop(kafka, tmp_path):
    shop = Shop(kafka, tmp_path)
    shop.rules.write_text(RULES)
    return shop


def test_a_violation_a_dead_letter_and_a_finding_arrive_by_both_channels(shop, start, receiver, mail_server):
    shop.pipeline |= {"input": f"^{shop.name}.ra.$", "output": "ok.{topic}", "quarantine": "held.{topic}"}
    route = {"name": "failures", "status": ["FAIL"], "to": ["mail", "hook"], "digest": "5m"}
    service = start("alert", alerting(shop, route, mail=email_to(mail_server), hook=hook(receiver)))
    shop.publish([GOOD, Record(FAILED, "order-2"), GOOD, b"not JSON"])
    shop.run()
    shop.kafka.publish(shop.kafka.create_topic(f"{shop.name}.findings"), [finding().encode()] * 2)
    service.wait_for(lambda: service.metric("rulestream_alert_messages_total") == 6)
    service.wait_until_ready()
    assert service.stop() == 0

    payloads = [Webhook(SECRET).verify(call.body, call.headers)["data"] for call in receiver.calls]
    titles = ["Dead letter in orders", "FAIL check ledger", "FAIL quantity in orders"]
    assert sorted(alert["title"] for alert in payloads) == titles
    assert sorted(mail.subject.partition("] ")[2] for mail in mail_server.mails) == titles
    [[example]] = [alert["examples"] for alert in payloads if alert["kind"] == "result"]
    assert (example["key"], example["source"]) == ("order-2", f"{shop.raw}/0/1")
    assert example["description"] == "An order is for at least one piece."


def test_100_000_violations_are_two_messages_a_channel_whose_counts_add_up(shop, receiver, mail_server):
    shop.pipeline["results"] = "violations"
    shop.publish([b'{"qty":0}'] * 100_000, partitions=3)
    shop.run()
    route = {"name": "failures", "to": ["mail", "hook"], "digest": "1h"}
    file = alerting(shop, route, mail=email_to(mail_server), hook=hook(receiver))
    assert rulestream("alert", file, "--until-idle", 1).returncode == 0
    assert [alert["count"] for alert in receiver.alerts] == [1, 99_999]
    assert [re.sub(".*orders", "", mail.subject) for mail in mail_server.mails] == ["", ": 99,999 more"]
    assert lag(shop, "failures.hook") == lag(shop, "failures.mail") == 0


def test_every_violation_is_reported_through_outages_and_a_kill(shop, start, receiver):
    shop.settings["kafka"]["session.timeout.ms"] = 6000
    shop.publish([FAILED, GOOD] * 100, partitions=2)
    shop.run()
    with Receiver() as healthy:
        route = {"name": "failures", "to": ["flaky", "healthy"], "digest": "1h"}
        file = alerting(shop, route, flaky=hook(receiver), healthy=hook(healthy))
        receiver.stop()
        service = start("alert", file)
        service.wait_for(lambda: healthy.alerts and service.logged("cannot reach"), "one channel to go on alone")
        assert "failures.flaky" in service.get("/readyz").json()["troubles"]
        assert service.get("/healthz").status_code == 200

        receiver.script += [(429, {"Retry-After": "2"}, ""), 500]
        receiver.start()
        service.wait_for(lambda: receiver.alerts, "the first alert")
        assert [call.status for call in receiver.calls] == [429, 500, 200]
        assert next(later.time - earlier.time for earlier, later in pairwise(receiver.calls)) >= 2
        assert len({call.headers["webhook-id"] for call in receiver.calls}) == 1
        service.wait_until_ready().kill()
        assert (total(receiver), total(healthy)) == (1, 1)

        assert rulestream("alert", file, "--until-idle", 0.5).returncode == 0
        assert 100 <= total(receiver) <= 101
        assert 100 <= total(healthy) <= 101


def test_sigterm_sends_the_pending_digest_of_committed_records_only(shop, start, receiver):
    producer = shop.kafka.producer(transactional_id=shop.name)
    producer.init_transactions(60)
    producer.begin_transaction()
    show(shop, "FAIL", producer=producer)
    producer.abort_transaction(60)
    show(shop, "FAIL", 5)
    service = start("alert", alerting(shop, {"name": "failures", "to": "hook"}, hook=hook(receiver)))
    service.wait_for(lambda: service.metric("rulestream_alert_lag") == 4, "the position to stop at the digest")
    service.wait_until_ready()
    receiver.script.append(503)
    assert service.stop() == 0
    assert [alert["count"] for alert in receiver.alerts] == [1, 4]
    assert lag(shop, "failures.hook") == 0


def test_a_workflow_gets_each_record_and_a_rejected_call_is_kept(shop, start, receiver):
    shop.publish([{"qty": 1, "n": n} for n in range(30)] + [FAILED])
    shop.run()
    receiver.script += [200, (422, {}, "no such customer")]
    route = {"name": "ship", "to": "hook", "status": "PASS", "when": "n >= 10", "digest": "none"}
    service = start("alert", alerting(shop, route, hook=hook(receiver)))
    service.wait_for(lambda: service.metric("rulestream_alert_messages_total") == 19)
    assert [call.json["data"]["record"]["n"] for call in receiver.calls] == list(range(10, 30))
    assert service.metric("rulestream_alert_undelivered_total", route="ship", channel="hook") == 1
    [letter] = [each.json for each in shop.kafka.read(f"{shop.name}.undelivered")]
    assert (letter["channel"], letter["alert"]) == ("hook", receiver.calls[1].json["data"])
    assert letter["error"].endswith("answered 422: no such customer")


def test_records_wait_while_the_registry_is_down(shop, start, receiver, registry):
    shop.settings["registry"] = {"url": registry.url}
    shop.rules.write_text("{ruleset: r, stages: [{name: s, rules: [{name: quantity, test: qty > 0}]}]}")
    shop.publish([FAILED, publish(registry, record({"qty": "int"}), FAILED), FAILED])
    shop.run()
    registry.is_down = True
    service = start("alert", alerting(shop, {"name": "each", "to": "hook", "digest": "none"}, hook=hook(receiver)))
    service.wait_for(lambda: receiver.alerts and service.logged("schema registry"))
    registry.is_down = False
    service.wait_for(lambda: total(receiver) >= 3)
    assert [alert["examples"][0]["source"] for alert in receiver.alerts] == [f"{shop.raw}/0/{n}" for n in range(3)]


def test_a_wrong_login_ends_until_idle_and_loses_nothing(shop, receiver):
    show(shop, "FAIL", 3)
    receiver.status = 401
    file = alerting(shop, {"name": "failures", "to": "hook"}, hook=hook(receiver))
    done = rulestream("alert", file, "--until-idle", 0.1)
    assert done.returncode == 2
    assert "answered 401; check the channel's url and credentials" in done.stderr
    assert lag(shop, "failures.hook") == 3


def test_a_breach_and_a_no_data_alert_are_ended_by_the_next_process(shop, start, receiver):
    routes = [
        {"name": "surge", "to": "hook", "threshold": {"count": 3, "window": "1h"}},
        {"name": "silence", "to": "hook", "quiet": "0.3s"},
    ]
    show(shop, "FAIL", 3)
    service = start("alert", alerting(shop, *routes, hook=hook(receiver)))
    service.wait_for(lambda: len(receiver.alerts) == 2)
    assert service.stop() == 0
    assert sorted(events(receiver)) == ["quiet", "threshold"]

    routes[0]["threshold"]["window"], routes[1]["quiet"] = "0.3s", "1h"
    show(shop, "PASS")
    service = start("alert", alerting(shop, *routes, hook=hook(receiver)))
    service.wait_for(lambda: len(receiver.alerts) == 4)
    assert sorted(events(receiver)[2:]) == ["resolved", "resumed"]
    assert len({alert["incident"] for alert in receiver.alerts}) == 2


def test_it_works_on_the_embedded_broker(tmp_path, start, receiver):
    with embedded_broker() as address:
        shop = Shop(Cluster(address), tmp_path)
        shop.settings |= {"guarantee": "at_least_once", "create_topics": False}
        shop.kafka.publish(shop.raw, [FAILED])
        file = alerting(shop, {"name": "failures", "to": "hook", "quiet": "1h", "status": "FAIL"}, hook=hook(receiver))
        start("run", file)
        service = start("alert", file)
        service.wait_for(lambda: receiver.alerts)
        assert service.stop() == 0
    assert [(alert["rule"], alert["examples"][0]["value"]) for alert in receiver.alerts] == [("quantity", "0")]


def test_alerts_wait_for_a_routing_key_that_works_and_the_service_is_not_ready(shop, start, receiver):
    receiver.status = (400, {}, "Invalid routing key")
    show(shop, "FAIL")
    pager = {"type": "pagerduty", "url": receiver.url, "routing_key": "k" * 32}
    service = start("alert", alerting(shop, {"name": "failures", "to": "pager"}, pager=pager))
    service.wait_for(lambda: service.logged("Invalid routing key"))
    assert "routing_key" in service.get("/readyz").json()["troubles"]["failures.pager"]
    receiver.status = 202
    service.wait_until_ready()
    assert (receiver.calls[-1].status, shop.kafka.read(f"{shop.name}.undelivered")) == (202, [])


def test_a_route_neither_repeats_after_its_group_is_deleted_nor_misses_a_recreated_output(shop, receiver):
    def alert(status):
        done = rulestream("alert", file, "--until-idle", 0.1)
        assert done.returncode == status, done.stderr
        return done.stderr

    file = alerting(shop, {"name": "failures", "to": "hook"}, hook=hook(receiver))
    show(shop, "FAIL", 3)
    alert(status=0)
    shop.kafka.delete_group(f"{shop.name}.alert.failures.hook")
    alert(status=0)
    assert total(receiver) == 3
    shop.kafka.recreate_topic(shop.good)
    show(shop, "FAIL", 5)
    assert f"topic {shop.good} was deleted and recreated" in alert(status=2)
    assert rulestream("offsets", "reset", file).returncode == 0
    alert(status=0)
    assert total(receiver) == 8
