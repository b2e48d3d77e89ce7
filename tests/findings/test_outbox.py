import json
import os
from datetime import UTC, datetime
from pathlib import Path

import jsonschema
import pytest

from rulestream.errors import BadRecordError
from rulestream.findings.finding import Finding
from rulestream.findings.outbox import CLAIM, DeliveryReport, Outbox
from rulestream.mart.findings import store_finding
from rulestream.settings.file import SettingsFile
from tests.mart.support import finding
from tests.support.cluster import unique
from tests.support.command import write_yaml
from tests.support.receiver import Receiver
from tests.support.waiting import free_port

SCHEMA = json.loads((Path(__file__).parents[2] / "schemas/finding.schema.json").read_text())


def store(mart, *findings):
    with mart.writing() as connection:
        for each in findings:
            store_finding(connection, each)


def outbox(mart, folder, **settings):
    return Outbox.of(SettingsFile(write_yaml(folder / "settings.yaml", {"name": "shop"} | settings)), mart)


@pytest.mark.parametrize("mart_url", ["postgresql"], indirect=True)
def test_findings_wait_while_kafka_is_away_and_one_too_large_holds_up_no_other(mart, kafka, tmp_path):
    made, name = [finding(1, details={"random": os.urandom(2**21).hex()}), finding(2)], unique()
    store(mart, *made)
    away = outbox(mart, tmp_path, kafka={"bootstrap.servers": f"127.0.0.1:{free_port()}"}).send()
    assert (away.sent, away.unsent, "does not answer" in away.error) == (0, 2, True)

    for _ in range(2):
        back = outbox(mart, tmp_path, name=name, kafka={"bootstrap.servers": kafka.bootstrap}).send()
        assert (back.unsent, "max.message.bytes" in back.error) == (1, True)
    [published] = kafka.read(f"{name}.findings")
    jsonschema.validate(published.json, SCHEMA)
    assert Finding.decode(published.value) == made[1]


def test_without_kafka_a_dead_channel_is_tried_on_the_next_run_and_the_others_get_no_repeat(mart, tmp_path):
    with Receiver() as well, Receiver() as ill:
        channels = {name: {"type": "webhook", "url": each.url} for name, each in (("well", well), ("ill", ill))}
        alerts = {"channels": channels, "routes": [{"name": "all", "to": ["ill", "well"]}]}
        store(mart, *map(finding, range(150)))
        ill.status = 503
        assert outbox(mart, tmp_path, alerts=alerts).send().unsent == 150
        assert sum(alert["count"] for alert in well.alerts) == 150
        ill.status = 200
        assert outbox(mart, tmp_path, alerts=alerts).send() == DeliveryReport(150, 0)
        store(mart, finding(0))
        assert outbox(mart, tmp_path, alerts=alerts).send() == DeliveryReport(0, 0)
        assert [sum(alert["count"] for alert in each.alerts) for each in (well, ill)] == [150, 150]


def test_what_a_sender_took_and_died_with_is_left_alone_until_its_claim_ends(mart, tmp_path):
    class Dying:
        def send(self, findings, receipts):
            raise SystemExit

    store(mart, finding())
    with pytest.raises(SystemExit):
        Outbox(mart, Dying()).send()
    assert outbox(mart, tmp_path).send() == DeliveryReport(0, 1)
    assert outbox(mart, tmp_path).send(datetime.now(UTC) + CLAIM) == DeliveryReport(1, 0)


@pytest.mark.parametrize(
    ("change", "words"),
    [({"format": 2}, "format 2"), ({"time": "2024-05-01T00:00:00"}, "no zone"), ({"id": None}, "not a finding")],
)
def test_a_finding_may_gain_keys_but_not_change_its_format(change, words):
    made = finding()
    later = json.loads(made.encode()) | {"new": 1}
    assert Finding.decode(json.dumps(later).encode()) == made
    with pytest.raises(BadRecordError, match=words):
        Finding.decode(json.dumps(later | change).encode())


def test_a_finding_that_crashes_its_sender_holds_up_no_other(mart):
    class Sender:
        has_one_destination = True

        def send(self, findings, receipts):
            if made[1] in findings:
                raise KeyError("4111 1111")
            sent.extend(findings)

    made, sent = [finding(number) for number in range(3)], []
    store(mart, *made)
    delivery = Outbox(mart, Sender()).send()
    assert (delivery.sent, delivery.unsent, {each.id for each in sent}) == (2, 1, {made[0].id, made[2].id})
    assert delivery.error.startswith(f"the finding {made[1].id} cannot be sent: unexpected KeyError at findings/")
