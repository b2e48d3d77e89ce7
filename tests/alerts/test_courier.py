from contextlib import suppress
from itertools import pairwise
from types import SimpleNamespace

import msgspec
import pytest
from prometheus_client import CollectorRegistry

from rulestream.alerts.sender import AlertMetrics, AlertSender, SharedChannel
from rulestream.errors import OutageError
from tests.alerts.support import Bench, channel


@pytest.fixture
def rig(receiver):
    def courier(count):
        metrics = AlertMetrics.register(CollectorRegistry()).of("route", "hook")
        made = AlertSender(destination, lambda *settled: rig.settle(settled), metrics, lambda: rig.now)
        made.parcels += Bench(digest="none").send(*[{"qty": 0}] * count).parcels
        return made

    def attempts(courier, seconds):
        """When calls were made, as the clock goes on by quarters of a second."""
        times = []
        for _ in range(seconds * 4):
            calls = len(receiver.calls)
            with suppress(OutageError):
                courier.deliver(1)
            times += [rig.now] * (len(receiver.calls) - calls)
            rig.now += 0.25
        return times

    with channel(type="webhook", url=receiver.url) as hook:
        destination, settled = SharedChannel("hook", hook), []
        rig = SimpleNamespace(now=0, courier=courier, attempts=attempts, settled=settled, settle=settled.append)
        yield rig


def test_retries_back_off_to_a_minute_and_never_give_up(rig, receiver):
    receiver.status, courier = 503, rig.courier(2)
    waits = [later - earlier for earlier, later in pairwise(rig.attempts(courier, 600))]
    assert waits[0] <= 0.5
    assert waits[:7] == sorted(waits[:7])
    assert all(45 <= wait <= 60.25 for wait in waits[7:])
    receiver.status = 200
    rig.attempts(courier, 61)
    assert [alert["examples"][0]["source"] for alert in receiver.alerts] == ["raw/0/0", "raw/0/1"]


def test_retry_after_holds_every_route_to_that_channel(rig, receiver):
    receiver.script.append((429, {"Retry-After": "30"}, ""))
    first, second = rig.courier(1), rig.courier(1)
    assert rig.attempts(first, 10) == [0]
    first.hurry()
    assert rig.attempts(first, 10) == []
    assert rig.attempts(second, 20) == [30]


def test_a_refused_message_is_settled_as_such_and_the_next_goes_on(rig, receiver):
    receiver.script.append((400, {}, "invalid_payload"))
    rig.courier(2).deliver(1)
    assert [refusal and str(refusal).split(" ", 1)[1] for _, refusal in rig.settled] == [
        "answered 400: invalid_payload",
        None,
    ]


def test_a_message_stays_until_its_fate_is_stored_but_is_not_sent_twice(rig, receiver):
    def fail(_):
        raise OutageError("the brokers are down")

    courier, rig.settle = rig.courier(1), fail
    assert (rig.attempts(courier, 5), len(courier.parcels)) == ([0], 1)
    rig.settle = rig.settled.append
    assert (rig.attempts(courier, 5), len(courier.parcels), len(rig.settled)) == ([], 0, 1)


def test_calls_about_a_partition_that_has_left_are_withdrawn_but_digests_are_not(rig):
    courier = rig.courier(3)
    courier.parcels += Bench().send({"qty": 0}, {"qty": 0}).flush().parcels
    courier.withdraw([("good", 1)])
    assert len(courier.parcels) == 5
    courier.withdraw([("good", 0)])
    assert [parcel.alert.event for parcel in courier.parcels] == ["record", "first", "digest"]


def test_an_alert_that_cannot_be_encoded_is_stored_without_its_contents_and_the_next_goes_on(rig, receiver):
    courier, stored = rig.courier(2), []
    rig.settle = lambda settled: stored.append((msgspec.json.encode(settled[0]), settled[1]))
    broken = msgspec.structs.replace(courier.parcels[0].alert, record="half a pair: \ud800")
    courier.parcels[0] = courier.parcels[0]._replace(alert=broken)
    courier.deliver(60)
    [(letter, refusal), (_, no_refusal)] = stored
    assert (broken.id.encode() in letter, no_refusal, len(receiver.alerts)) == (True, None, 1)
    assert str(refusal).startswith("unexpected UnicodeEncodeError at alerts/channels/webhook.py")
