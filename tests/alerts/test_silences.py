"""Silences, and a route's `except` and `start`."""

import json

import pytest

from tests.alerts.support import RULES, Harness, finding
from tests.alerts.test_service import alerting, hook, show
from tests.support.cluster import Record
from tests.support.command import rulestream
from tests.tools.support import call

GOOD, FAILED, UNPRICED = {"qty": 1}, {"qty": 0}, {"items": [{"price": -1}]}
EVERY_KIND = {"quantity", "price/positive", "(dead letters)", "ledger"}


def every_kind(harness):
    return harness.send(FAILED, UNPRICED).show(b"{", error="not JSON").find(finding())


def counted(alerts):
    return {label for alert in alerts for label in alert.counts}


def restarted(harness, offset=0, **route):
    """The next process, which reads again from that offset."""
    following = Harness(silences=harness.silences, **route)
    following.now, following.offset = harness.now, offset
    return following


SCOPES = [
    ({"pipeline": "orders"}, EVERY_KIND - {"ledger"}),
    ({"rule": "quantity"}, {"quantity"}),
    ({"rule": "price"}, {"price/positive"}),
    ({"rule": "l*"}, {"ledger"}),
    ({"tag": "money"}, {"price/positive"}),
    ({"rule": "quantity", "tag": "money"}, set()),
    ({"pipeline": "other", "rule": "quantity"}, set()),
]


@pytest.mark.parametrize(("scope", "covered"), [({}, EVERY_KIND), *SCOPES])
def test_a_silence_mutes_what_it_covers_and_counts_it_at_its_end(scope, covered):
    harness = every_kind(Harness().silence(60, **scope))
    sent = len(harness.wait(59).alerts)
    assert counted(harness.alerts) == EVERY_KIND - covered
    closing = harness.wait(1).wait(600).alerts[sent:]
    assert [(each.event, each.count) for each in closing] == ([("silence_ended", len(covered))] if covered else [])
    assert counted(closing) == covered


@pytest.mark.parametrize(("scope", "covered"), [*SCOPES, ({"kind": "dead_letter"}, {"(dead letters)"})])
def test_except_leaves_out_what_it_covers(scope, covered):
    assert counted(every_kind(Harness(**{"except": scope})).alerts) == EVERY_KIND - covered


def test_a_digest_that_is_waiting_is_muted_too_and_alerts_resume_afterwards():
    harness = Harness().send(FAILED, FAILED, FAILED).silence(600, tag="stock").send(FAILED).wait(300)
    assert (harness.events, harness.held) == ([("first", 1)], None)
    assert harness.wait(300).send(FAILED).events == [("first", 1), ("silence_ended", 3), ("first", 1)]
    assert "on-call began it. The reason was: Known." in harness.alerts[1].summary


def test_a_workflow_s_records_that_passed_are_never_muted():
    assert Harness(status="PASS", digest="none").silence(60).send(GOOD).events == [("record", 1)]


def test_of_two_silences_only_one_counts_a_violation():
    harness = Harness().silence(60).silence(120, rule="quantity").send(FAILED).wait(60).send(FAILED, FAILED)
    assert harness.wait(60).events == [("silence_ended", 1), ("silence_ended", 2)]


def test_offsets_are_held_until_the_count_is_stored():
    harness = Harness().silence(60).send(FAILED).wait(1).send(GOOD, FAILED)
    assert (harness.wait(1).held, harness.wait(5).held) == (2, None)


@pytest.mark.parametrize("down_for", [0, 3600])
def test_after_a_crash_each_violation_is_counted_once_and_the_end_is_reported_once(down_for):
    first = Harness().silence(60).send(FAILED, FAILED).wait(1).send(FAILED)
    first.now += down_for
    second = restarted(first).send(*[FAILED] * 4).wait(60)
    assert second.events == [("silence_ended", 4)]
    assert restarted(second).wait(1).alerts[0].id == second.alerts[0].id
    second.pending[0].on_delivered()
    assert restarted(second).send(*[FAILED] * 4).wait(60).events == []


def test_a_backlog_is_muted_only_as_far_as_it_dates_from_the_silence():
    harness = Harness(digest="none").wait(10).silence(60)
    harness.now = 600
    for harness.written_at in (5, 20, 30, 70, 30):
        harness.send(FAILED)
    assert harness.wait(0).events == [("record", 1)] * 3 + [("silence_ended", 2)]


