from contextlib import suppress
from itertools import pairwise
from types import SimpleNamespace

import msgspec
import pytest
from prometheus_client import CollectorRegistry

from rulestream.alerts.sender import AlertMetrics, AlertSender, SharedChannel
from rulestream.errors import OutageError
from tests.alerts.support import Harness, channel


@pytest.fixture
def rig(receiver):
    def sender(count):
        metrics = AlertMetrics.register(CollectorRegistry()).labelled("route", "hook")
        made = AlertSender(destination, lambda *outcome: rig.record(outcome), metrics, lambda: rig.now)
        made.queue += Harness(digest="none").send(*[{"qty": 0}] * count).pending
        return made

    def attempts(sender, seconds):
        """When calls were made, as the clock goes on by quarters of a second."""
        times = []
        for _ in range(seconds * 4):
            calls = len(receiver.calls)
            with suppress(OutageError):
                sender.deliver(1)
            times += [rig.now] * (len(receiver.calls) - calls)
            rig.now += 0.25
        return times

    with channel(type="webhook", url=receiver.url) as hook:
        destination, outcomes = SharedChannel("hook", hook), []
        rig = SimpleNamespace(now=0, sender=sender, attempts=attempts, outcomes=outcomes, record=outcomes.append)
        yield rig


def test_retries_back_off_to_a_minute_and_never_give_up(rig, receiver):
    receiver.status, sender = 503, rig.sender(2)
    waits = [later - earlier for earlier, later in pairwise(rig.attempts(sender, 600))]
    assert waits[0] <= 0.5
    assert waits[:7] == sorted(waits[:7])
    assert all(45 <= wait <= 60.25 for wait in waits[7:])
    receiver.status = 200
    rig.attempts(sender, 61)
    assert [alert["examples"][0]["source"] for alert in receiver.alerts] == ["raw/0/0", "raw/0/1"]


def test_retry_after_holds_every_route_to_that_channel(rig, receiver):
    receiver.script.append((429, {"Retry-After": "30"}, ""))
    first, second = rig.sender(1), rig.sender(1)
    assert rig.attempts(first, 10) == [0]
    first.reset_backoff()
    assert rig.attempts(first, 10) == []
    assert rig.attempts(second, 20) == [30]


def test_a_rejected_message_is_recorded_as_such_and_the_next_goes_on(rig, receiver):
    receiver.script.append((400, {}, "invalid_payload"))
    rig.sender(2).deliver(1)
    assert [rejection and str(rejection).split(" ", 1)[1] for _, rejection in rig.outcomes] == [
        "answered 400: invalid_payload",
        None,
    ]


def test_a_message_stays_until_its_fate_is_stored_but_is_not_sent_twice(rig, receiver):
    def fail(_):
        raise OutageError("the brokers are down")

    sender, rig.record = rig.sender(1), fail
    assert (rig.attempts(sender, 5), len(sender.queue)) == ([0], 1)
    rig.record = rig.outcomes.append
    assert (rig.attempts(sender, 5), len(sender.queue), len(rig.outcomes)) == ([], 0, 1)


def test_calls_about_a_partition_that_has_left_are_withdrawn_but_digests_are_not(rig):
    sender = rig.sender(3)
    sender.queue += Harness().send({"qty": 0}, {"qty": 0}).flush().pending
    sender.withdraw([("good", 1)])
    assert len(sender.queue) == 5
    sender.withdraw([("good", 0)])
    assert [each.alert.event for each in sender.queue] == ["record", "first", "digest"]


def test_an_alert_that_cannot_be_encoded_is_stored_without_its_contents_and_the_next_goes_on(rig, receiver):
    sender, stored = rig.sender(2), []
    rig.record = lambda outcome: stored.append((msgspec.json.encode(outcome[0]), outcome[1]))
    broken = msgspec.structs.replace(sender.queue[0].alert, record="half a pair: \ud800")
    sender.queue[0] = sender.queue[0]._replace(alert=broken)
    sender.deliver(60)
    [(letter, rejection), (_, no_rejection)] = stored
    assert (broken.id.encode() in letter, no_rejection, len(receiver.alerts)) == (True, None, 1)
    assert str(rejection).startswith("unexpected UnicodeEncodeError at alerts/channels/webhook.py")