def test_a_recreated_topic_s_records_are_not_taken_for_counted_ones():
    second = restarted(Harness().silence(60).send(FAILED, FAILED).wait(1))
    second.topic_id = "second"
    assert second.send(FAILED).wait(60).events == [("silence_ended", 3)]


def test_a_no_data_alert_waits_for_the_end_of_its_pipeline_s_silence():
    harness = Harness(quiet="1m").silence(600, pipeline="orders").wait(60).wait(60)
    assert harness.events == []
    assert harness.wait(600).events == [("silence_ended", 1), ("quiet", 0)]
    assert Harness(quiet="1m").silence(600, rule="quantity").wait(60).events == [("quiet", 0)]


def test_a_silence_neither_resolves_a_breach_nor_pages_for_what_stayed_under_the_threshold():
    route = {"threshold": {"count": 3, "window": "1m"}}
    harness = Harness(**route).send(*[FAILED] * 3).wait(50).silence(600).send(*[FAILED] * 3).wait(50)
    assert harness.events == [("threshold", 3)]
    assert harness.wait(50).wait(600).events[1:] == [("resolved", 0), ("silence_ended", 3)]
    assert Harness(**route).silence(60).send(FAILED, FAILED).wait(60).events == []
    assert Harness(**route).silence(60).send(*[FAILED] * 3).wait(60).events == [("silence_ended", 3)]


def add(shop, *options):
    return call("silence", "add", shop.file, "--for", "1h", "--reason", "Known.", *options)


def listed(shop, *options):
    return [json.loads(line) for line in call("silence", "list", shop.file, "--json", *options)[1].splitlines()]


def test_a_silence_takes_effect_at_once_survives_a_kill_and_ends_with_one_message(shop, start, receiver):
    shop.settings["kafka"]["session.timeout.ms"] = 2000
    show(shop, "FAIL", 7)
    route = {"name": "failures", "to": "hook", "digest": "none", "start": "latest"}
    service = start("alert", alerting(shop, route, hook=hook(receiver))).wait_until_ready()
    show(shop, "FAIL")
    service.wait_for(lambda: receiver.alerts)
    assert add(shop, "--pipeline", "orders", "--author", "on-call")[0] == 0
    show(shop, "FAIL", 3)
    service.wait_for(lambda: listed(shop)[0]["muted"], "a count to be stored")
    show(shop, "FAIL", 2)
    service.kill()
    show(shop, "FAIL", 4)

    [silence] = listed(shop)
    assert "pipeline orders  active" in call("silence", "list", shop.file)[1]
    assert call("silence", "end", shop.file, silence["id"], "--author", "steward")[0] == 0
    show(shop, "FAIL")
    for _ in range(2):
        assert rulestream("alert", shop.file, "--until-idle", 0.1).returncode == 0
    assert [(each["event"], each["count"]) for each in receiver.alerts] == [("record", 1)] * 2 + [("silence_ended", 9)]
    assert "on-call began it, and steward ended it" in receiver.alerts[-1]["summary"]
    assert (listed(shop), listed(shop, "--all")[0]["muted"]) == ([], {"failures.hook": {"(records)": 9}})


def test_wrong_names_and_texts_are_reported(shop):
    shop.rules.write_text(RULES)
    assert add(shop, "--pipeline", "order") == (2, "the settings file has no pipeline order; did you mean orders?")
    assert add(shop, "--rule", "") == (2, "a silence's rule is one line of 1 to 500 characters")
    assert add(shop, "--for", "0s")[0] == add(shop, "--for", "4")[0] == 2
    assert listed(shop) == []
    assert "warning: no rule set has the rule quantty; did you mean quantity?" in add(shop, "--rule", "quantty")[1]
    assert "warning: no rule has the tag mony; did you mean money?" in add(shop, "--tag", "mony")[1]
    shop.kafka.publish(f"{shop.name}.silences", [Record(b"junk", "a"), Record({"format": 2}, "b")])
    assert len(listed(shop)) == 2
    assert "there is no silence nope" in call("silence", "end", shop.file, "nope")[1]
